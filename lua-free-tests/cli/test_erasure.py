"""`buyers erase` and `sale anonymize` leave no trace of an id, and keep the counts."""
import pytest

from harness import wait_until
from harness.admin import AdminClient
from harness.cli import ExitCode, expect_failure, run_json
from harness.environment import make_unique_name

READ_COMMANDS = {b"string": ["GET"], b"hash": ["HGETALL"], b"set": ["SMEMBERS"],
                 b"zset": ["ZRANGE", 0, -1], b"none": ["EXISTS"]}


def find_traces(env, buyer):
    """The names of all tables and Redis keys that contain `buyer`, as text or as bytes."""
    traces = {table for table, in env.run_sql(
        "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        if env.run_sql(f"SELECT 1 FROM {table} AS t WHERE t::text ~ %s LIMIT 1",
                       f"{buyer}|{buyer.encode().hex()}")}
    client = env.redis
    for key in client.scan_iter(count=1000):
        command, *arguments = READ_COMMANDS[client.type(key)]
        if buyer in repr((key, client.execute_command(command, key, *arguments))):
            traces.add("redis:" + key.split(b":")[-1].decode(errors="replace"))
    return traces


def place_cancelled_and_paid_orders(env, sale, buyer):
    sale.cancel_order(buyer, sale.buy_item(buyer)["id"])
    sale.wait_for_order(buyer, state="cancelled")
    order = sale.buy_item(buyer)
    env.pay_order(order).expect(202)
    sale.wait_for_order(buyer, state="paid")
    env.run_sql("UPDATE payments SET body = %s WHERE order_id = %s", buyer.encode(), order["id"])
    return order


def remove_buyers(rows):
    return [{**row, "buyer": None} for row in rows]


def test_an_erased_buyer_leaves_no_trace_while_the_sale_keeps_selling(env):
    buyer = make_unique_name("erin")
    other = f"other-{buyer[:-1]}"
    sale, token_only = env.create_sale(gate=5), env.create_sale(gate=5)
    place_cancelled_and_paid_orders(env, sale, buyer)
    other_order = sale.buy_item(other)
    token_only.request_token(buyer).expect(200)
    orders, events, epoch = sale.export_orders(), sale.list_events(), sale.epoch
    assert find_traces(env, buyer) >= {
        "orders", "changes", "payments", "redis:orders", "redis:holds", "redis:past", "redis:gate"}

    response = AdminClient(env).post("buyers/erase", {"buyer": buyer})
    assert response.expect(200) == {"erased_orders": 2}
    assert find_traces(env, buyer) == set()
    assert remove_buyers(sale.export_orders()) == remove_buyers(orders)
    for event in events:
        if event["data"]["buyer"] == buyer:
            event["data"]["buyer"] = f"erased-{event['data']['order']['id']}"
    assert sale.list_events() == events
    assert sale.poll_order(buyer).status == 404
    sale.wait_for_order(other, id=other_order["id"], state="unpaid")
    sale.buy_item("zoe")
    assert sale.epoch == epoch
    assert run_json(env, "buyers", "erase", buyer) == {"erased_orders": 0}


def test_an_open_order_or_a_refund_due_blocks_erasure(env):
    buyer, sale = make_unique_name("erin"), env.create_sale()
    with sale.lock_change_log():
        order = sale.post_order(buyer).expect(202)
        assert "is pending" in expect_failure(env, ExitCode.REFUSED, "buyers", "erase", buyer)
    sale.wait_for_order(buyer, state="unpaid")
    assert "is unpaid" in expect_failure(env, ExitCode.REFUSED, "buyers", "erase", buyer)
    assert "has not ended" in expect_failure(env, ExitCode.REFUSED, "sale", "anonymize", sale.name)
    env.run_cli("sale", "end", sale.name)
    assert "has unpaid" in expect_failure(env, ExitCode.REFUSED, "sale", "anonymize", sale.name)

    env.pay_order(order).expect(202)
    sale.wait_for_order(buyer, state="paid")
    env.run_cli("orders", "cancel", order["id"])
    for command in (["buyers", "erase", buyer], ["sale", "anonymize", sale.name]):
        assert "due a refund" in expect_failure(env, ExitCode.REFUSED, *command)
    assert [row["buyer"] for row in sale.export_orders()] == [buyer]


@pytest.mark.parametrize("buyer", ["", "a\nb", "x" * 129])
def test_an_invalid_id_is_rejected(env, buyer):
    assert "1 to 128 bytes" in expect_failure(env, ExitCode.USAGE, "buyers", "erase", buyer)


def test_an_anonymized_sale_keeps_its_orders_and_accepts_a_refund(env):
    prefix, sale = make_unique_name("erin"), env.create_sale(gate=5)
    paid = [place_cancelled_and_paid_orders(env, sale, f"{prefix}-{number}") for number in (1, 2)]
    sale.request_token(f"{prefix}-3").expect(200)
    orders, event_count = sale.export_orders(), len(sale.list_events())
    env.run_cli("sale", "end", sale.name)

    response = AdminClient(env).post(f"sales/{sale.name}/anonymize")
    assert response.expect(200) == {"erased_orders": 4}
    assert find_traces(env, prefix) == set()
    assert remove_buyers(sale.export_orders()) == remove_buyers(orders)
    assert len(sale.list_events()) == event_count
    assert run_json(env, "sale", "anonymize", sale.name) == {"erased_orders": 0}

    (payment_id,), = env.run_sql("SELECT id FROM payments WHERE order_id = %s", paid[0]["id"])
    env.pay_order(paid[0], type="payment.refunded", payment=payment_id).expect(202)
    wait_until(lambda: sale.list_events()[-1]["type"] == "order.refunded")
    assert find_traces(env, prefix) == set()
