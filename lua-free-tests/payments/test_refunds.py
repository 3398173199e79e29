"""Subtotals, partial and failed refunds, disputes and free orders, as the shop sees them."""
import itertools

import pytest

from harness import make_unique_name
from harness.epochs import wait_until_reopened
from harness.queue import drain_queue, list_event_types, list_payments


def export_payment(sale):
    drain_queue(sale)
    [row] = [row for row in sale.read_cli_rows("payments", "list", "--sale", sale.name, "--json")
             if not row["payment"].startswith("marker-")]
    return row


@pytest.mark.quick
def test_partial_refunds_count_against_the_charged_amount(env):
    sale, payment = env.create_sale(), make_unique_name("pay")
    order = sale.buy_item("buyer")
    env.pay_order(order, payment=payment, subtotal=9900, amount=12000).expect(202)
    for refund, amount in [("a", 9900), ("a", 9900), ("b", 100)]:
        env.pay_order(order, payment=payment, type="payment.refunded", refund=refund,
                      amount=amount).expect(202)
    sale.wait_for_order("buyer", state="paid", refunded=10000, refund_due=False)
    assert export_payment(sale).items() >= {"status": "accepted", "subtotal": 9900,
                                            "amount": 12000, "refunded": 10000}.items()
    assert sale.export_orders()[0]["refunded"] == 10000

    env.pay_order(order, payment=payment, type="payment.refund_failed", refund="b",
                  amount=100).expect(202)
    sale.wait_for_order("buyer", state="paid", refunded=9900)
    env.pay_order(order, payment=payment, type="payment.refunded", refund="c",
                  amount=2100).expect(202)
    sale.wait_for_order("buyer", state="refunded", refunded=12000)
    assert [(event["type"], event["data"]["order"]["refunded"])
            for event in sale.list_events()[1:]] == [
        ("order.paid", 0), ("payment.partially_refunded", 9900),
        ("payment.partially_refunded", 10000), ("payment.refund_failed", 9900),
        ("order.refunded", 12000)]


def test_a_failed_refund_is_due_again_in_every_order_of_arrival(env):
    sale = env.create_sale()
    for types in itertools.permutations(["succeeded", "refunded", "refund_failed"]):
        buyer = "-".join(types)
        order = sale.buy_item(buyer)
        for type in types * 2:
            env.pay_order(order, payment=order["id"], type=f"payment.{type}").expect(202)
        was_paid = types.index("succeeded") < types.index("refunded")
        sale.wait_for_order(buyer, state="refunded" if was_paid else "unpaid", refund_due=True,
                            refunded=0)
    assert [status for status, _ in list_payments(sale).values()] == ["refund_due"] * 6
    assert list_event_types(sale).count("payment.refund_due") == 6


@pytest.mark.parametrize("outcome, state", [("won", "paid"), ("lost", "refunded")])
def test_a_dispute_is_announced_once_and_only_a_lost_one_refunds(env, outcome, state):
    sale, payment = env.create_sale(), make_unique_name("pay")
    order = sale.buy_item("buyer")
    for type in ("disputed", "succeeded", f"dispute_{outcome}", "disputed"):
        env.pay_order(order, payment=payment, type=f"payment.{type}").expect(202)

    assert export_payment(sale)["dispute"] == outcome
    sale.wait_for_order("buyer", state=state)
    assert list_event_types(sale)[1:] == ["order.paid", "payment.disputed",
                                          *["order.refunded"] * (outcome == "lost")]


def test_an_order_shows_a_refund_that_is_due_and_keeps_it_through_a_rebuild(env):
    sale, payment = env.create_sale(), make_unique_name("pay")
    order, epoch = sale.buy_item("buyer"), sale.epoch
    env.pay_order(order, payment=payment).expect(202)
    env.pay_order(order, payment=payment, type="payment.refunded", amount=100).expect(202)
    drain_queue(sale)
    env.run_cli("orders", "cancel", order["id"])
    expected = {"id": order["id"], "state": "cancelled", "refund_due": True, "refunded": 100}
    sale.wait_for_order("buyer", **expected)

    env.run_cli("sale", "rebuild", sale.name)
    wait_until_reopened(sale, epoch)
    sale.wait_for_order("buyer", **expected)
    env.pay_order(order, payment=payment, type="payment.refunded").expect(202)
    sale.wait_for_order("buyer", state="cancelled", refund_due=False, refunded=9900)


def test_a_payment_for_an_older_order_does_not_restore_attempts(env):
    sale = env.create_sale(max_attempts=2)
    orders = []
    for _ in range(2):
        orders.append(sale.buy_item("buyer"))
        env.run_cli("orders", "cancel", orders[-1]["id"])
        drain_queue(sale)
    env.pay_order(orders[0]).expect(202)
    drain_queue(sale)

    assert sale.poll_order("buyer").expect(200)["id"] == orders[1]["id"]
    sale.post_order("buyer").expect("409 attempts_exhausted")
    assert sale.list_events()[-1]["data"]["order"]["refund_due"] is True


@pytest.mark.parametrize("flags", [{}, {"allocation": "queue"},
                                   {"allocation": "draw", "gate": None, "draw_at": "+2s"}])
def test_a_free_order_is_paid_as_soon_as_it_has_its_units(env, flags):
    sale = env.create_sale(stock=1, price="0", **flags)
    sale.post_order("buyer").expect(201, 202)

    sale.wait_for_order("buyer", state="paid")
    sale.wait_for_status(state="sold_out")
    assert [(event["type"], event["data"]["payment"]) for event in sale.list_events()
            if event["type"] != "sale.drawn"] == [("order.created", None), ("order.paid", None)]
