"""`orders pay`, `payments dismiss` and `orders restock`."""
import pytest

from harness import make_unique_name, wait_until
from harness.cli import ExitCode, expect_failure, run_json
from harness.queue import (drain_queue, encode_message, generate_order_id, list_event_types,
                           list_payments, open_queue)


def expect_error(env, exit_code, message, *arguments):
    assert message in expect_failure(env, exit_code, *arguments)


@pytest.mark.quick
def test_cash_pays_an_order_once(env):
    sale = env.create_sale()
    order = sale.buy_item("buyer")
    assert run_json(env, "orders", "pay", order["id"]).items() >= {
        "provider": "manual", "status": "accepted", "amount": 9900, "order": order["id"]}.items()

    sale.wait_for_order("buyer", state="paid")
    expect_error(env, ExitCode.REFUSED, "is paid", "orders", "pay", order["id"])
    expect_error(env, ExitCode.NOT_FOUND, "there is no order", "orders", "pay",
                 generate_order_id(sale.number))
    assert list_event_types(sale) == ["order.created", "order.paid"]


def test_cash_for_an_expired_order_needs_a_free_unit(env):
    sale = env.create_sale(stock=1)
    order = sale.buy_item("buyer")
    with open_queue(sale) as queue:
        queue.publish(encode_message(queue.encode_expire_part(order["id"])))
    drain_queue(sale)
    other = sale.buy_item("other")

    payment = f"{order['id']}-1"
    result = env.run_cli("orders", "pay", order["id"], check=False)
    assert result.returncode != 0 and f"seckill payments dismiss manual {payment}" in result.stderr
    env.run_cli("payments", "dismiss", "manual", payment)
    env.run_cli("orders", "cancel", other["id"])
    assert run_json(env, "orders", "pay", order["id"])["reason"] == "paid_late"


def test_a_dismissed_payment_is_no_longer_due_a_refund(env):
    sale, first, second = env.create_sale(), make_unique_name("pay"), make_unique_name("pay")
    order = sale.buy_item("buyer")
    for payment in (first, second):
        env.pay_order(order, payment=payment).expect(202)
    sale.wait_for_order("buyer", refund_due=True)

    for _ in range(2):
        assert run_json(env, "payments", "dismiss", "standard", second)["status"] == "dismissed"
        env.pay_order(order, payment=second).expect(202)
    sale.wait_for_order("buyer", state="paid", refund_due=False)
    assert list_payments(sale) == {first: ("accepted", "in_time"), second: ("dismissed", "second")}
    expect_error(env, ExitCode.REFUSED, "orders cancel", "payments", "dismiss", "standard", first)
    expect_error(env, ExitCode.NOT_FOUND, "has no payment", "payments", "dismiss", "stripe", first)
    expect_error(env, ExitCode.USAGE, "PROVIDER ID is missing", "payments", "dismiss", first)


def test_an_unmatched_payment_is_listed_until_it_is_dismissed(env):
    payment = make_unique_name("pay")
    env.pay_order({"id": None, "amount": 5, "currency": "USD"}, payment=payment).expect(202)
    command = ("payments", "list", "--status", "unmatched")
    wait_until(lambda: payment in env.run_cli(*command).stdout)
    assert payment not in env.run_cli("payments", "list", "--refund-due").stdout

    env.run_cli("payments", "dismiss", "standard", payment)
    assert payment not in env.run_cli(*command).stdout
    expect_error(env, ExitCode.USAGE, "is none of", "payments", "list", "--status", "due")


@pytest.mark.parametrize("allocation", ["instant", "queue"])
def test_a_refunded_orders_units_are_restocked_once(env, allocation):
    sale = env.create_sale(stock=3, max_quantity=2, allocation=allocation)
    sale.post_order("buyer", quantity=2).expect(201, 202)
    order = sale.wait_for_order("buyer", state="unpaid")
    expect_error(env, ExitCode.REFUSED, "no written-off units", "orders", "restock", order["id"])
    for type in ("payment.succeeded", "payment.refunded"):
        env.pay_order(order, payment=order["id"], type=type).expect(202)
    sale.wait_for_status(stock=1, left=1)

    with env.freeze_temporarily("worker"):
        for _ in range(2):
            result = env.run_cli("orders", "restock", order["id"], "--wait", "100ms", check=False)
            assert "the restock is queued" in result.stderr
    drain_queue(sale)
    sale.wait_for_status(stock=3, left=3)
    expect_error(env, ExitCode.REFUSED, "no written-off units", "orders", "restock", order["id"])


def test_restocked_units_serve_a_waiting_order(env):
    sale = env.create_sale(stock=2, allocation="queue")
    for buyer, state in [("refunded", "unpaid"), ("holder", "unpaid"), ("waiter", "waiting")]:
        sale.post_order(buyer).expect(201)
        sale.wait_for_order(buyer, state=state)
    order = sale.poll_order("refunded").expect(200)
    for type in ("payment.succeeded", "payment.refunded"):
        env.pay_order(order, payment=order["id"], type=type).expect(202)
    drain_queue(sale)

    assert run_json(env, "orders", "restock", order["id"]) == {"id": order["id"], "quantity": 1}
    sale.wait_for_order("waiter", state="unpaid")


def test_the_audit_compares_orders_with_their_payments(env):
    sale = env.create_sale()
    order = sale.buy_item("buyer")
    env.run_cli("orders", "pay", order["id"])
    for table, key, damage, repair, message in [
            ("orders", "id", "refunded = 1", "refunded = 0", "shows other refunds"),
            ("payments", "order_id", "status = 'refunded'", "status = 'accepted'",
             "has no accepted payment")]:
        env.run_sql(f"UPDATE {table} SET {damage} WHERE {key} = %s", order["id"])
        result = env.run_cli("audit", sale.name, check=False)
        env.run_sql(f"UPDATE {table} SET {repair} WHERE {key} = %s", order["id"])
        assert result.returncode == ExitCode.FAULT and message in result.stdout + result.stderr
