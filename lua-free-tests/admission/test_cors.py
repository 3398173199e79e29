"""The CORS headers and preflights of origin=."""
import pytest

from harness import Request

pytestmark = pytest.mark.quick

SHOP = "https://shop.example"
ORIGINS = f"origin=https://other.example origin={SHOP}"


def make_preflight(sale, origin):
    return Request("OPTIONS", f"{sale.path}/order", {
        "Origin": origin, "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,content-type"})


def test_a_listed_origin_gets_the_headers_on_every_response(env):
    node = env.start_nginx(buyer=f"jwt key=@buyer@ cookie=login {ORIGINS}")
    sale = env.create_sale()
    login = {"Origin": SHOP, "Cookie": f"login={env.sign_jwt('alice')}"}
    preflight, *responses = [
        node.http.send(make_preflight(sale, SHOP)), node.http.get(sale.path, login),
        node.http.post(f"{sale.path}/order", None, login),
        node.http.post(f"{sale.path}/order", None, {"Origin": SHOP})]

    assert [response.status for response in (preflight, *responses)] == [204, 200, 202, 401]
    for response in (preflight, *responses):
        assert response.headers["access-control-allow-origin"] == SHOP
        assert response.headers["access-control-allow-credentials"] == "true"
    assert "DELETE" in preflight.headers["access-control-allow-methods"]
    assert preflight.headers["access-control-allow-headers"] == "authorization,content-type"
    assert responses[0].headers["access-control-expose-headers"] == "Retry-After, Link"

    for response in (node.http.send(make_preflight(sale, f"{SHOP}.org")), node.http.get(sale.path),
                     node.http.get(sale.path, {"Origin": "null"})):
        assert response.status != 204 and response.headers["vary"] == "Origin"
        assert not any(name.startswith("access-control") for name in response.headers)


def test_a_preflight_skips_auth_request_and_its_refusal_is_readable(env):
    node = env.start_nginx(buyer=f"$remote_addr {ORIGINS}", location="auth_request /auth;",
                           server="location = /auth { return 401; }")
    sale = env.create_sale()
    node.http.send(make_preflight(sale, SHOP)).expect(204)
    refusal = node.http.post(f"{sale.path}/order", None, {"Origin": SHOP})
    assert (refusal.status, refusal.headers["access-control-allow-origin"]) == (401, SHOP)


def test_a_configuration_with_its_own_headers_gets_no_duplicate(env):
    node = env.start_nginx(buyer=f"jwt key=@buyer@ {ORIGINS}",
                           location=f"add_header Access-Control-Allow-Origin {SHOP} always;")
    with node.http.connect() as connection:
        connection.send(Request("HEAD", "/seckill/sales", {"Origin": SHOP, "Connection": "close"}))
        assert connection.stream.read().count(b"Access-Control-Allow-Origin") == 1
