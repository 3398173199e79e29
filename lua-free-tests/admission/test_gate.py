"""The gate: slots, tokens, and refusals that need no I/O."""
import re
import secrets
import time
from collections import Counter

import pytest

from harness import (count_outcomes, format_time_from_now, make_buyers, parse_time,
                     send_concurrently, wait_until)
from harness.client import send_pipelined
from harness.timing import assert_within_three_attempts

GATE_FULL = "409 gate_full"
PROPAGATION_S = 0.25


def get_token(sale, buyer):
    return sale.request_token(buyer).expect(200)["token"]


@pytest.mark.quick
def test_the_gate_defaults_to_five_slots_per_unit_across_nodes(env):
    sale = env.create_sale(stock=7, gate=None)
    nodes = [env.http, env.start_nginx(workers=4).http]
    responses = send_concurrently(
        nodes, (sale.make_request("POST", "token", name) for name in make_buyers(500)))

    assert count_outcomes(responses) == {"200": 35, GATE_FULL: 465}
    assert all(int(response.headers["retry-after"]) >= 1
               for response in responses if response.status == 409)
    assert sale.get_units_left() == [7]


def test_repeated_token_requests_of_one_buyer_use_one_slot(env):
    sale = env.create_sale(stock=1, gate=3)
    nodes = [env.http, env.start_nginx().http]
    assert count_outcomes(send_concurrently(
        nodes, [sale.make_request("POST", "token", "alice")] * 100)) == {"200": 100}
    assert count_outcomes(sale.request_tokens(make_buyers(20))) == {"200": 2, GATE_FULL: 18}


def test_no_token_exists_before_the_sale_opens(env):
    sale = env.create_sale(stock=1, gate=2, starts=format_time_from_now(3))
    assert count_outcomes(sale.request_tokens(make_buyers(20, "early"))) == {"409 not_started": 20}

    sale.wait_for_status(state="open")
    assert count_outcomes(sale.request_tokens(make_buyers(20))) == {"200": 2, GATE_FULL: 18}


@pytest.mark.quick
def test_a_token_is_valid_only_for_its_buyer_and_sale(env):
    sale, other = env.create_sale(gate=5), env.create_sale(gate=5)
    token = get_token(sale, "alice")
    get_token(sale, "bob")
    get_token(other, "alice")

    sale.post_order("bob", token=token).expect("403 bad_token")
    other.post_order("alice", token=token).expect("403 bad_token")
    sale.post_order("alice").expect("403 bad_token")
    altered = [token[:index] + ("A" if token[index] != "A" else "B") + token[index + 1:]
               for index in range(len(token) - 1)]
    for bad in [*altered, "", token[:-4], token + "AAAA", "é" * 500, env.sign_jwt("alice")]:
        sale.post_order("alice", token=bad).expect("403 bad_token")
    assert sale.get_units_left() == other.get_units_left() == [10]
    sale.post_order("alice", token=token).expect(202)


def test_any_node_with_the_key_accepts_a_token_and_keys_rotate(env):
    sale = env.create_sale(gate=5)
    new_key = env.write_file("gate.key", secrets.token_hex(16))
    rotating = sale.route_via(env.start_nginx(gate_key=f"{new_key} @gate@"))
    rotated = sale.route_via(env.start_nginx(gate_key=new_key))

    rotated.post_order("alice", token=get_token(sale, "alice")).expect("403 bad_token")
    rotating.post_order("alice", token=get_token(sale, "alice")).expect(202)
    rotated.post_order("bob", token=get_token(rotating, "bob")).expect(202)


def test_an_expired_token_buys_nothing_but_still_returns_the_existing_order(env):
    sale = env.create_sale(gate=5, token_ttl="1s")
    late = sale.request_token("late").expect(200)
    token = get_token(sale, "alice")
    order = sale.post_order("alice", token=token).expect(202)
    assert 0 < parse_time(late["expires_at"]) - parse_time(order["now"]) <= 1

    wait_until(lambda: parse_time(sale.get_status()["now"]) > parse_time(order["now"]) + 1.05)
    sale.post_order("late", token=late["token"]).expect("403 token_expired")
    assert sale.post_order("alice", token=token).expect(200)["id"] == order["id"]
    assert sale.get_units_left() == [9]
    sale.buy_item("late")


def test_unused_tokens_cannot_keep_a_sale_from_selling_out(env):
    sale = env.create_sale(stock=3, gate=1, token_ttl="1500ms")
    second = sale.route_via(env.start_nginx())
    unused_grants = [sale.request_token(name).expect(200) for name in make_buyers(3, "idler")]
    second.request_token("alice").expect(GATE_FULL)

    for name in ("alice", "bob", "carol"):
        granted = wait_until(lambda: (response := second.request_token(name)).outcome != GATE_FULL
                             and response)
        assert time.time() >= parse_time(unused_grants[0]["expires_at"]) - 0.05
        second.post_order(name, token=granted.expect(200)["token"]).expect(202)
    sale.wait_for_status(left=0)


def test_a_repeated_token_request_does_not_extend_the_slot(env):
    sale = env.create_sale(gate=5)
    first = sale.request_token("alice").expect(200)
    requested_at = sale.get_status()["now"]
    wait_until(lambda: parse_time(sale.get_status()["now"]) > parse_time(requested_at) + 0.2)
    assert sale.request_token("alice").expect(200)["expires_at"] == first["expires_at"]


def test_stock_changes_propagate_to_every_node_within_250_ms(env):
    node = env.start_nginx()

    def propagates_in_time():
        sale = env.create_sale(stock=1, gate=50)
        second, order = sale.route_via(node), sale.buy_item("alice")
        time.sleep(PROPAGATION_S)
        outcomes_when_empty = count_outcomes(second.request_tokens(make_buyers(20)))

        sale.cancel_order("alice", order["id"]).expect(202)
        wait_until(lambda: sale.get_units_left() == [1])
        time.sleep(PROPAGATION_S)
        assert count_outcomes(second.request_tokens(make_buyers(20))) == {"200": 20}
        return outcomes_when_empty == {"409 all_held": 20}

    assert_within_three_attempts(propagates_in_time)


def test_a_sale_without_a_gate_gives_everyone_a_token_that_works(env):
    sale = env.create_sale(stock=1)
    granted = sale.request_tokens(make_buyers(50))
    assert count_outcomes(granted) == {"200": 50}
    sale.post_order("buyer-7", token=granted[7].json["token"]).expect(202)


def count_redis_commands(proxy):
    """Commands sent since the last call, by name, except authentication and health checks."""
    commands = Counter()
    for connection in proxy.connections:
        sent, connection.sent = connection.sent, bytearray()
        commands.update(re.findall(rb"\*\d+\r\n\$\d+\r\n([A-Z_]+)\r\n", sent))
    # Any nginx worker may run the cache refresh, so a connection may open at any time.
    del commands[b"AUTH"], commands[b"INFO"]
    return commands


def test_a_million_refusals_at_a_full_gate_cost_redis_only_the_periodic_refresh(env):
    sale = env.create_sale(stock=1, gate=1, token_ttl="30m")
    redis = env.start_proxy("redis")
    node = env.start_nginx(redis=redis.url, server="tcp_nodelay off;")
    get_token(sale, "alice")
    wait_until(lambda: count_outcomes(sale.route_via(node).request_tokens(make_buyers(20)))
               == {GATE_FULL: 20})
    batches = [b"".join(sale.make_request("POST", "token", name).encode("a")
                        for name in make_buyers(100, f"batch-{batch}")) for batch in range(100)]

    redis.recording = True
    idle = Counter()
    wait_until(lambda: idle.update(count_redis_commands(redis)) or idle[b"TIME"] >= 10,
               interval_s=0.3)
    started = time.monotonic()
    count_redis_commands(redis)
    statuses = send_pipelined(node.http, batches * 100)
    under_load = count_redis_commands(redis)
    seconds = time.monotonic() - started

    assert statuses == {409: 1_000_000}
    assert under_load.keys() <= idle.keys()
    # Every refresh sends TIME once, and there are ten a second.
    assert 0 < under_load[b"TIME"] <= 10 * seconds + 3
    per_refresh = idle.total() / (idle[b"TIME"] - 1)
    assert under_load.total() <= (under_load[b"TIME"] + 1) * per_refresh
