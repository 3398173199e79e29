"""`--max-units` and `after`: several paid orders of one buyer."""
import psycopg2
import pytest

from harness import wait_until
from harness.environment import make_unique_name
from harness.queue import drain_queue, encode_message, generate_order_id, open_queue


def buy_and_pay(sale, buyer, **body):
    order = sale.post_order(buyer, **body).expect(201, 202)
    sale.wait_for_order(buyer, id=order["id"], state="unpaid")
    sale.env.pay_order(order, payment=order["id"]).expect(202)
    return sale.wait_for_order(buyer, id=order["id"], state="paid")


@pytest.mark.parametrize("allocation", ["instant", "queue"])
def test_a_buyer_orders_up_to_max_units(env, allocation):
    sale = env.create_sale(max_quantity=3, max_units=4, max_attempts=1, allocation=allocation)
    assert sale.get_status()["max_units"] == 4
    first = buy_and_pay(sale, "ann", quantity=2)
    assert sale.post_order("ann").expect(200)["id"] == first["id"]
    sale.post_order("ann", quantity=3, after=first["id"]).expect("409 limit_reached")
    second = buy_and_pay(sale, "ann", after=first["id"])
    assert (second["units_used"], second["latest_paid_id"]) == (3, second["id"])
    assert sale.post_order("ann", after=first["id"]).expect(200)["id"] == second["id"]
    third = buy_and_pay(sale, "ann", after=second["id"])
    sale.post_order("ann", after=third["id"]).expect("409 limit_reached")
    sale.run_audit()


def test_without_max_units_a_further_order_is_refused(env):
    sale = env.create_sale()
    order = buy_and_pay(sale, "ann")
    sale.post_order("ann", after=order["id"]).expect("409 limit_reached")
    problem = sale.post_order("ann", after="latest").expect("400 bad_request")
    assert '"after"' in problem["detail"]
    assert sale.get_status()["max_units"] is None


def test_concurrent_repeats_of_a_further_order_buy_once(env):
    sale = env.create_sale(max_units=9)
    first = buy_and_pay(sale, "ann")
    responses = sale.post_orders(["ann"] * 50, after=first["id"])
    assert len({response.json["id"] for response in responses if response.status < 300}) == 1
    sale.run_audit()
    assert len(sale.export_orders()) == 2


def test_a_refund_frees_units_and_a_rebuild_keeps_the_count(env):
    sale = env.create_sale(max_quantity=2, max_units=3)
    first = buy_and_pay(sale, "ann", quantity=2)
    second = buy_and_pay(sale, "ann", after=first["id"])
    env.pay_order(first, type="payment.refunded", payment=first["id"]).expect(202)
    sale.wait_for_order("ann", id=second["id"], units_used=1)
    env.run_cli("sale", "rebuild", sale.name)
    assert sale.retry_order("ann").expect(200)["units_used"] == 1
    assert buy_and_pay(sale, "ann", quantity=2, after=second["id"])["units_used"] == 3
    sale.run_audit()
    env.redis.zpopmin(sale.format_key("paid"))
    assert "max_units" in env.run_cli("audit", sale.name, check=False).stdout
    env.run_cli("sale", "rebuild", sale.name)


@pytest.mark.parametrize("allocation", ["instant", "queue"])
def test_a_late_payment_of_a_replaced_order_is_due_a_refund(env, allocation):
    sale = env.create_sale(max_units=9, allocation=allocation)
    first = buy_and_pay(sale, "ann")
    expired = sale.post_order("ann", after=first["id"]).expect(201, 202)
    sale.wait_for_order("ann", state="unpaid")
    with open_queue(sale) as queue:
        queue.publish(encode_message(queue.encode_expire_part(expired["id"])))
    sale.wait_for_order("ann", state="expired", units_used=1, latest_paid_id=first["id"])
    buy_and_pay(sale, "ann", after=first["id"])
    env.pay_order(expired).expect(202)
    drain_queue(sale)
    wait_until(lambda: sale.list_events()[-1]["type"] == "payment.refund_due")
    assert sale.poll_order("ann").expect(200)["units_used"] == 2


def test_erasing_a_buyer_clears_their_paid_list(env):
    sale, buyer = env.create_sale(max_units=9), make_unique_name("buyer")
    buy_and_pay(sale, buyer, after=buy_and_pay(sale, buyer)["id"])
    env.run_cli("buyers", "erase", buyer)
    sale.poll_order(buyer).expect("404 no_order")
    sale.run_audit()


def test_after_the_start_max_units_can_only_rise(env):
    sale, upcoming = env.create_sale(max_units=2), env.create_sale(starts="2099-01-01T00:00Z")
    for value in (1, "off"):
        result = env.run_cli("sale", "set", sale.name, "--max-units", value, check=False)
        assert "cannot be lowered" in result.stderr
    for changed in (sale, upcoming):
        env.run_cli("sale", "set", changed.name, "--max-units", 3)
        changed.wait_for_status(max_units=3)


def test_constraints_hold_the_limits(env):
    limited, single = env.create_sale(max_units=3), env.create_sale()
    for sale in (limited, single):
        buy_and_pay(sale, "paid")
        sale.buy_item("unpaid")
    for sale, buyer, sequence, quantity, expected in [
            (limited, "paid", 1, 1, "orders_one_live_per_buyer"),
            (limited, "paid", 2, 3, "orders_keep_buyer_limits"),
            (limited, "paid", 0, 3, "orders_keep_buyer_limits"),
            (limited, "unpaid", 2, 1, "orders_keep_buyer_limits"),
            (single, "paid", 1, 1, "orders_keep_buyer_limits")]:
        with pytest.raises(psycopg2.IntegrityError) as raised:
            env.run_sql("""
                INSERT INTO orders (id, sale, item, buyer, state, sequence, quantity, attempt,
                                    amount, created_at, pay_by)
                VALUES (%s, %s, 0, %s, 'unpaid', %s, %s, 1, 0, now(), now())""",
                        generate_order_id(sale.number), sale.number, buyer, sequence, quantity)
        assert raised.value.diag.constraint_name == expected
