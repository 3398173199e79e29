"""Signing of buyer JWTs and payment notifications."""
import base64
import hmac
import json
import secrets
import time

from .client import Request


def encode_base64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def sign_hs256(secret, claims, header=None):
    """Signs anything, valid or not: the claims and the header may be dicts or raw bytes."""
    parts = (header or {"alg": "HS256", "typ": "JWT"}, claims)
    signed = ".".join(encode_base64url(part if isinstance(part, bytes)
                                       else json.dumps(part).encode()) for part in parts)
    return f"{signed}.{encode_base64url(hmac.digest(secret.encode(), signed.encode(), 'sha256'))}"


def make_bearer_header(token):
    return {"Authorization": f"Bearer {token}"}


def sign_standard_notification(secret, body, timestamp=None, message_id=None):
    """A Standard Webhooks request; `body` is a dict or bytes."""
    request = Request("POST", "/seckill/payments", body=body)
    message_id = message_id or f"msg_{secrets.token_hex(8)}"
    timestamp = int(time.time()) if timestamp is None else timestamp
    key = base64.b64decode(secret.removeprefix("whsec_"))
    digest = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + request.payload, "sha256")
    request.headers = {"webhook-id": message_id, "webhook-timestamp": timestamp,
                       "webhook-signature": f"v1,{base64.b64encode(digest).decode()}"}
    return request


def sign_stripe_notification(secret, body, timestamp=None):
    request = Request("POST", "/seckill/payments/stripe", body=body)
    timestamp = int(time.time()) if timestamp is None else timestamp
    digest = hmac.digest(secret.encode(), f"{timestamp}.".encode() + request.payload, "sha256")
    request.headers = {"Stripe-Signature": f"t={timestamp},v1={digest.hex()}"}
    return request
