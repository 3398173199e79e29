"""The cost of each route, each kind of buyer token, HTTPS and HTTP/2."""
import re
import time
from dataclasses import replace
from typing import Any

import jwt
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from stacklib.nginx import StackNginx, quote_conf_value
from stacklib.server import configure_and_launch, run_command
from stacklib.settings import HOST, Settings, StackError

from .headline import create_exhausted_sale
from .wrk import Load, Result, measure_store_rate, post_as_buyers, replay_requests
from .target import Target, format_buyer_name, wait_until

Rows = list[tuple[str, str]]
KEYS = {"RS256": ("RSA", "rsa_keygen_bits:2048"), "ES256": ("EC", "ec_paramgen_curve:P-256")}


def format_result(result: Result) -> str:
    return (f"{result.rate:,.0f} a second, p99 {result.p99_ms:.1f} ms, "
            f"nginx {result.cpu_us['nginx']:.1f} µs each")


def measure_routes(target: Target, load: Load) -> Rows:
    buyer_tokens = target.get_buyer_tokens(load.seconds * 150_000)
    tokens = post_as_buyers(target, load,
                            f"sales/{target.create_sale(len(buyer_tokens), gate=5)}/token",
                            buyer_tokens)
    sale = target.create_sale(len(buyer_tokens), "--pay-url", "https://shop.example/pay?order={id}")
    bought = post_as_buyers(target, load, f"sales/{sale}/order", buyer_tokens)
    measure_store_rate(target, bought, sale, len(buyer_tokens))
    target.wait_for_events()
    owner_tokens = buyer_tokens[1:bought.requests]  # wrk only validates the first request

    def measure_reads(path: str, buyer_tokens: list[bytes]) -> str:
        requests = (target.encode_request("GET", path, buyer_token) for buyer_token in buyer_tokens)
        return format_result(replay_requests(target, load, requests).check_refusals(refused=False))

    rows = [("Tokens, every slot new", format_result(tokens.check_refusals(refused=False))),
            ("Status of a sale", measure_reads(f"sales/{sale}", [b""])),
            ("Polling an order", measure_reads(f"sales/{sale}/order", owner_tokens)),
            ("QR codes", measure_reads(f"sales/{sale}/order/qr.svg", owner_tokens))]

    orders = target.run_sql(
        "SELECT id, amount FROM orders JOIN sales ON number = sale WHERE name = %s "
        "ORDER BY md5(id)", sale)
    paid = replay_requests(target, replace(load, seconds=3),
                           (target.encode_payment_request(*order) for order in orders))
    count = min(paid.check_refusals(refused=False).requests, len(orders) - 1)
    applied = wait_until(lambda: target.count_units("paid", sale) >= count, "the payments")
    return [*rows, ("Payment notifications acknowledged", format_result(paid)),
            ("Payment notifications applied", f"{count / (applied - paid.started):,.0f} a second")]


class NginxVariant(StackNginx):
    """The stack's nginx with one line of its configuration changed, on other ports."""

    def __init__(self, settings: Settings, old: str, new: str) -> None:
        super().__init__(settings, 1)
        self.change = old, new

    def render_http_conf(self) -> str:
        return re.sub(*self.change, super().render_http_conf())

    def __enter__(self) -> "NginxVariant":
        configure_and_launch([self])
        self.wait_until_ready()
        time.sleep(1)  # is_selling() needs plain HTTP, which a variant may not serve.
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()


def measure_public_key_buyers(target: Target, load: Load, path: str, settings: Settings) -> Rows:
    rows = []
    for algorithm, (kind, option) in KEYS.items():
        private = run_command(["openssl", "genpkey", "-algorithm", kind, "-pkeyopt", option])
        (target.directory / "private.pem").write_text(private)
        public = target.directory / "public.pem"
        run_command([
            "openssl", "pkey", "-in", target.directory / "private.pem", "-pubout", "-out", public])
        key: Any = load_pem_private_key(private.encode(), None)
        claims = ({"sub": format_buyer_name(n).decode(), "exp": time.time() + 3600}
                  for n in range(2000))
        requests = [target.encode_request("POST", path, jwt.encode(each, key, algorithm).encode())
                    for each in claims]
        with NginxVariant(settings, r'jwt "key=.*?"',
                          f"jwt {quote_conf_value(f'key={public}')}") as nginx:
            url = f"http://{HOST}:{nginx.ports[0]}"
            result = replay_requests(target, load, requests, url).check_refusals(refused=True)
            if 'result="unauthorized"' in nginx.fetch_path("/metrics")[1]:
                raise StackError(f"nginx did not accept the {algorithm} buyers")
        rows.append((f"Refusals at a full gate, {algorithm}", f"{result.rate:,.0f} a second"))
    return rows


def measure_http2_refusals(target: Target, load: Load, url: str) -> str:
    """h2load sends the same headers every time, so this is one buyer."""
    output = run_command([
        "h2load", "-c", load.connections, "-D", load.seconds, "-H", ":method: POST", "-H",
        f"authorization: Bearer {target.get_buyer_tokens(1)[0].decode()}", url])
    match = re.search(r"status codes: 0 2xx, 0 3xx, (\d+) 4xx, 0 5xx", output)
    if not match:
        raise StackError(f"h2load reported statuses other than 4xx:\n{output}")
    return f"{int(match[1]) / load.seconds:,.0f} a second"


def measure_protocols(target: Target, load: Load) -> Rows:
    assert target.stack
    settings, buyer_tokens = target.stack.settings, target.get_buyer_tokens(load.seconds * 150_000)
    path = create_exhausted_sale(target, load, "token", 1)
    rows = measure_public_key_buyers(target, load, path, settings)

    pem = target.directory / "tls.pem"
    run_command([
        "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", KEYS["ES256"][1], "-nodes", "-subj",
        f"/CN={HOST}", "-keyout", pem, "-out", pem])
    quoted_pem = quote_conf_value(pem)
    tls = rf"\1 ssl; ssl_certificate {quoted_pem}; ssl_certificate_key {quoted_pem};"
    with NginxVariant(settings, r"(backlog=4096);", tls) as nginx:
        url, sale = f"https://{HOST}:{nginx.ports[0]}", target.create_sale(len(buyer_tokens))
        # Longer, so that the handshakes at the start are a small part of it.
        long_load = replace(load, seconds=3 * load.seconds)
        refused, bought = (replay_requests(target, long_load,
                                           (target.encode_request("POST", route, buyer_token)
                                            for buyer_token in buyer_tokens), url)
                           for route in (path, f"sales/{sale}/order"))
        stored = measure_store_rate(target, bought, sale, len(buyer_tokens))
    target.wait_for_events()
    return [
        *rows,
        ("Refusals at a full gate, HTTPS", f"{refused.check_refusals(True).rate:,.0f} a second"),
        ("Orders stored, HTTPS", f"{stored:,.0f} a second"),
        ("Refusals at a full gate, HTTP/2",
         measure_http2_refusals(target, load, f"{target.env['SECKILL_H2C_URL']}/{path}"))]
