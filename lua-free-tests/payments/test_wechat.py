"""WeChat Pay's API v3 notifications."""
import json

import pytest

from harness import make_unique_name
from harness.providers import assert_not_stored, run_npm_signer, wait_for_log_line
from harness.queue import list_payments
from stacklib.provider_signing import (encrypt_wechat_resource, make_wechat_transaction,
                                       sign_wechat_body)

PATH = "/seckill/payments/wechat"
KEY_VARIABLE = "SECKILL_WECHAT_SIGNING_KEY_FILE"


@pytest.fixture
def sale(env):
    return env.create_sale(currency="CNY", price="99.90")


@pytest.fixture
def transaction(sale):
    order = sale.buy_item("buyer")
    return make_wechat_transaction(order["id"], order["amount"], make_unique_name("wx"))


def encrypt_resource(env, resource, event_type="TRANSACTION.SUCCESS"):
    return encrypt_wechat_resource(env.variables["SECKILL_WECHAT_API_KEY"], event_type, resource)


def post_signed(env, body, headers=None, age_s=0):
    signed_headers = sign_wechat_body(env.variables[KEY_VARIABLE], body, age_s)
    return env.http.post(PATH, body, signed_headers | (headers or {}))


def send_refund(env, transaction, refund_id, fen, status="SUCCESS"):
    refund = {name: transaction[name] for name in ("mchid", "out_trade_no", "transaction_id")}
    refund |= {"refund_id": refund_id, "refund_status": status,
               "amount": {"total": 9990, "refund": fen, "payer_refund": fen - 1}}
    return post_signed(env, encrypt_resource(env, refund, f"REFUND.{status}"))


@pytest.mark.quick
def test_a_notification_from_an_independent_signer_pays_the_order_once(env, sale, transaction):
    transaction["amount"]["payer_total"] = 8990  # after a coupon
    signed = run_npm_signer("wechat", json.dumps(transaction, ensure_ascii=False).encode(),
                            KEY_FILE=env.variables[KEY_VARIABLE],
                            SECRET=env.variables["SECKILL_WECHAT_API_KEY"])
    for _ in range(2):
        assert env.http.post(PATH, signed["body"].encode(),
                             signed["headers"]).expect(200) == {"code": "SUCCESS"}
    sale.wait_for_order("buyer", state="paid")
    assert list_payments(sale) == {transaction["transaction_id"]: ("accepted", "in_time")}
    assert_not_stored(env, transaction["payer"]["openid"])


def test_a_refusal_names_its_cause_and_changes_nothing(env, sale, transaction):
    body = encrypt_resource(env, transaction)
    other_key = env.variables["SECKILL_ALIPAY_SIGNING_KEY_FILE"]
    wrongly_encrypted = encrypt_wechat_resource("k" * 32, "TRANSACTION.SUCCESS", transaction)
    valid_headers = sign_wechat_body(env.variables[KEY_VARIABLE], body)
    for response, status, cause in (
            (env.http.post(PATH, body), 401, "signature is missing or wrong"),
            (env.http.post(PATH, body + b" ", valid_headers), 401, "signature is missing or wrong"),
            (env.http.post(PATH, body, sign_wechat_body(other_key, body)), 401,
             'the serial "PUB_KEY_ID_0100000000"'),
            (post_signed(env, body, age_s=400), 401, "outside the tolerance"),
            (post_signed(env, body, {"Wechatpay-Signature-Type": "SM2"}), 401, 'Type is "SM2"'),
            (post_signed(env, wrongly_encrypted), 503, "current APIv3 key"),
            (post_signed(env, encrypt_resource(env, transaction | {"mchid": "19"})), 401,
             'mchid is "19"'),
            (post_signed(env, encrypt_resource(env, transaction | {"appid": None})), 401,
             'appid is ""'),
            (send_refund(env, transaction | {"mchid": "20"}, "r", 1), 401, 'mchid is "20"'),
            (send_refund(env, transaction, None, 1), 400, "needs refund_id"),
            (post_signed(env, body.replace(b"AES_256", b"SM4")), 400, "AEAD_AES_256_GCM")):
        failure = response.expect(status)
        assert failure["code"] == "FAIL" and cause in failure["message"]
        wait_for_log_line(env, cause)
    assert list_payments(sale) == {}


def test_a_probe_is_refused_without_an_error_in_the_log(env, sale, transaction):
    response = post_signed(env, encrypt_resource(env, transaction),
                           {"Wechatpay-Signature": "WECHATPAY/SIGNTEST/c2lnbmF0dXJl"})
    assert response.expect(401)["code"] == "FAIL"
    wait_for_log_line(env, "signature probe")
    assert "[error]" not in env.read_log("nginx")
    assert list_payments(sale) == {}


def test_what_is_not_a_payment_is_acknowledged_and_ignored(env, sale, transaction):
    post_signed(env, encrypt_resource(env, {}, "PAYSCORE.USER_OPEN_SERVICE")).expect(200)
    post_signed(env, encrypt_resource(env, transaction | {"trade_state": "NOTPAY"})).expect(200)
    assert list_payments(sale) == {}


def test_partial_refunds_are_summed_once_each(env, sale, transaction):
    post_signed(env, encrypt_resource(env, transaction)).expect(200)
    for refund_id, status in (("a", "SUCCESS"), ("a", "SUCCESS"), ("b", "ABNORMAL"),
                              ("c", "CLOSED")):
        send_refund(env, transaction, refund_id, 4995, status).expect(200)
    assert list_payments(sale)[transaction["transaction_id"]][0] == "accepted"
    sale.wait_for_order("buyer", state="paid", refunded=4995)
    send_refund(env, transaction, "b", 4995).expect(200)
    sale.wait_for_order("buyer", state="refunded", refunded=9990)
