"""Builds the notifications of Alipay and WeChat Pay, for the tests and the benchmark."""
import base64
import json
import secrets
import time
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from .provider_keys import ALIPAY_APP_ID, ALIPAY_SELLER_ID, WECHAT_APPID, WECHAT_MCHID


@cache
def load_private_key(key_file: str) -> Any:
    return load_pem_private_key(Path(key_file).read_bytes(), None)


def sign_rsa(key_file: str, message: bytes) -> str:
    signature = load_private_key(key_file).sign(message, PKCS1v15(), SHA256())
    return base64.b64encode(signature).decode()


def format_yuan(fen: int) -> str:
    return f"{fen // 100}.{fen % 100:02}"


def make_alipay_trade(order_id: str, fen: int, trade_no: str) -> dict[str, str]:
    return {"notify_type": "trade_status_sync", "notify_id": secrets.token_hex(17),
            "notify_time": "2027-03-01 20:01:10", "charset": "utf-8", "version": "1.0",
            "app_id": ALIPAY_APP_ID, "seller_id": ALIPAY_SELLER_ID, "out_trade_no": order_id,
            "trade_no": trade_no, "trade_status": "TRADE_SUCCESS", "subject": "限量球鞋",
            "total_amount": format_yuan(fen), "buyer_logon_id": "buy***@example.com",
            "fund_bill_list": '[{"amount":"0.01","fundChannel":"ALIPAYACCOUNT"}]'}


def sign_alipay_fields(key_file: str, fields: Mapping[str, str]) -> dict[str, str]:
    """Returns `fields` with a signature over all of them, in the encoding of their `charset`."""
    text = "&".join(f"{name}={value}" for name, value in sorted(fields.items()))
    signature = sign_rsa(key_file, text.encode(fields["charset"]))
    return {**fields, "sign_type": "RSA2", "sign": signature}


def encode_alipay_form(fields: Mapping[str, str]) -> bytes:
    return urlencode(fields, encoding=fields["charset"]).encode()


def make_wechat_transaction(order_id: str, fen: int, transaction_id: str) -> dict[str, Any]:
    return {"mchid": WECHAT_MCHID, "appid": WECHAT_APPID, "out_trade_no": order_id,
            "transaction_id": transaction_id, "trade_type": "NATIVE", "trade_state": "SUCCESS",
            "trade_state_desc": "支付成功", "payer": {"openid": "o-local-payer"},
            "amount": {"total": fen, "payer_total": fen, "currency": "CNY"}}


def encrypt_wechat_resource(api_key: str, event_type: str, resource: Mapping[str, Any]) -> bytes:
    """Returns the request body."""
    nonce, associated_data = secrets.token_hex(6), event_type.partition(".")[0].lower()
    ciphertext = AESGCM(api_key.encode()).encrypt(
        nonce.encode(), json.dumps(resource, ensure_ascii=False).encode(), associated_data.encode())
    return json.dumps({
        "resource_type": "encrypt-resource", "event_type": event_type,
        "resource": {"algorithm": "AEAD_AES_256_GCM", "associated_data": associated_data,
                     "nonce": nonce, "ciphertext": base64.b64encode(ciphertext).decode()},
        "id": secrets.token_hex(16)}).encode()


def sign_wechat_body(key_file: str, body: bytes, age_s: int = 0) -> dict[str, str]:
    """Returns the request headers."""
    timestamp, nonce = str(int(time.time()) - age_s), secrets.token_hex(16)
    signature = sign_rsa(key_file, f"{timestamp}\n{nonce}\n".encode() + body + b"\n")
    return {"Wechatpay-Serial": "PUB_KEY_ID_0100000000", "Wechatpay-Timestamp": timestamp,
            "Wechatpay-Nonce": nonce, "Wechatpay-Signature": signature}
