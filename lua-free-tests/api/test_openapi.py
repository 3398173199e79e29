"""Real responses of every route, checked against docs/openapi.yaml."""
import re
from dataclasses import replace

import jsonschema
import pytest

from harness import Request, format_time_from_now, signing, wait_until
from harness.openapi import METHODS, load_document, resolve_references, validate_strictly
from harness.ports import find_free_port
from stacklib.settings import ROOT

pytestmark = pytest.mark.quick

SPEC = load_document("docs/openapi.yaml")
UNKNOWN_ID = "0" * 32
PATHS = resolve_references(SPEC["paths"], SPEC)
DOCUMENTED = {(method, path, status) for path, item in PATHS.items() for method in METHODS
              for status in item.get(method, {}).get("responses", ())}
CODES = {code for response in SPEC["components"]["responses"].values()
         if (problem := response.get("content", {}).get("application/problem+json"))
         for code in problem["schema"]["properties"]["code"]["enum"]}


class ValidatingClient:
    """Validates each response against the spec, and records which responses it has seen."""

    def __init__(self, client, seen=None):
        self.client = client
        self.seen = set() if seen is None else seen

    def route_via(self, nginx):
        return ValidatingClient(nginx.http, self.seen)

    def get(self, path, headers=None):
        return self.send(Request("GET", path, headers or {}))

    def send(self, request):
        return self.check_response(request, self.client.send(request))

    def check_response(self, request, response):
        request_path = request.path.partition("?")[0].removeprefix(SPEC["servers"][0]["url"])
        [path] = [path
                  for path in PATHS if re.fullmatch(re.sub("{.*?}", "[^/]+", path), request_path)]
        allowed = [method for method in METHODS if method in PATHS[path]]
        method = request.method.lower()
        if response.status == 405:
            assert set(response.headers["allow"].lower().split(", ")) - {"head"} == set(allowed)
            method = next(candidate
                          for candidate in allowed if "405" in PATHS[path][candidate]["responses"])
        assert (method, path, str(response.status)) in DOCUMENTED, (request, response)
        self.validate_response(response, PATHS[path][method]["responses"][str(response.status)])
        self.seen.add((method, path, str(response.status)))
        self.seen.add(response.outcome.partition(" ")[2])
        return response

    @staticmethod
    def validate_response(response, spec):
        for name, header in spec["headers"].items():
            if header.get("required") or name.lower() in response.headers:
                validate_strictly(response.headers[name.lower()], header["schema"])
        media_type = response.headers["content-type"].partition(";")[0]
        body = response.json if media_type.endswith("json") else response.body.decode()
        validate_strictly(body, spec["content"][media_type]["schema"])


def make_stripe_notification(env, order, event="checkout.session.completed"):
    session = {"id": f"cs_{order['id']}", "object": "checkout.session", "mode": "payment",
               "client_reference_id": order["id"], "payment_intent": f"pi_{order['id']}",
               "payment_status": "paid", "amount_total": order["amount"], "currency": "usd"}
    return signing.sign_stripe_notification(env.variables["SECKILL_STRIPE_SECRET"], {
        "id": "evt_1", "type": event, "data": {"object": session}})


def make_buyer_requests(sale):
    return [sale.make_request("POST", "token", "zoe"), sale.make_order_request("zoe"),
            sale.make_request("GET", "order", "zoe"),
            sale.make_request("GET", "order/qr.svg", "zoe"),
            sale.make_request("DELETE", f"order?id={UNKNOWN_ID}", "zoe")]


def make_status_requests(sale):
    return [Request("GET", "/seckill/sales"), Request("GET", sale.path)]


def make_shop_requests(env, order):
    path = f"/seckill/orders/{order['id']}"
    headers = signing.make_bearer_header(env.variables["SECKILL_SHOP_KEY"])
    return [Request("GET", path, headers),
            Request("PUT", f"{path}/pay_url", headers, {"pay_url": "weixin://wxpay/1"}),
            env.make_notification(order, payment=f"pay_{order['id']}"),
            make_stripe_notification(env, order)]


def exercise_purchases(env, api):
    sale = env.create_sale(items=["S=1", "M=1"], gate=5, max_attempts=1,
                           ends=format_time_from_now(3600),
                           pay_url="https://shop.example/pay?order={id}").route_via(api)
    api.get("/seckill/sales").expect(200)
    tokens = {buyer: sale.request_token(buyer).expect(200)["token"]
              for buyer in ("ann", "bob", "dan")}
    sale.post_order("ann", item="S").expect("403 bad_token")
    sale.post_order("ann", item="XL", token=tokens["ann"]).expect("400 bad_request")
    sale.post_order("ann", item="S" * 5000).expect("413 too_large")
    sale.poll_order("ann").expect("404 no_order")
    sale.poll_order("ann", "?while=bored").expect("400 bad_request")
    sale.post_order("ann", item="S", token=tokens["ann"], amount=1).expect("409 price_changed")

    cancelled = sale.buy_item("ann", item="S")
    sale.post_order("ann", item="S", token=tokens["ann"]).expect(200)
    sale.post_order("dan", item="S", token=tokens["dan"]).expect("409 not_enough_stock")
    api.send(sale.make_request("GET", "order/qr.svg", "ann")).expect(200)
    api.send(sale.make_request("DELETE", "order", "ann")).expect("400 bad_request")
    sale.cancel_order("ann", cancelled["id"]).expect(202)
    sale.wait_for_order("ann", state="cancelled")
    sale.cancel_order("ann", cancelled["id"]).expect("409 not_cancellable")
    sale.post_order("ann", item="S", token=tokens["ann"]).expect("409 attempts_exhausted")

    small, medium = sale.buy_item("bob", item="S"), sale.buy_item("cat", item="M")
    sale.post_order("dan", item="S", token=tokens["dan"]).expect("409 all_held")
    lookup, pay_url, notification, _ = make_shop_requests(env, small)
    assert api.send(lookup).expect(200)["buyer"] == "bob"
    api.send(pay_url).expect(202)
    api.send(replace(pay_url, body={})).expect("400 bad_request")
    api.send(replace(pay_url, body=b" " * 5000)).expect("413 too_large")
    api.send(notification).expect(202)
    sale.wait_for_order("bob", state="paid")
    api.send(pay_url).expect("409 not_payable")
    sale.post_order("bob", item="M", token=tokens["bob"],
                    after=small["id"]).expect("409 limit_reached")
    api.send(make_stripe_notification(env, medium)).expect(202)
    sale.wait_for_status(state="sold_out")
    wait_until(lambda: sale.request_token("eve").outcome == "409 sold_out")
    return sale, small


def exercise_closed_sales(env, api):
    upcoming = env.create_sale(starts=format_time_from_now(3600)).route_via(api)
    upcoming.post_order("ann").expect("409 not_started")
    sale = env.create_sale(stock=1, gate=1, token_ttl="2s").route_via(api)
    token = sale.request_token("ann").expect(200)["token"]
    sale.request_token("bob").expect("409 gate_full")
    wait_until(lambda: sale.request_token("bob").status == 200)
    sale.post_order("ann", token=token).expect("403 token_expired")
    for command, outcome in (("pause", "409 paused"), ("end", "409 ended")):
        env.run_cli("sale", command, sale.name)
        wait_until(lambda: sale.request_token("cat").outcome == outcome)


def exercise_draw(env, api):
    sale = env.create_sale(allocation="draw", gate=None, draw_at="+1h",
                           eligible="tier=gold").route_via(api)
    sale.get_status()
    sale.request_token("ann").expect("403 not_eligible")
    sale.with_claims(tier="gold").post_order("ann").expect(201)
    sale.wait_for_order("ann", state="waiting")


def exercise_bad_requests(env, api, sale, order):
    identity = Request("GET", "/seckill/buyer", env.make_auth_headers("zoe"))
    api.send(identity).expect(200)
    private = [identity, *make_buyer_requests(sale), *make_shop_requests(env, order)]
    for request in private:
        api.send(replace(request, headers={})).expect("401 unauthorized")
    for request in [*private, *make_status_requests(sale)]:
        api.send(replace(request, method="PATCH")).expect("405 method_not_allowed")
    missing = replace(sale, name="never-was")
    for request in [*make_buyer_requests(missing), Request("GET", missing.path)]:
        api.send(request).expect("404 no_such_sale")
    api.check_response(sale.make_order_request("zoe"),
                       env.http.get("/seckill/nothing")).expect("404 not_found")
    for request in make_shop_requests(env, {**order, "id": UNKNOWN_ID})[:2]:
        api.send(request).expect("404 no_order")

    for sign, secret in (
            (signing.sign_standard_notification, env.variables["SECKILL_WEBHOOK_SECRET"]),
            (signing.sign_stripe_notification, env.variables["SECKILL_STRIPE_SECRET"])):
        api.send(sign(secret, {"type": "customer.created", "data": {"object": {}}})).expect(200)
        api.send(sign(secret, b"{")).expect("400 bad_request")
        api.send(sign(secret, b" " * 65537)).expect("413 too_large")


def exercise_limits(env, api, sale):
    limited = api.route_via(
        env.start_nginx(wait_ready=False, location="seckill_limit zone=all burst=1;",
                        http="seckill_limit_zone all zone=all:1m rate=1r/m;"))
    limited.get("/seckill/sales")
    limited.get("/seckill/buyer").expect("429 rate_limited")
    for request in [*make_status_requests(sale), *make_buyer_requests(sale)]:
        limited.send(request).expect("429 rate_limited")

    proxy = env.start_proxy("redis")
    limited_node = env.start_nginx(redis=proxy.url, http="seckill_window 1 queue=1;")
    limited_sale = env.create_sale().route_via(limited_node)
    limited_sale.wait_for_status()
    proxy.delay_s = 0.1
    for response in limited_sale.post_orders([f"buyer-{number}" for number in range(8)]):
        api.check_response(limited_sale.make_order_request("any"), response)


def exercise_outage(env, api, sale, order):
    closed_address = f"127.0.0.1:{find_free_port()}"
    nginx = env.start_nginx(wait_ready=False, redis=f"redis://{closed_address}",
                            amqp=f"amqp://{closed_address}")
    for request in [*make_status_requests(sale), *make_buyer_requests(sale),
                    *make_shop_requests(env, order)]:
        api.route_via(nginx).send(request).expect("503 unavailable")


def test_every_documented_response_occurs_and_matches(env):
    api = ValidatingClient(env.http)
    sale, order = exercise_purchases(env, api)
    exercise_closed_sales(env, api)
    exercise_draw(env, api)
    exercise_bad_requests(env, api, sale, order)
    exercise_limits(env, api, sale)
    exercise_outage(env, api, sale, order)
    assert (DOCUMENTED | CODES) - api.seen == set()


def test_a_response_that_differs_from_the_spec_is_detected(env):
    status = env.create_sale().get_status()
    schema = resolve_references({"$ref": "#/components/schemas/Sale"}, SPEC)
    validate_strictly(status, schema)
    for change in ({"stock": "1"}, {"colour": "red"}, {"state": "closed"}):
        with pytest.raises((AssertionError, jsonschema.ValidationError)):
            validate_strictly({**status, **change}, schema)


def test_the_version_and_the_guide_agree_with_the_file():
    assert SPEC["info"]["version"] == (ROOT / "VERSION").read_text().strip()
    guide = (ROOT / "docs/http-api.md").read_text()
    assert set(re.findall(r"^\| \d{3} \| `(\w+)`", guide, re.MULTILINE)) == CODES
