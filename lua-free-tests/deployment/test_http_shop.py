"""demo/http-shop.mjs, with a real OpenID provider: login, a draw, a payment and a shipment."""
import contextlib
import json
import os
import subprocess
import urllib.error
import urllib.request

import pytest

from harness import Request, make_buyers, make_unique_name, wait_until
from harness.admin import AdminClient
from harness.oidc import OidcProvider
from harness.ports import find_free_port
from stacklib.server import is_listening
from stacklib.settings import HOST, ROOT

SHOP = ROOT / "demo/http-shop.mjs"


@contextlib.contextmanager
def start_shop(env, port, sale_name, variables):
    variables = {**os.environ, **env.variables, **variables}
    try:
        secret = subprocess.check_output(["node", SHOP, "setup", sale_name], env=variables,
                                         text=True, timeout=60).strip()
        with subprocess.Popen(["node", SHOP, "serve"],
                              env=variables | {"EVENT_SECRET": secret}) as shop:
            try:
                wait_until(lambda: is_listening(port), 60)
                yield
            finally:
                shop.kill()
    finally:
        env.run_sql("DELETE FROM webhook_endpoints")


def log_in(shop_url, buyer):
    """Follows the login's redirects as a browser does, and returns the buyer's headers."""
    cookies = urllib.request.HTTPCookieProcessor()
    OidcProvider.build_opener(cookies).open(f"{shop_url}/login?login_hint={buyer}",
                                            timeout=30).close()
    [token] = [cookie.value for cookie in cookies.cookiejar if cookie.name == "seckill_buyer"]
    return {"Cookie": f"seckill_buyer={token}"}


def test_the_shop_has_under_150_lines():
    assert len(SHOP.read_text().splitlines()) < 150


def test_the_shop_logs_in_draws_takes_a_payment_and_ships(env):
    port, name, shipments = find_free_port(), make_unique_name("draw"), env.directory / "shipments"
    shop_url, browser = f"http://{HOST}:{port}", OidcProvider.build_opener()
    shipments.mkdir()
    with contextlib.ExitStack() as opened:
        provider = opened.enter_context(OidcProvider(f"{shop_url}/callback"))
        nginx = env.start_nginx(buyer=f"jwt jwks={provider.metadata['jwks_uri']} audience=shop "
                                      f"issuer={provider.issuer} cookie=seckill_buyer")
        opened.enter_context(start_shop(env, port, name, {
            "SHOP_URL": shop_url, "SHIPMENTS_DIRECTORY": str(shipments),
            "PAYMENTS_URL": f"http://{HOST}:{nginx.ports[0]}/seckill/payments",
            "OIDC_ISSUER": provider.issuer, "OIDC_CLIENT_ID": provider.client_id,
            "OIDC_CLIENT_SECRET": provider.client_secret}))
        sale = env.register_sale(name).route_via(nginx)
        sale.wait_for_status()
        logins = {buyer: log_in(shop_url, buyer) for buyer in make_buyers(3)}

        def send_as(buyer, method):
            return nginx.http.send(Request(method, f"{sale.path}/order", logins[buyer]))

        def get_drawn_orders():
            orders = {buyer: send_as(buyer, "GET").expect(200) for buyer in logins}
            return [(buyer, order) for buyer, order in orders.items() if order["state"] == "unpaid"]

        wait_until(lambda: send_as("buyer-0", "GET").status != 503)  # Until nginx has the keys.
        for buyer in logins:
            send_as(buyer, "POST").expect(201)
        AdminClient(env).send("PATCH", f"sales/{name}", {"draw_at": "now"}).expect(200)
        wait_until(lambda: len(get_drawn_orders()) == 2, 60, 0.2)
        winner, order = get_drawn_orders()[0]

        unsigned_event = json.dumps({"type": "order.paid", "data": {"order": order}}).encode()
        with pytest.raises(urllib.error.HTTPError, match="401"):
            browser.open(f"{shop_url}/events", unsigned_event, timeout=30)
        browser.open(order["pay_url"], b"", timeout=30).close()
        shipment = shipments / f"{order['id']}.json"
        wait_until(lambda: shipment.exists() and shipment.read_text())
        assert json.loads(shipment.read_text()) == {"buyer": winner, "item": "default",
                                                    "quantity": 1}
        assert list(shipments.iterdir()) == [shipment]
