#!/usr/bin/python3
"""A mock shop for trying seckill: a login that admits anyone and a checkout that charges nothing.

It shows the three things that a real shop does: sign a buyer token, read an order before charging
for it, and send a payment notification. Never expose it: whoever reaches it can be any buyer and
pay for free.
"""

import argparse
import base64
import hmac
import html
import json
import os
import re
import secrets
import subprocess
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from string import Template
from typing import Any, Callable
from urllib.parse import parse_qsl, urlencode, urlsplit

DEMO_DIRECTORY = Path(__file__).resolve().parent
ASSET_TYPES = {"shop.css": "text/css", "shop.js": "text/javascript"}
SESSION_TTL_S = 12 * 3600
API_TIMEOUT_S = 10
MAX_FORM_BYTES = 4096
MAX_BUYER_BYTES = 128

Order = dict[str, Any]
Fields = dict[str, str]


class RequestError(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def encode_base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


@dataclass(frozen=True)
class SeckillClient:
    """The shop's side of the integration."""

    url: str
    buyer_secret: str
    webhook_secret: str
    shop_key: str

    def sign_buyer_token(self, buyer: str) -> str:
        header = json.dumps({"alg": "HS256", "typ": "JWT"})
        claims = json.dumps({"sub": buyer, "exp": int(time.time()) + SESSION_TTL_S})
        signing_input = f"{encode_base64url(header.encode())}.{encode_base64url(claims.encode())}"
        signature = hmac.digest(self.buyer_secret.encode(), signing_input.encode(), "sha256")
        return f"{signing_input}.{encode_base64url(signature)}"

    def fetch_order(self, order_id: str) -> Order:
        if not re.fullmatch("[A-Za-z0-9]{1,32}", order_id):
            raise RequestError(HTTPStatus.BAD_REQUEST, "The link has no valid order id.")
        headers = {"Authorization": f"Bearer {self.shop_key}"}
        return dict(json.loads(self._send_request(f"orders/{order_id}", headers)))

    def notify_paid(self, order: Order) -> None:
        # One payment id per order, so that a double click is a repeat and not a second payment.
        data = {"order": order["id"], "payment": f"demo_{order['id']}",
                "amount": order["amount"], "currency": order["currency"]}
        body = json.dumps({"type": "payment.succeeded", "data": data}).encode()
        message_id, timestamp = f"msg_{secrets.token_hex(12)}", str(int(time.time()))
        key = base64.b64decode(self.webhook_secret.removeprefix("whsec_"))
        signature = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
        self._send_request("payments", {
            "Content-Type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": timestamp,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }, body)

    def _send_request(self, path: str, headers: Fields, body: bytes | None = None) -> bytes:
        request = urllib.request.Request(f"{self.url.rstrip('/')}/{path}", body, headers)
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with without_proxy.open(request, timeout=API_TIMEOUT_S) as response:
                return bytes(response.read())
        except OSError as error:
            if isinstance(error, urllib.error.HTTPError) and error.code == HTTPStatus.NOT_FOUND:
                raise RequestError(HTTPStatus.NOT_FOUND, "There is no such order.") from error
            reason = f"seckill did not accept the request ({error}). Try again."
            raise RequestError(HTTPStatus.BAD_GATEWAY, reason) from error


def render_page(name: str, **values: object) -> bytes:
    def read_template(template: str) -> Template:
        return Template((DEMO_DIRECTORY / f"{template}.html").read_text(encoding="utf-8"))

    escaped = {key: html.escape(str(value)) for key, value in values.items()}
    return read_template("layout").substitute(
        content=read_template(name).substitute(escaped)).encode()


def sanitize_redirect_path(path: str) -> str:
    """Returns "/" unless `path` is local to this site and safe in a header."""
    return path if re.fullmatch(r"/(?![/\\])[!-~]*", path) else "/"


def format_sale_url(order: Order, **parameters: str) -> str:
    return "/?" + urlencode({"sale": order["sale"], **parameters})


class Handler(BaseHTTPRequestHandler):
    seckill: SeckillClient
    program: str

    def do_GET(self) -> None:
        asset = self.path.removeprefix("/demo/")
        if asset in ASSET_TYPES:
            headers = {"Content-Type": ASSET_TYPES[asset]}
            self.write_response(HTTPStatus.OK, (DEMO_DIRECTORY / asset).read_bytes(), headers)
        elif match := re.fullmatch(r"/draws/([A-Za-z0-9][\w.-]*)\.json", self.path, re.ASCII):
            self.show_draw_report(match[1])
        else:
            self.dispatch_request({"/demo/login": self.show_login, "/demo/pay": self.show_checkout})

    def do_POST(self) -> None:
        self.dispatch_request({"/demo/login": self.sign_in, "/demo/pay": self.pay_order})

    def dispatch_request(self, handlers: dict[str, Callable[[Fields], None]]) -> None:
        url = urlsplit(self.path)
        try:
            if url.path not in handlers:
                raise RequestError(HTTPStatus.NOT_FOUND, "There is no such page.")
            handlers[url.path](dict(parse_qsl(url.query) + parse_qsl(self.read_form())))
        except RequestError as error:
            self.write_response(error.status, render_page("error", reason=error))

    def read_form(self) -> str:
        length = self.headers.get("Content-Length", "0")
        if not re.fullmatch("[0-9]{1,9}", length) or int(length) > MAX_FORM_BYTES:
            raise RequestError(HTTPStatus.BAD_REQUEST,
                               f"A form has at most {MAX_FORM_BYTES} bytes.")
        return self.rfile.read(int(length)).decode(errors="replace")

    def show_draw_report(self, sale: str) -> None:
        """A real shop writes the report once, to a static file."""
        result = subprocess.run([self.program, "sale", "draw-report", sale], capture_output=True,
                                timeout=API_TIMEOUT_S)
        self.write_response(HTTPStatus.NOT_FOUND if result.returncode else HTTPStatus.OK,
                            result.stdout, {"Content-Type": "application/json"})

    def show_login(self, fields: Fields) -> None:
        guest = f"guest-{secrets.token_hex(3)}"
        self.write_response(HTTPStatus.OK,
                            render_page("login", buyer=guest, next=fields.get("next", "/")))

    def sign_in(self, fields: Fields) -> None:
        buyer = fields.get("buyer", "").strip()
        if not 0 < len(buyer.encode()) <= MAX_BUYER_BYTES or not buyer.isprintable():
            raise RequestError(HTTPStatus.BAD_REQUEST,
                               f"A name is text of 1-{MAX_BUYER_BYTES} bytes.")
        cookie = f"seckill_buyer={self.seckill.sign_buyer_token(buyer)}"
        self.write_response(HTTPStatus.SEE_OTHER, b"", {
            "Location": sanitize_redirect_path(fields.get("next", "/")),
            "Set-Cookie": f"{cookie}; Path=/; Max-Age={SESSION_TTL_S}; HttpOnly; SameSite=Lax"})

    def show_checkout(self, fields: Fields) -> None:
        order = self.seckill.fetch_order(fields.get("order", ""))
        template = "checkout" if order["state"] == "unpaid" else "closed"
        self.write_response(HTTPStatus.OK,
                            render_page(template, back=format_sale_url(order), **order))

    def pay_order(self, fields: Fields) -> None:
        # Like a real provider, it accepts payment for an order that closed while the form was open.
        # seckill then gives it a free unit, or reports that a refund is due.
        order = self.seckill.fetch_order(fields.get("order", ""))
        self.seckill.notify_paid(order)
        self.write_response(HTTPStatus.SEE_OTHER, b"",
                            {"Location": format_sale_url(order, paid=order["id"])})

    def write_response(self, status: HTTPStatus, body: bytes,
                       headers: Fields | None = None) -> None:
        self.send_response(status)
        default_headers = {
            "Content-Type": "text/html; charset=utf-8", "Content-Length": str(len(body)),
            "Cache-Control": "no-store", "Content-Security-Policy": "default-src 'self'"}
        for name, value in (default_headers | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True, help="where to listen, on 127.0.0.1")
    parser.add_argument("--program", default="seckill", help="the seckill program")
    options = parser.parse_args()
    port, Handler.program = options.port, options.program
    names = ("SECKILL_URL", "SECKILL_BUYER_SECRET", "SECKILL_WEBHOOK_SECRET", "SECKILL_SHOP_KEY")
    missing = [name for name in names if not os.environ.get(name)]
    if missing:
        parser.error(f"{', '.join(missing)} not set; source the stack's env file first")
    Handler.seckill = SeckillClient(*(os.environ[name] for name in names))
    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    except (OSError, OverflowError) as error:
        parser.error(f"cannot listen on port {port}: {error}")
    server.serve_forever()


if __name__ == "__main__":
    main()
