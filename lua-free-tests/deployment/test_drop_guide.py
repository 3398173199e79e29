"""Runs the recipes of docs/running-a-drop.md from the guide's own text."""
import contextlib
import json
import re
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

import pytest

from harness import format_time_from_now, make_unique_name, parse_time, wait_until
from harness.ports import find_free_port
from harness.ranked import close_draw
from stacklib.product import build_product_environment
from stacklib.server import is_port_free
from stacklib.settings import HOST, ROOT

GUIDE = (ROOT / "docs/running-a-drop.md").read_text()
CAPTCHA_SECRET = "the shop's captcha secret"


def read_code_blocks(heading):
    section = re.split(r"\n##+ ", GUIDE.split(f"# {heading}\n")[1])[0]
    return re.findall(r"^```\w+\n(.*?)^```", section, re.MULTILINE | re.DOTALL)


def run_script(env, script, **variables):
    """Runs `script` after the guide's own variables, which `variables` override."""
    overrides = "".join(f"{name}='{value}'\n" for name, value in variables.items())
    subprocess.run(["sh", "-euc", read_code_blocks("Recipes")[0] + overrides + script], check=True,
                   cwd=env.directory, timeout=90,
                   env={**build_product_environment(env.settings),
                        "PATH": f"{env.settings.seckill.parent}:/usr/bin:/bin"})


def create_sale_from_recipe(env, heading, starts_in_s=0, **variables):
    name = make_unique_name("recipe")
    run_script(env, read_code_blocks(heading)[0], SALE=name,
               START=format_time_from_now(starts_in_s), **variables)
    return env.register_sale(name)


def get_entry_period_s(sale):
    status = sale.get_status()
    return parse_time(status["draw"]["at"]) - parse_time(status["starts_at"])


def test_every_recipe_has_a_test():
    recipes = re.findall(r"^### (.+)", GUIDE, re.MULTILINE)
    source = (ROOT / "lua-free-tests/deployment/test_drop_guide.py").read_text()
    assert recipes and [heading for heading in recipes if f'"{heading}"' not in source] == []


def test_the_flash_sale(env):
    order = create_sale_from_recipe(env, "A flash sale").buy_item("ann")
    assert order["pay_url"] == f"https://shop.example/pay?order={order['id']}"


def test_the_live_drop(env):
    sale = create_sale_from_recipe(env, "A live drop")
    assert get_entry_period_s(sale) == 30
    sale.post_order("ann", item="EU 42").expect(201)
    close_draw(sale)
    order = sale.wait_for_order("ann", state="unpaid")
    drawn_at = parse_time(sale.get_status()["draw"]["at"])
    assert 300 <= parse_time(order["pay_by"]) - drawn_at < 330


def test_the_raffle(env):
    day_s, randomness = 24 * 3600, "5e" * 32
    sale = create_sale_from_recipe(env, "A raffle")
    assert get_entry_period_s(sale) == day_s
    sale.post_order("ann").expect(201)
    close_draw(sale)
    wait_until(lambda: sale.get_status()["draw"]["entries_digest"])
    sale.wait_for_order("ann", state="waiting", position=None)

    run_script(env, read_code_blocks("A raffle")[1], SALE=sale.name, RANDOMNESS=randomness)
    report = json.loads((env.directory / "draw-report.json").read_text())
    assert (report["randomness"], len(report["entries"])) == (randomness, 1)
    sale.wait_for_order("ann", state="unpaid")


def test_the_restock(env):
    sale = create_sale_from_recipe(env, "A restock with a waiting list")
    for response in sale.post_orders([f"buyer-{number}" for number in range(300)]):
        response.expect(201)
    sale.post_order("ann").expect(201)
    sale.wait_for_order("ann", state="waiting", position=1)
    env.run_cli("sale", "set", sale.name, "--stock", 301)
    sale.wait_for_order("ann", state="unpaid")


def test_the_members_only_draw(env):
    sale = create_sale_from_recipe(env, "Members only")
    sale.post_order("ann").expect("403 not_eligible")
    sale.with_claims(groups=["staff", "members"]).post_order("ann").expect(201)


def test_the_early_access_queue(env):
    sale = create_sale_from_recipe(env, "Early access", starts_in_s=3600,
                                   EARLY_START=format_time_from_now(0))
    sale.post_order("ann").expect("409 not_started")
    sale.with_claims(tier="gold").post_order("bob").expect(201)
    sale.wait_for_order("bob", state="unpaid")


def test_accounts_with_one_phone_number_have_one_entry(env):
    directive, = read_code_blocks("One entry for each phone number")
    node = env.start_nginx(buyer=None,
                           location=directive.replace("/etc/seckill/buyer.key", "@buyer@"))
    sale = env.create_sale(allocation="queue").route_via(node)
    sale.wait_for_status()
    sale.post_order("ann").expect("401 unauthorized")
    first = sale.with_claims(phone_number="+15550100").post_order("ann").expect(201)
    second = sale.with_claims(phone_number="+15550100").post_order("bob").expect(200)
    sale.with_claims(phone_number="+15550101").post_order("ann").expect(201)
    assert first["id"] == second["id"]


class MockVerifier(BaseHTTPRequestHandler):
    """Accepts each token that starts with "solved" once."""

    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        token, = form["response"]
        is_valid = (form["secret"] == [CAPTCHA_SECRET] and token.startswith("solved")
                    and token not in self.server.seen_tokens)
        self.server.seen_tokens.append(token)
        self.send_response(500 if token == "outage" else 200)
        self.end_headers()
        self.wfile.write(json.dumps({"success": is_valid}).encode())


@pytest.fixture
def verifier():
    with ThreadingHTTPServer((HOST, 0), MockVerifier) as server:
        server.seen_tokens = []
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


@contextlib.contextmanager
def start_captcha_service(source, port, verifier):
    variables = {"CAPTCHA_VERIFY_URL": f"http://{HOST}:{verifier.server_port}/siteverify",
                 "CAPTCHA_SECRET": CAPTCHA_SECRET}
    with subprocess.Popen([sys.executable, "-c", source], env=variables) as child:
        try:
            wait_until(lambda: not is_port_free(port))
            yield
        finally:
            child.kill()


def test_the_captcha_guards_entry_and_nothing_else(env, verifier):
    sale, other_sale = env.create_sale(allocation="queue"), env.create_sale()
    port = find_free_port()
    http, location, server, source = (
        block.replace("sneakers", sale.name).replace("9146", str(port))
        for block in read_code_blocks("A captcha at entry"))
    node = env.start_nginx(http=http, location=location, server=server)
    sale = sale.route_via(node)

    def enter_sale(buyer, token):
        request = sale.make_order_request(buyer, quantity=1)
        return node.http.send(
            replace(request, headers={**request.headers, "X-Captcha-Token": token}))

    with start_captcha_service(source, port, verifier):
        sale.post_order("ann").expect("403 bad_captcha")
        node.http.send(sale.make_request("POST", "%6frder", "ann")).expect("403 bad_captcha")
        enter_sale("ann", "guess").expect("403 bad_captcha")
        enter_sale("ann", "outage").expect("503 unavailable")
        sale.poll_order("ann").expect("404 no_order")
        enter_sale("ann", "solved&1").expect(201)
        enter_sale("bob", "solved&1").expect("403 bad_captcha")
    enter_sale("bob", "solved-2").expect("503 unavailable")
    order = sale.wait_for_order("ann", state="unpaid")
    sale.cancel_order("ann", order["id"]).expect(202)
    other_sale.route_via(node).buy_item("bob")
    assert verifier.seen_tokens == ["guess", "outage", "solved&1", "solved&1"]
