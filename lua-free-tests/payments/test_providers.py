"""The two HMAC signature schemes, against the providers' own libraries (`make signers`)."""
import base64
import json
import secrets
import time

import pytest

from harness import Request, make_unique_name, signing
from harness.providers import run_npm_signer
from harness.queue import list_payments

pytestmark = pytest.mark.quick

PATHS = {"standard": "/seckill/payments", "stripe": "/seckill/payments/stripe"}
SECRETS = {"standard": "SECKILL_WEBHOOK_SECRET", "stripe": "SECKILL_STRIPE_SECRET"}
SIGNERS = {"standard": signing.sign_standard_notification,
           "stripe": signing.sign_stripe_notification}
each_scheme = pytest.mark.parametrize("scheme", PATHS)


def make_checkout_event(order, payment, type="completed", status="paid"):
    return {"id": make_unique_name("evt"), "type": f"checkout.session.{type}", "data": {"object": {
        "id": make_unique_name("cs"), "client_reference_id": order["id"], "payment_intent": payment,
        "payment_status": status, "amount_total": order["amount"],
        "currency": order["currency"].lower()}}}


def make_success_event(env, scheme, order, payment):
    if scheme == "stripe":
        return make_checkout_event(order, payment)
    return env.make_notification(order, payment=payment).body


def send_stripe_event(env, event):
    return env.http.send(signing.sign_stripe_notification(env.variables[SECRETS["stripe"]], event))


@each_scheme
def test_the_providers_own_signature_is_accepted_for_that_body_alone(env, scheme):
    sale, payment = env.create_sale(), make_unique_name("pay")
    event = make_success_event(env, scheme, sale.buy_item("buyer"), payment) | {"note": "支付 ✓"}
    body = json.dumps(event, indent=2, ensure_ascii=False).encode()
    headers = run_npm_signer(scheme, body, SECRET=env.variables[SECRETS[scheme]])

    for altered in (body + b"\n", body.replace(b"9900", b"9901")):
        env.http.post(PATHS[scheme], altered, headers).expect("401 unauthorized")
    env.http.post(PATHS[scheme], body).expect("401 unauthorized")
    assert list_payments(sale) == {}
    env.http.post(PATHS[scheme], body, headers).expect(202)
    assert list_payments(sale) == {payment: ("accepted", "in_time")}


@each_scheme
def test_either_key_signs_within_the_tolerance(env, scheme):
    old, new, other = (f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
                       for _ in range(3))
    keys = f"key={env.write_file('new', new)} key={env.write_file('old', old)}"
    node = env.start_nginx(
        server=f"location /hook {{ seckill_payments {scheme} {keys} tolerance=1m; }}")
    sale = env.create_sale()
    order = sale.buy_item("buyer")

    def send_signed(secret, age_s):
        signed = SIGNERS[scheme](secret,
                                 make_success_event(env, scheme, order, make_unique_name("pay")),
                                 int(time.time()) - age_s)
        return node.http.send(Request("POST", "/hook", signed.headers, signed.body)).status

    assert [send_signed(new, 0), send_signed(old, 0), send_signed(new, 50),
            send_signed(old, -50)] == [202] * 4
    assert [send_signed(other, 0), send_signed(new, 70), send_signed(old, -70)] == [401] * 3
    assert len(list_payments(sale)) == 4


def test_a_completed_checkout_is_not_always_a_paid_one(env):
    sale, failing, paying = env.create_sale(), make_unique_name("pi"), make_unique_name("pi")
    order = sale.buy_item("buyer")
    send_stripe_event(env, make_checkout_event(order, failing, status="unpaid")).expect(200)
    assert list_payments(sale) == {}
    send_stripe_event(
        env, make_checkout_event(order, failing, "async_payment_failed", "unpaid")).expect(202)
    send_stripe_event(env,
                      make_checkout_event(order, paying, "async_payment_succeeded")).expect(202)
    assert list_payments(sale) == {failing: ("failed", "declined"), paying: ("accepted", "in_time")}


@pytest.mark.parametrize("currency, price, at_stripe", [
    ("ISK", "5000", 500000), ("UGX", "5000", 500000), ("MGA", "5000", 5000), ("JPY", "5000", 5000)])
def test_stripes_own_decimals_are_converted(env, currency, price, at_stripe):
    sale = env.create_sale(currency=currency, price=price)
    underpaid, correct = make_unique_name("pi"), make_unique_name("pi")
    order = sale.buy_item("buyer")
    for payment, amount in ((underpaid, at_stripe // 100), (correct, at_stripe)):
        send_stripe_event(env, make_checkout_event(order | {"amount": amount}, payment)).expect(202)
    assert list_payments(sale) == {underpaid: ("refund_due", "wrong_amount"),
                                   correct: ("accepted", "in_time")}


def test_a_checkout_that_needs_no_payment_is_ignored_unless_it_is_free_and_names_an_order(env):
    sale, status = env.create_sale(), "no_payment_required"
    order = sale.buy_item("buyer")
    for ignored in (order, order | {"id": "cart_7", "amount": 0}):
        send_stripe_event(env, make_checkout_event(ignored, None, status=status)).expect(200)
    assert sale.poll_order("buyer").expect(200)["state"] == "unpaid"


def test_a_stripe_refund_finds_its_order_through_the_payment_intent(env):
    sale, intent = env.create_sale(), make_unique_name("pi")
    order = sale.buy_item("buyer")
    send_stripe_event(env, make_checkout_event(order, intent)).expect(202)
    sale.wait_for_order("buyer", state="paid")
    send_stripe_event(env, {"type": "charge.refunded", "data": {"object": {
        "id": make_unique_name("ch"), "payment_intent": intent, "amount_refunded": order["amount"],
        "currency": "usd"}}}).expect(202)
    sale.wait_for_order("buyer", state="refunded")


def test_unrelated_events_get_2xx_and_are_ignored(env):
    sale = env.create_sale()
    order = sale.buy_item("buyer")
    send_stripe_event(env, make_checkout_event(order, make_unique_name("pi"))
                      | {"type": "invoice.paid"}).expect(200)
    send_stripe_event(
        env, make_checkout_event(order, make_unique_name("pi"), "expired", "unpaid")).expect(200)
    env.pay_order(order, type="customer.created").expect(200)
    assert list_payments(sale) == {}


def test_two_providers_may_use_the_same_payment_id(env):
    sale, payment = env.create_sale(), make_unique_name("pay")
    env.pay_order(sale.buy_item("one"), payment=payment).expect(202)
    send_stripe_event(env, make_checkout_event(sale.buy_item("two"), payment)).expect(202)
    for buyer in ("one", "two"):
        sale.wait_for_order(buyer, state="paid")


def test_a_payment_without_an_id_is_identified_by_its_webhook_id(env):
    sale = env.create_sale()
    body = env.make_notification(sale.buy_item("buyer"), payment=None).body
    for message_id in ("msg_1", "msg_2", "msg_1"):
        env.http.send(signing.sign_standard_notification(
            env.variables[SECRETS["standard"]], body, message_id=message_id)).expect(202)
    statuses = [status for status, _ in list_payments(sale).values()]
    assert sorted(statuses) == ["accepted", "refund_due"]
