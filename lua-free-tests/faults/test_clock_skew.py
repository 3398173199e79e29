"""Clock skew of a few seconds between machines, simulated with libfaketime."""
import glob
import time
from email.utils import parsedate_to_datetime

from harness import (count_outcomes, format_time_from_now, make_buyers, make_unique_name,
                     parse_time, send_concurrently, wait_until)
from harness.nginx import InlineNginx
from stacklib.product import find_asan_runtime

SKEW_S = 5
# Otherwise ASan's allocator reads the clock while libfaketime is starting, and they deadlock.
ASAN_OPTIONS = "allocator_release_to_os_interval_ms=-1"


def make_skew_variables(settings, seconds):
    library, = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")
    preloaded = filter(None, [find_asan_runtime(settings.module), library])
    return {"LD_PRELOAD": " ".join(preloaded), "FAKETIME": f"{seconds:+}",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1", "ASAN_OPTIONS": ASAN_OPTIONS}


class SkewedNginx(InlineNginx):
    def __init__(self, settings, seconds):
        self.skew = make_skew_variables(settings, seconds)
        super().__init__(settings, make_unique_name("nginx"),
                         main="".join(f"env {name};" for name in self.skew))

    def build_environment(self):
        variables = super().build_environment()
        return {**variables, **self.skew,
                "ASAN_OPTIONS": f"{variables.get('ASAN_OPTIONS', '')}:{ASAN_OPTIONS}"}


def test_skewed_nodes_and_a_skewed_worker_agree_on_every_deadline(env):
    nodes = [env.add_server(SkewedNginx(env.settings, seconds)) for seconds in (SKEW_S, -SKEW_S)]
    for node, seconds in zip(nodes, (SKEW_S, -SKEW_S)):
        node.wait_until_selling()
        node_time = parsedate_to_datetime(node.http.get("/hello").headers["date"]).timestamp()
        assert abs(node_time - time.time() - seconds) < 3
    env.kill_service("worker")
    env.start_worker(**make_skew_variables(env.settings, SKEW_S))

    upcoming = env.create_sale(starts=format_time_from_now(SKEW_S - 1))
    upcoming.route_via(nodes[0]).post_order("early").expect("409 not_started")

    sale = env.create_sale(stock=10, gate=5, token_ttl="4s", pay_within="3s", grace="0")
    ahead, behind = map(sale.route_via, nodes)
    token = behind.request_token("alice").expect(200)["token"]
    order = ahead.post_order("alice", token=token).expect(202)
    behind.http.send(env.make_notification(order)).expect(202)
    ahead.wait_for_order("alice", state="paid")

    tokens = {buyer: ahead.request_token(buyer).expect(200)["token"] for buyer in make_buyers(20)}
    responses = send_concurrently([ahead.http, behind.http], (
        sale.make_order_request(buyer, token=token) for buyer, token in tokens.items()))
    assert count_outcomes(responses) == {"202": 9, "409 all_held": 11}

    winner = next(buyer for buyer, response in zip(tokens, responses) if response.status == 202)
    pay_by = parse_time(behind.wait_for_order(winner, state="expired")["pay_by"])
    assert time.time() >= pay_by, "the order expired before the time that its buyer was shown"
    behind.wait_for_status(left=9)
    loser = next(buyer for buyer, response in zip(tokens, responses) if response.status != 202)
    wait_until(lambda: time.time() * 1000 > int(tokens[loser].split(".")[0]) + 500)
    behind.post_order(loser, token=tokens[loser]).expect("403 token_expired")
