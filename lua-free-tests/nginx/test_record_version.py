"""A sale whose record in Redis has another version, as during an upgrade."""
import pytest

from harness import signing, wait_until


def list_sale_names(env):
    return list(env.http.list_sales())


@pytest.mark.parametrize("version", [b"\x01", b"\x7f"], ids=["older", "newer"])
def test_only_that_sale_is_unavailable_and_its_payments_are_accepted(env, version):
    sale, other_sale = env.create_sale(), env.create_sale()
    order = sale.buy_item("alice")
    shop_headers = signing.make_bearer_header(env.variables["SECKILL_SHOP_KEY"])
    record_key = f"seckill:{{{sale.number}}}:sale"
    record = env.redis.get(record_key)

    # A running worker would replace the record.
    with env.freeze_temporarily("worker"):
        env.redis.set(record_key, version + record[1:])
        wait_until(lambda: sale.name not in list_sale_names(env))

        env.http.get(sale.path).expect("503 unavailable")
        sale.post_order("bob").expect("503 unavailable")
        sale.poll_order("alice").expect("503 unavailable")
        env.http.get(f"/seckill/orders/{order['id']}", shop_headers).expect("503 unavailable")
        wait_until(lambda: "have another version" in env.read_log("nginx"))

        assert other_sale.name in list_sale_names(env)
        other_sale.post_order("bob").expect(202)
        env.pay_order(order)
        env.redis.set(record_key, record)

    sale.wait_for_order("alice", id=order["id"], state="paid")
