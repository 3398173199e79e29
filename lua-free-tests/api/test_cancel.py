"""Cancelling, by the buyer or the operator."""
import pytest

from harness import make_unique_name
from harness.queue import (drain_queue, encode_cancel_part, encode_message, list_event_types,
                           list_payments, open_queue)

pytestmark = pytest.mark.quick


def test_cancelling_releases_the_unit_and_the_buyers_hold(env):
    sale = env.create_sale(stock=1)
    order = sale.buy_item("buyer")
    assert sale.cancel_order("buyer", order["id"]).expect(202)["state"] == "unpaid"
    sale.wait_for_order("buyer", state="cancelled")
    sale.cancel_order("buyer", order["id"]).expect("409 not_cancellable")
    sale.wait_for_status(left=1)
    assert sale.buy_item("buyer")["id"] != order["id"]


def test_only_the_buyers_own_unpaid_order_can_be_cancelled(env):
    sale = env.create_sale()
    own, paid = sale.buy_item("owner"), sale.buy_item("payer")
    env.pay_order(paid).expect(202)
    sale.wait_for_order("payer", state="paid")
    sale.cancel_order("payer", own["id"]).expect("404 no_order")
    sale.cancel_order("other", own["id"]).expect("404 no_order")
    sale.cancel_order("payer", paid["id"]).expect("409 not_cancellable")
    sale.cancel_order("owner", "").expect("400 bad_request")
    with env.freeze_temporarily("worker"):
        pending = sale.post_order("pending").expect(202)
        sale.cancel_order("pending", pending["id"]).expect("409 not_cancellable")
    drain_queue(sale)
    assert sorted(row["state"] for row in sale.export_orders()) == ["paid", "unpaid", "unpaid"]


def test_a_repeated_cancel_never_touches_the_buyers_next_order(env):
    sale = env.create_sale()
    first = sale.buy_item("buyer")
    with open_queue(sale) as queue:
        sale.cancel_order("buyer", first["id"]).expect(202)
        sale.wait_for_order("buyer", state="cancelled")
        second = sale.buy_item("buyer")
        sale.cancel_order("buyer", first["id"]).expect("404 no_order")
        queue.publish(encode_message(encode_cancel_part(first["id"])))
    drain_queue(sale)
    assert sale.poll_order("buyer").expect(200).items() >= {"id": second["id"],
                                                            "state": "unpaid"}.items()


@pytest.mark.parametrize("one_transaction", [False, True])
def test_cancel_expiry_and_a_redelivered_expiry_return_one_unit_once(env, one_transaction):
    sale = env.create_sale(stock=4)
    sale.buy_item("unaffected")
    with open_queue(sale) as queue:
        for index in range(3):
            order = sale.buy_item(f"buyer-{index}")
            parts = [queue.encode_expire_part(order["id"])] * 2
            parts.insert(index, encode_cancel_part(order["id"]))
            for part in parts:
                queue.publish(encode_message(*parts) if one_transaction else encode_message(part))
                drain_queue(sale)
                assert sale.get_units_left() == [3]
    assert [type for type in list_event_types(sale) if type != "order.created"] == [
        "order.cancelled", "order.expired", "order.expired"]


@pytest.mark.parametrize("payment_first", [True, False])
def test_whichever_of_payment_and_cancel_is_queued_first_wins(env, payment_first):
    sale, payment = env.create_sale(), make_unique_name("pay")
    order = sale.buy_item("buyer")
    steps = [lambda: env.pay_order(order, payment=payment),
             lambda: sale.cancel_order("buyer", order["id"])]
    with env.freeze_temporarily("worker"):
        for step in steps if payment_first else steps[::-1]:
            step().expect(202)
    assert list_payments(sale) == {
        payment: ("accepted", "in_time") if payment_first else ("refund_due", "late")}
    assert sale.poll_order("buyer").expect(200)["state"] == (
        "paid" if payment_first else "cancelled")


def test_the_operator_cancels_a_paid_order_whose_payment_is_then_due_a_refund(env):
    sale = env.create_sale(stock=5)
    for number, flags in enumerate([(), ("--restock",)]):
        order, payment = sale.buy_item(f"buyer-{number}"), make_unique_name("pay")
        env.pay_order(order, payment=payment).expect(202)
        sale.wait_for_order(f"buyer-{number}", state="paid")
        env.run_cli("orders", "cancel", order["id"], *flags)
        assert list_payments(sale)[payment] == ("refund_due", "cancelled")
        assert list_event_types(sale)[-2:] == ["order.cancelled", "payment.refund_due"]

        env.pay_order(order, payment=payment, type="payment.refunded").expect(202)
        assert list_payments(sale)[payment] == ("refunded", "cancelled")
        assert sale.poll_order(f"buyer-{number}").expect(200)["state"] == "cancelled"
        sale.wait_for_status(stock=4, left=4)
