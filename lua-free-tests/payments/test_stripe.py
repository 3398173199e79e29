"""Stripe's events beyond a plain checkout: totals, other products, refunds, disputes, intents."""
from dataclasses import replace

import pytest

from harness import make_unique_name, signing, wait_until
from harness.providers import assert_not_stored, wait_for_log_line
from harness.queue import drain_queue, list_event_types, list_payments

CUSTOMER = {"name": "Example Customer", "email": "customer@example.com"}


@pytest.fixture
def sale(env):
    return env.create_sale(price="9.90")


def make_event(type, created=1_800_000_000, **members):
    return {"id": make_unique_name("evt"), "object": "event", "type": type, "created": created,
            "livemode": True, "data": {"object": {"currency": "usd", **members}}}


def make_session_event(order_id, intent, **members):
    return make_event("checkout.session.completed", **{
        "id": make_unique_name("cs"), "mode": "payment", "client_reference_id": order_id,
        "payment_intent": intent, "payment_link": None, "payment_status": "paid",
        "amount_subtotal": 990, "amount_total": 990, "customer_details": CUSTOMER, **members})


def sign_event(env, event):
    return signing.sign_stripe_notification(env.variables["SECKILL_STRIPE_SECRET"], event)


def send_event(env, event):
    return env.http.send(sign_event(env, event))


def pay_new_order(env, sale, buyer="buyer", **members):
    """Returns the PaymentIntent's id."""
    intent = make_unique_name("pi")
    send_event(env, make_session_event(sale.buy_item(buyer)["id"], intent, **members)).expect(202)
    sale.wait_for_order(buyer, state="paid")
    return intent


def get_payment_row(env, intent):
    [row] = env.run_sql("SELECT status::text, amount FROM payments WHERE id = %s", intent)
    return row


def test_the_subtotal_pays_the_order_and_the_total_is_recorded(env, sale):
    for total in (790, 1178, 1490):
        intent = pay_new_order(env, sale, f"buyer-{total}", amount_total=total)
        assert get_payment_row(env, intent) == ("accepted", total)
    pay_new_order(env, sale, amount_total=0, payment_intent=None,
                  payment_status="no_payment_required")
    intent = make_unique_name("pi")
    send_event(env, make_session_event(sale.buy_item("cheap")["id"], intent,
                                       amount_subtotal=800)).expect(202)
    assert list_payments(sale)[intent] == ("refund_due", "wrong_amount")


def test_another_products_checkout_is_unmatched_and_keeps_no_personal_data(env, sale):
    intent = make_unique_name("pi")
    send_event(env, make_session_event(None, intent)).expect(202)
    wait_until(lambda: env.run_sql("SELECT id FROM payments WHERE id = %s", intent))
    assert get_payment_row(env, intent) == ("unmatched", 990)
    assert_not_stored(env, *CUSTOMER.values())


def test_only_listed_links_and_live_accounts_pay(env, sale):
    node = env.start_nginx(server="location /hook { seckill_payments stripe key=@stripe@ "
                                  "payment_link=plink_1 payment_link=plink_2 account=acct_1; }")

    def send_session(order, event_members, **session_members):
        intent = make_unique_name("pi")
        event = make_session_event(order["id"], intent, **session_members) | event_members
        node.http.send(replace(sign_event(env, event), path="/hook")).expect(202)
        drain_queue(sale)
        return get_payment_row(env, intent)[0]

    order = sale.buy_item("buyer")
    for event_members, session_members, cause in (
            ({}, {"payment_link": "plink_gift"}, 'payment_link is "plink_gift"'),
            ({}, {"mode": "subscription"}, 'mode is "subscription"'),
            ({"account": "acct_2"}, {}, 'account is "acct_2"'),
            ({"account": "acct_1", "livemode": False}, {}, "test event of a connected account")):
        assert send_session(order, event_members, **session_members) == "unmatched"
        wait_for_log_line(env, cause, node)
    sale.wait_for_order("buyer", state="unpaid", refund_due=False)
    assert send_session(order, {}, payment_link="plink_2") == "accepted"
    assert send_session(sale.buy_item("other"), {"account": "acct_1"}) == "accepted"


@pytest.mark.parametrize("step", [1, -1])
def test_a_failed_refund_is_due_again_in_either_order_of_arrival(env, sale, step):
    intent = pay_new_order(env, sale)
    env.run_cli("orders", "cancel", sale.poll_order("buyer").json["id"])
    events = [make_event("charge.refunded", 1000, id="ch", payment_intent=intent,
                         amount_refunded=990),
              make_event("refund.failed", 2000, id="re", payment_intent=intent, charge="ch",
                         amount=990)]
    for event in events[::step]:
        send_event(env, event).expect(202)
    assert list_payments(sale)[intent][0] == "refund_due"
    send_event(env, events[0] | {"created": 3000}).expect(202)
    assert list_payments(sale)[intent][0] == "refunded"


@pytest.mark.parametrize("status, state", [("lost", "refunded"), ("won", "paid"),
                                           ("warning_closed", "paid")])
def test_only_a_lost_dispute_refunds_the_order(env, sale, status, state):
    dispute = {"id": "dp", "charge": "ch", "payment_intent": pay_new_order(env, sale)}
    send_event(env, make_event("charge.dispute.created", status="needs_response",
                               **dispute)).expect(202)
    send_event(env, make_event("charge.dispute.closed", status=status, **dispute)).expect(202)
    drain_queue(sale)
    assert list_event_types(sale).count("payment.disputed") == 1
    assert [order["state"] for order in sale.export_orders()] == [state]


def test_a_partial_refund_counts_against_the_total(env, sale):
    intent = pay_new_order(env, sale, amount_total=1490)
    send_event(env, make_event("charge.refunded", id="ch", payment_intent=intent,
                               amount_refunded=990)).expect(202)
    sale.wait_for_order("buyer", state="paid", refunded=990)
    assert "payment.partially_refunded" in list_event_types(sale)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("total, metadata", [(990, {}), (1178, {"seckill_subtotal": "990"})])
def test_an_intent_pays_once_even_if_a_session_reports_it_too(env, sale, step, total, metadata):
    order_id, intent = sale.buy_item("buyer")["id"], make_unique_name("pi")
    members = {"id": intent, "amount": 5000, "amount_received": total,
               "metadata": {"seckill_order": order_id, **metadata}}
    send_event(env, make_event("payment_intent.payment_failed", **members)).expect(202)
    for event in [make_event("payment_intent.succeeded", **members),
                  make_session_event(order_id, intent, amount_total=total)][::step]:
        send_event(env, event).expect(202)
        assert list_payments(sale) == {intent: ("accepted", "in_time")}
    assert list_event_types(sale) == ["order.created", "order.paid"]


def test_an_intent_without_an_order_is_ignored_and_a_thin_event_is_refused(env):
    send_event(env, make_event("payment_intent.succeeded", id="pi", amount_received=990,
                               metadata={})).expect(200)
    thin_event = {"object": "v2.core.event", "type": "v1.checkout.session.completed",
                  "related_object": {"id": "cs"}}
    assert "snapshot events" in send_event(env, thin_event).expect("400 bad_request")["detail"]


@pytest.mark.parametrize("currency, price, expected", [
    ("ISK", "5000", 500000), ("UGX", "5000", 500000), ("MGA", "5000", 5000), ("JPY", "5000", 5000),
    ("USD", "9.90", 990), ("MGA", "0.20", None)])
def test_stripe_amount_is_what_stripe_must_charge(env, currency, price, expected):
    sale = env.create_sale(currency=currency, price=price)
    order_id = sale.buy_item("buyer")["id"]
    headers = signing.make_bearer_header(env.variables["SECKILL_SHOP_KEY"])
    assert env.http.get(f"/seckill/orders/{order_id}", headers).json["stripe_amount"] == expected
    if expected is not None:
        send_event(env, make_session_event(
            order_id, make_unique_name("pi"), currency=currency.lower(), amount_subtotal=expected,
            amount_total=expected)).expect(202)
        sale.wait_for_order("buyer", state="paid")
