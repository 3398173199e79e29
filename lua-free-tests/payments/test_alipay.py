"""Alipay's trade notifications."""
import json

import pytest

from harness import make_unique_name
from harness.providers import assert_not_stored, run_npm_signer, wait_for_log_line
from harness.queue import list_payments
from stacklib.provider_signing import encode_alipay_form, make_alipay_trade, sign_alipay_fields

KEY_VARIABLE = "SECKILL_ALIPAY_SIGNING_KEY_FILE"
SUCCESS = (200, b"success")


@pytest.fixture
def sale(env):
    return env.create_sale(currency="CNY", price="99.90")


@pytest.fixture
def trade(sale):
    order = sale.buy_item("buyer")
    return make_alipay_trade(order["id"], order["amount"], make_unique_name("trade"))


def sign_fields(env, fields):
    return sign_alipay_fields(env.variables[KEY_VARIABLE], fields)


def post_form(env, form):
    body = form if isinstance(form, bytes) else encode_alipay_form(form)
    response = env.http.post("/seckill/payments/alipay", body)
    assert response.headers["content-type"] == "text/plain"
    return response.status, response.body


def send_trade(env, fields):
    return post_form(env, sign_fields(env, fields))


@pytest.mark.quick
def test_a_notification_that_alipay_sdk_accepts_pays_the_order_once(env, sale, trade):
    trade |= {"subject": "100% 纯棉 a+b=c&d %41", "receipt_amount": "89.90", "body": ""}
    signed = run_npm_signer("alipay", json.dumps(trade).encode(),
                            KEY_FILE=env.variables[KEY_VARIABLE])
    assert post_form(env, signed) == post_form(env, signed) == SUCCESS
    assert send_trade(env, trade | {"trade_status": "TRADE_FINISHED"}) == SUCCESS
    sale.wait_for_order("buyer", state="paid")
    assert list_payments(sale) == {trade["trade_no"]: ("accepted", "in_time")}
    assert_not_stored(env, trade["buyer_logon_id"])


def test_gbk_and_unsigned_empty_fields_are_accepted(env, sale, trade):
    # In GBK, these characters end in the bytes of "\", "|" and "@".
    signed = sign_fields(env, trade | {"charset": "GBK", "subject": "限量球鞋 誠億丂"})
    assert post_form(env, signed | {"body": "", "out_biz_no": " "}) == SUCCESS
    sale.wait_for_order("buyer", state="paid")


def test_a_refusal_names_its_cause_and_changes_nothing(env, sale, trade):
    signed = sign_fields(env, trade)
    other_key = env.variables["SECKILL_WECHAT_SIGNING_KEY_FILE"]
    for form, status, cause in (
            (signed | {"total_amount": "99.91"}, 401, "signature is missing or wrong"),
            (signed | {"refund_fee": "1.00"}, 401, "signature is missing or wrong"),
            (trade, 401, "signature is missing or wrong"),
            (sign_alipay_fields(other_key, trade), 401, "must be Alipay's public key"),
            (sign_fields(env, trade | {"app_id": "2021\n9"}), 401, 'app_id is "2021?9"'),
            (sign_fields(env, trade | {"seller_id": "20889"}), 401, 'seller_id is "20889"'),
            (sign_fields(env, trade | {"refund_fee": "1,5"}), 400, "refund_fee in yuan"),
            (encode_alipay_form(signed) + b"&total_amount=1", 400, "same field twice"),
            (b"sign=%4", 400, "two hex digits")):
        assert post_form(env, form) == (status, b"fail")
        wait_for_log_line(env, cause)
    assert post_form(env, b" " * 65537) == (413, b"fail")
    assert list_payments(sale) == {}


def test_a_signature_cannot_be_reused_by_splitting_a_subject_into_fields(env, sale, trade):
    forged_tail = f"&total_amount=99.90&trade_no={trade['trade_no']}&trade_status=TRADE_SUCCESS&u="
    signed = sign_fields(env, trade | {"subject": f"x{forged_tail}", "total_amount": "0.01"})
    hidden_tail = forged_tail.replace("99.90", "0.01").removesuffix("&u=")
    assert post_form(env, signed | {"subject": "x", "total_amount": "99.90",
                                    "u": hidden_tail}) == (401, b"fail")
    wait_for_log_line(env, 'the field "u" embeds another field')
    assert list_payments(sale) == {}


def test_what_is_not_a_payment_is_acknowledged_and_ignored(env, sale, trade):
    for change in ({"trade_status": "WAIT_BUYER_PAY"}, {"trade_status": "TRADE_CLOSED"},
                   {"trade_status": "TRADE_CLOSED", "refund_fee": "0.00"}, {"out_biz_no": "7"},
                   {"notify_type": "other", "sign_type": "RSA2"}):
        assert send_trade(env, trade | change) == SUCCESS
    assert list_payments(sale) == {}


def test_the_total_amount_must_equal_the_orders(env, sale, trade):
    underpaid = make_unique_name("trade")
    assert send_trade(env, trade | {"total_amount": "99.09", "trade_no": underpaid}) == SUCCESS
    assert send_trade(env, trade | {"total_amount": "99.9"}) == SUCCESS
    assert list_payments(sale) == {underpaid: ("refund_due", "wrong_amount"),
                                   trade["trade_no"]: ("accepted", "in_time")}


def test_refund_fee_is_a_running_total(env, sale, trade):
    assert send_trade(env, trade) == SUCCESS
    for refund_fee in ("30.00", "70.00", "30.00"):
        assert send_trade(env, trade | {"refund_fee": refund_fee, "out_biz_no": "r"}) == SUCCESS
    assert list_payments(sale)[trade["trade_no"]][0] == "accepted"
    sale.wait_for_order("buyer", state="paid", refunded=7000)
    closed = trade | {"refund_fee": "99.90", "trade_status": "TRADE_CLOSED"}
    assert send_trade(env, closed) == SUCCESS
    sale.wait_for_order("buyer", state="refunded", refunded=9990)
