"""Which requests share a bucket, and which limits run before the login."""
from dataclasses import replace

import pytest

from harness import Request, count_outcomes, make_buyers

LIMITED = "429 rate_limited"
REAL_IP = "set_real_ip_from 127.0.0.1; real_ip_header X-Forwarded-For;"
AUTH_REQUEST = "auth_request /auth; auth_request_set $user $upstream_http_x_user;"
LOGIN = """
    location = /auth { internal; proxy_pass http://127.0.0.1:@port@/whoami; }
    location = /whoami {
        access_log /dev/stderr;
        if ($http_session = "") { return 401; }
        add_header X-User $http_session;
        return 204;
    }"""


def format_zone(name, key, extra=""):
    return f"seckill_limit_zone {key} zone={name}:1m rate=1r/m {extra};"


def count_admitted(node, addresses):
    responses = node.http.send_concurrently(
        Request("GET", "/seckill/sales/none", {"X-Forwarded-For": address})
        for address in addresses)
    return sum(response.status == 404 for response in responses)


@pytest.mark.parametrize("key", ["$binary_remote_addr", "$host:${remote_addr}:x", "$mapped",
                                 "$http_x_forwarded_for"])
def test_an_ipv6_network_shares_one_bucket(env, key):
    node = env.start_nginx(
        http="map $host $mapped { default $binary_remote_addr; }" + format_zone("address", key),
        location=f"{REAL_IP} seckill_limit zone=address burst=3;")

    assert count_admitted(node, [f"2001:db8:0:1:{n:x}::{n:x}" for n in range(50)]) == 3
    assert count_admitted(node, [f"2001:db8:1:{n:x}::1" for n in range(50)]) == 50
    for prefix in ("", "::ffff:", "64:ff9b::"):
        assert count_admitted(node, [f"{prefix}192.0.2.{n}" for n in range(50)]) == 50


def start_with_login(env, zones, limits):
    return env.start_nginx(buyer="$user", http=zones, location=AUTH_REQUEST + limits, server=LOGIN)


def send_polls(node, sale, sessions):
    return count_outcomes(node.http.send_concurrently(
        (Request("GET", f"{sale.path}/order", {"Session": session}) for session in sessions),
        connections=1))


@pytest.mark.parametrize("key, extra", [("$binary_remote_addr", ""), ("everyone", "cluster=1")])
def test_a_limit_that_needs_no_buyer_protects_the_login(env, key, extra):
    sale = env.create_sale()
    node = start_with_login(env, format_zone(sale.name, key, extra),
                            f"seckill_limit zone={sale.name} burst=2;")
    assert send_polls(node, sale, ["", "alice"] * 50) == {"401": 1, "404 no_order": 1, LIMITED: 98}
    assert env.read_log(node).count("GET /whoami") == 2


def test_a_limit_by_address_runs_first_wherever_it_is_written(env):
    sale = env.create_sale()
    node = start_with_login(
        env, format_zone("buyer", "$seckill_buyer") + format_zone("address", "$binary_remote_addr"),
        "seckill_limit zone=buyer burst=1; seckill_limit zone=address burst=5;")
    assert send_polls(node, sale, ["alice"] * 20) == {"404 no_order": 1, LIMITED: 19}
    assert env.read_log(node).count("GET /whoami") == 5


@pytest.mark.parametrize("key", ["$seckill_buyer", "$user"])
def test_a_limit_after_the_login_has_its_key_and_refunds_a_shared_limit(env, key):
    sale = env.create_sale()
    node = start_with_login(env, format_zone("total", "everyone") + format_zone("buyer", key),
                            "seckill_limit zone=total burst=10; seckill_limit zone=buyer burst=2;")
    assert send_polls(node, sale, ["flooder"] * 30) == {"404 no_order": 2, LIMITED: 28}
    assert send_polls(node, sale, make_buyers(20)) == {"404 no_order": 8, LIMITED: 12}


@pytest.mark.parametrize("key", ["$seckill_buyer", "$user"])
def test_status_needs_no_login_and_guests_do_not_share_a_bucket(env, key):
    sale = env.create_sale()
    node = start_with_login(env, format_zone("buyer", key),
                            "seckill_limit zone=buyer burst=2; deny 127.0.0.9;")
    for source in ("127.0.0.2", "127.0.0.3"):
        guest = replace(node.http, source=source)
        assert [guest.get(path).status
                for path in (sale.path, "/seckill/sales", sale.path)] == [200, 200, 429]
    assert replace(node.http, source="127.0.0.9").get(sale.path).status == 403
    assert "GET /whoami" not in env.read_log(node)
    assert node.http.get("/seckill/buyer").status == 401
