"""The rate at which each payment provider's notifications are answered and applied."""
import hmac
import json
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from stacklib import provider_signing as signing

from .endpoints import Rows, format_result
from .target import Target, wait_until
from .wrk import Load, post_as_buyers, replay_requests

# Signing with RSA takes about a millisecond, which bounds the number of distinct notifications.
ORDERS_PER_SECOND = 8_000
FEN = 100
# The payments of a sale, divided by the seconds since nginx received the first of them.
APPLIED_RATE_QUERY = """
    SELECT count(*) / extract(epoch FROM now() - min(received_at))
    FROM payments JOIN sales ON number = sale WHERE name = %s"""


def encode_post(target: Target, provider: str, body: bytes, headers: Mapping[str, str]) -> bytes:
    return target.encode_request("POST", f"payments/{provider}", body=body, headers="".join(
        f"{name}: {value}\r\n" for name, value in headers.items()).encode())


def encode_standard(target: Target, order_id: str) -> bytes:
    return target.encode_payment_request(order_id, FEN, "CNY")


def encode_stripe(target: Target, order_id: str) -> bytes:
    now = int(time.time())
    body = json.dumps({"type": "checkout.session.completed", "created": now, "data": {"object": {
        "mode": "payment", "payment_status": "paid", "amount_subtotal": FEN, "amount_total": FEN,
        "currency": "cny", "payment_intent": f"pi_{order_id[::-1]}",
        "client_reference_id": order_id}}}).encode()
    digest = hmac.digest(target.env["SECKILL_STRIPE_SECRET"].encode(), b"%d.%s" % (now, body),
                         "sha256")
    return encode_post(target, "stripe", body, {"Stripe-Signature": f"t={now},v1={digest.hex()}"})


def encode_alipay(target: Target, order_id: str) -> bytes:
    fields = signing.sign_alipay_fields(target.env["SECKILL_ALIPAY_SIGNING_KEY_FILE"],
                                        signing.make_alipay_trade(order_id, FEN, order_id[::-1]))
    return encode_post(target, "alipay", signing.encode_alipay_form(fields), {})


def encode_wechat(target: Target, order_id: str) -> bytes:
    body = signing.encrypt_wechat_resource(
        target.env["SECKILL_WECHAT_API_KEY"], "TRANSACTION.SUCCESS",
        signing.make_wechat_transaction(order_id, FEN, order_id[::-1]))
    return encode_post(target, "wechat", body, signing.sign_wechat_body(
        target.env["SECKILL_WECHAT_SIGNING_KEY_FILE"], body))


ENCODERS: dict[str, Callable[[Target, str], bytes]] = {
    "Standard Webhooks": encode_standard,
    "Stripe": encode_stripe,
    "Alipay": encode_alipay,
    "WeChat Pay": encode_wechat,
}


def create_unpaid_orders(target: Target, load: Load, order_count: int) -> tuple[str, list[str]]:
    """Returns a new sale's name, and the ids of its orders in random order."""
    sale = target.create_sale(order_count, "--pay-within", "1h", currency="CNY")
    buyer_tokens = target.get_buyer_tokens(2 * order_count)
    while target.count_units("unpaid", sale) < order_count:
        post_as_buyers(target, replace(load, buyers_script=None), f"sales/{sale}/order",
                       buyer_tokens[target.count_units("unpaid", sale):])
    target.wait_for_events()
    rows = target.run_sql(
        "SELECT id FROM orders JOIN sales ON number = sale WHERE name = %s ORDER BY md5(id)", sale)
    return sale, [row[0] for row in rows]


def measure_provider(target: Target, load: Load, name: str) -> Rows:
    """wrk starts over when it has sent every notification, so "applied" counts first sends only."""
    sale, order_ids = create_unpaid_orders(target, load, load.seconds * ORDERS_PER_SECOND)
    requests = [ENCODERS[name](target, order_id) for order_id in order_ids]
    with ThreadPoolExecutor(1) as executor:
        replay = executor.submit(replay_requests, target, load, requests)

        def has_applied_all() -> bool:
            sent_count = replay.result().requests if replay.done() else len(requests)
            return target.count_units("paid", sale) >= min(sent_count, len(requests) - 1)

        wait_until(has_applied_all, f"the payments of {name}")
        [(applied_rate,)] = target.run_sql(APPLIED_RATE_QUERY, sale)
    result = replay.result().check_refusals(refused=False)
    target.run_cli("audit", sale, "--wait", "5m")  # Waits for the repeats to leave the queue.
    return [(f"{name}, answered", format_result(result)),
            (f"{name}, applied", f"{applied_rate:,.0f} a second")]


def measure_providers(target: Target, load: Load) -> Rows:
    return [row for name in ENCODERS for row in measure_provider(target, load, name)]
