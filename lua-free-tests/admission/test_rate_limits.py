"""Token buckets. A rate of 1r/m makes a test exact: only the burst counts."""
import math
import time
from dataclasses import replace

import pytest

from harness import Request, count_outcomes, make_buyers, send_concurrently, wait_until
from harness.client import send_pipelined
from harness.signing import make_bearer_header

LIMITED = "429 rate_limited"


def format_zone(name, key="$binary_remote_addr", rate="1r/m", extra=""):
    return f"seckill_limit_zone {key} zone={name}:1m rate={rate} {extra};"


def make_status_request(sale, **headers):
    return Request("GET", sale.path, headers)


def make_poll_requests(sale, names):
    return [sale.make_request("GET", "order", name) for name in names]


@pytest.mark.quick
def test_a_bucket_is_shared_by_all_workers_and_exact(env):
    sale = env.create_sale(stock=1000)
    node = env.start_nginx(workers=4, http=format_zone("all"),
                           location="seckill_limit zone=all burst=100"
                           " routes=order; add_header X-Worker $pid always;")
    responses = sale.route_via(node).post_orders(make_buyers(600))

    assert count_outcomes(responses) == {"202": 100, LIMITED: 500}
    assert len({response.headers["x-worker"] for response in responses}) == 4
    assert sale.get_units_left() == [900]


def test_a_429_has_a_jittered_retry_after(env):
    sale = env.create_sale()
    node = env.start_nginx(http=format_zone("slow", "$http_user", "2r/m"),
                           location="seckill_limit zone=slow burst=1;")
    node.http.send(make_status_request(sale, User="alice")).expect(200)
    refusals = node.http.send_concurrently([make_status_request(sale, User="alice")] * 50)

    assert count_outcomes(refusals) == {LIMITED: 50}
    waits_s = {int(refusal.headers["retry-after"]) for refusal in refusals}
    assert 25 <= min(waits_s) < max(waits_s) <= 60
    assert refusals[0].headers["cache-control"] == "private, no-store"


def test_tokens_refill_at_the_rate_and_rejections_consume_none(env):
    sale = env.create_sale()
    node = env.start_nginx(http=format_zone("user", "$http_user", "50r/s"),
                           location="seckill_limit zone=user burst=20;")
    passed, seconds = run_load([node], make_status_request(sale, User="alice"), 1)
    assert 20 + 25 <= passed <= 20 + 50 * seconds + 1


def test_each_address_has_its_own_bucket(env):
    sale = env.create_sale()
    node = env.start_nginx(http=format_zone("address"),
                           location="seckill_limit zone=address burst=3;")
    for source in ("127.0.0.2", "127.0.0.3"):
        assert count_outcomes(replace(node.http, source=source).send_concurrently(
            [make_status_request(sale)] * 5)) == {"200": 3, LIMITED: 2}


def test_a_buyers_bucket_follows_the_verified_buyer(env):
    sale = env.create_sale()
    node = env.start_nginx(http=format_zone("buyer", "$seckill_buyer"),
                           location="seckill_limit zone=buyer burst=3 routes=poll;")
    forged = Request("GET", f"{sale.path}/order",
                     {"Authorization": f"Bearer {env.sign_jwt('alice')}A"})
    assert count_outcomes(node.http.send_concurrently([forged] * 10)) == {"401 unauthorized": 10}

    fresh_logins = [
        Request("GET", f"{sale.path}/order", make_bearer_header(env.sign_jwt("alice", jti=number)))
        for number in range(5)]
    assert count_outcomes(
        node.http.send_concurrently(fresh_logins)) == {"404 no_order": 3, LIMITED: 2}
    sale.route_via(node).poll_order("bob").expect("404 no_order")


def test_an_unauthenticated_request_consumes_only_limits_before_the_buyer_limit(env):
    sale = env.create_sale()
    node = env.start_nginx(
        http=format_zone("address") + format_zone("buyer", "$seckill_buyer")
        + format_zone("total", "everyone"),
        location="""seckill_limit zone=address burst=8; seckill_limit zone=buyer burst=1;
                    seckill_limit zone=total burst=1;""")
    anonymous = Request("POST", f"{sale.path}/order")
    cross_site = Request("POST", f"{sale.path}/order", {
        "Cookie": f"seckill_buyer={env.sign_jwt('alice')}", "Sec-Fetch-Site": "cross-site"})

    flooder = replace(node.http, source="127.0.0.2")
    assert count_outcomes(flooder.send_concurrently([anonymous, cross_site] * 5)) == {
        "401 unauthorized": 8, LIMITED: 2}
    sale.route_via(node).post_order("alice").expect(202)


def test_polling_does_not_consume_the_purchase_limit(env):
    sale = env.create_sale()
    proxied = sale.route_via(env.start_nginx(
        http=format_zone("buying", "$seckill_buyer") + format_zone("polling", "$seckill_buyer"),
        location="""seckill_limit zone=buying burst=2 routes=token,order;
                    seckill_limit zone=polling burst=5 routes=poll;"""))

    assert count_outcomes(proxied.http.send_concurrently(
        make_poll_requests(sale, ["alice"] * 20))) == {"404 no_order": 5, LIMITED: 15}
    proxied.request_token("alice").expect(200)
    proxied.post_order("alice").expect(202)
    proxied.post_order("alice").expect(LIMITED)
    assert count_outcomes(
        proxied.http.send_concurrently([make_status_request(sale)] * 20)) == {"200": 20}


@pytest.mark.parametrize("order", [("endpoint", "buyer"), ("buyer", "endpoint")], ids="-".join)
def test_a_request_rejected_by_one_limit_consumes_nothing_from_the_other(env, order):
    sale, bursts = env.create_sale(), {"endpoint": 10, "buyer": 2}
    node = env.start_nginx(
        http=format_zone("endpoint", "everyone") + format_zone("buyer", "$seckill_buyer"),
        location="".join(f"seckill_limit zone={name} burst={bursts[name]} routes=poll;"
                         for name in order))

    assert count_outcomes(
        node.http.send_concurrently(make_poll_requests(sale, ["flooder"] * 100),
                                    connections=1)) == {"404 no_order": 2, LIMITED: 98}
    assert count_outcomes(node.http.send_concurrently(
        make_poll_requests(sale, make_buyers(20)))) == {"404 no_order": 8, LIMITED: 12}


def test_a_dry_run_reports_rejections_and_does_not_mask_an_enforced_limit(env):
    sale = env.create_sale()
    node = env.start_nginx(http=format_zone("trial") + format_zone("real"), location="""
        seckill_limit zone=trial burst=2 routes=poll dry_run;
        seckill_limit zone=real burst=5 routes=poll;
        add_header X-Limit $seckill_limit_status always;""")

    responses = node.http.send_concurrently(make_poll_requests(sale, make_buyers(7)), connections=1)
    assert [(response.status, response.headers["x-limit"]) for response in responses] == (
        [(404, "passed")] * 2 + [(404, "rejected_dry_run")] * 3 + [(429, "rejected")] * 2)
    assert "trial" in env.read_log(node)


def test_limits_are_inherited_until_a_location_turns_them_off(env):
    sale = env.create_sale()
    node = env.start_nginx(
        http=format_zone("user", "$http_user") + "seckill_limit zone=user burst=2;",
        server="location /free/ { seckill; seckill_buyer jwt key=@buyer@; seckill_limit off; }")
    free = Request("GET", f"/free/sales/{sale.name}", {"User": "alice"})

    assert count_outcomes(node.http.send_concurrently(
        [make_status_request(sale, User="alice")] * 5)) == {"200": 2, LIMITED: 3}
    assert count_outcomes(node.http.send_concurrently([free] * 5)) == {"200": 5}


def test_an_empty_key_is_limited(env):
    sale = env.create_sale()
    node = env.start_nginx(http=format_zone("user", "$http_user"),
                           location="seckill_limit zone=user burst=3 routes=poll;")
    assert count_outcomes(node.http.send_concurrently(
        make_poll_requests(sale, make_buyers(10)))) == {"404 no_order": 3, LIMITED: 7}


def test_long_keys_that_differ_only_at_the_end_are_different(env):
    sale = env.create_sale()
    node = env.start_nginx(http=format_zone("user", "$http_user"),
                           location="seckill_limit zone=user burst=1;")
    requests = [make_status_request(sale, User="x" * 4000 + end) for end in "aabb"]
    assert [node.http.send(request).status for request in requests] == [200, 429, 200, 429]


def test_a_reload_keeps_the_buckets_and_applies_a_new_rate(env):
    sale = env.create_sale()
    node = env.start_nginx(http=format_zone("user", "$http_user"),
                           location="seckill_limit zone=user burst=5;")
    request = make_status_request(sale, User="alice")
    assert count_outcomes(node.http.send_concurrently([request] * 3)) == {"200": 3}

    node.reload()
    assert count_outcomes(node.http.send_concurrently([request] * 5)) == {"200": 2, LIMITED: 3}

    node.reload(http=format_zone("user", "$http_user", "100r/s"))
    wait_until(lambda: node.http.send(request).status == 200, timeout_s=5)


def test_a_million_keys_neither_fail_requests_nor_evict_an_active_bucket(env):
    node = env.start_nginx(http=format_zone("user", "$arg_user"),
                           location="seckill_limit zone=user burst=2;", server="tcp_nodelay off;")

    def encode_request(user):
        return b"GET /seckill/sales/none?user=%s HTTP/1.1\r\nHost: a\r\n\r\n" % user

    assert send_pipelined(node.http, [encode_request(b"flooder") * 3]) == {404: 2, 429: 1}
    # Far more keys than a megabyte holds, with the flooder once in every hundred.
    batches = (b"".join(encode_request(b"%d" % key) for key in range(first, first + 100))
               + encode_request(b"flooder") for first in range(0, 1_000_000, 100))
    started = time.monotonic()
    statuses = send_pipelined(node.http, batches)

    refilled = math.ceil((time.monotonic() - started + 1) / 60)
    assert statuses.keys() == {404, 429} and sum(statuses.values()) == 1_010_000
    assert 10_000 - refilled <= statuses[429] <= 10_000


def test_x_forwarded_for_counts_only_from_the_trusted_proxy(env):
    sale = env.create_sale(stock=200)
    node = env.start_nginx(http=format_zone("address"),
                           location="seckill_limit zone=address burst=5 routes=order;",
                           server="set_real_ip_from 127.0.0.2; real_ip_header X-Forwarded-For;")
    proxy, untrusted = (replace(node.http, source=source) for source in ("127.0.0.2", "127.0.0.3"))

    def make_request(buyer, forwarded_for):
        request = sale.make_order_request(buyer)
        request.headers["X-Forwarded-For"] = forwarded_for
        return request

    # A proxy appends the address that it saw to whatever the client claimed.
    flooding = proxy.send_concurrently(make_request("flooder", f"192.0.2.{n}, 198.51.100.200")
                                       for n in range(200))
    assert count_outcomes(flooding)[LIMITED] == 195
    direct = untrusted.send_concurrently(make_request("untrusted", f"198.51.100.{n}")
                                         for n in range(200))
    assert count_outcomes(direct)[LIMITED] == 195

    others = proxy.send_concurrently(make_request(f"buyer-{n}", f"198.51.100.{n}")
                                     for n in range(99))
    assert count_outcomes(others) == {"202": 99}


def start_cluster_node(env, sale, rate, burst, **parts):
    # Redis keeps a bucket by its zone's name, so each test has a name of its own.
    name = sale.name
    return env.start_nginx(http=format_zone(name, "$http_user", rate, extra="cluster=2"),
                           location=f"seckill_limit zone={name} burst={burst};", **parts)


def run_load(nodes, request, seconds):
    """Sends a steady load. Returns the count admitted and the duration, including stalls."""
    passed, loaded_s, started = 0, 0, time.monotonic()
    while loaded_s < seconds:
        batch_started = time.monotonic()
        responses = send_concurrently([node.http for node in nodes], [request] * 200, connections=8)
        passed += sum(response.status != 429 for response in responses)
        loaded_s += min(time.monotonic() - batch_started, 0.2)
    return passed, time.monotonic() - started


def test_two_nodes_share_one_cluster_wide_rate(env):
    sale = env.create_sale()
    nodes = [start_cluster_node(env, sale, "200r/s", 40) for _ in range(2)]
    passed, seconds = run_load(nodes, make_status_request(sale, User="alice"), 3)
    # Each node may be one lease ahead of Redis, and a lease is never more than its share.
    assert 200 * 3 * 0.7 <= passed <= 200 * seconds + 2 * 40


def test_one_busy_node_can_use_the_whole_cluster_wide_rate_in_few_round_trips(env):
    sale = env.create_sale()
    redis = env.start_proxy("redis")
    busy = start_cluster_node(env, sale, "1000r/s", 500, redis=redis.url)
    redis.recording = True
    passed, seconds = run_load([busy], make_status_request(sale, User="alice"), 3)

    assert 1000 * 3 * 0.7 <= passed <= 1000 * seconds + 2 * 500
    assert 0 < sum(connection.sent.count(b"seckill:limit:")
                   for connection in redis.connections) < passed / 4


def test_a_node_enforces_its_share_while_redis_is_down(env):
    sale = env.create_sale()
    redis = env.start_proxy("redis")
    node = start_cluster_node(env, sale, "200r/s", 40, redis=redis.url)
    redis.inject_fault("cut")
    wait_until(lambda: node.http.get_metrics()['seckill_link_up{link="redis"}'] == 0)

    passed, seconds = run_load([node], make_status_request(sale, User="alice"), 2)
    assert 100 * 2 * 0.7 <= passed <= 100 * seconds + 40
