"""Long polling: `?while=STATE&wait=SECONDS`."""
import contextlib
import select
import time

import pytest

from harness import count_outcomes, make_buyers
from harness.queue import drain_queue


def start_long_poll(sale, buyer, query="while=unpaid&wait=25"):
    return sale.http.connect().send(sale.make_request("GET", f"order?{query}", buyer))


def stays_pending(connection, seconds):
    return not select.select([connection.socket], [], [], seconds)[0]


def test_a_wait_ends_within_250_ms_of_the_change(env):
    sale = env.create_sale()
    delays = []
    for buyer in make_buyers(5):
        order = sale.buy_item(buyer)
        with start_long_poll(sale, buyer) as waiting:
            assert stays_pending(waiting, 0.13)
            env.pay_order(order).expect(202)
            paid_at = time.monotonic()
            assert waiting.receive().expect(200)["state"] == "paid"
            delays.append(time.monotonic() - paid_at)
    assert sorted(delays)[2] < 0.25, delays


def test_a_wait_ignores_other_buyers_changes_and_times_out(env):
    sale = env.create_sale()
    sale.buy_item("waiting")
    started = time.monotonic()
    with start_long_poll(sale, "waiting", "while=unpaid&wait=1") as waiting:
        sale.buy_item("other")
        assert waiting.receive().expect(200)["state"] == "unpaid"
    assert 0.95 < time.monotonic() - started < 5


@pytest.mark.quick
def test_a_wait_for_a_pending_order_ends_when_it_is_stored(env):
    sale = env.create_sale()
    with env.freeze_temporarily("worker"):
        sale.post_order("buyer").expect(202)
        waiting = start_long_poll(sale, "buyer", "while=pending")
        assert stays_pending(waiting, 0.3)
    with waiting:
        assert waiting.receive().expect(200)["state"] == "unpaid"


def test_there_is_no_wait_in_another_state_or_without_an_order(env):
    sale = env.create_sale()
    sale.buy_item("buyer")
    started = time.monotonic()
    assert sale.poll_order("buyer", "?while=pending&wait=20").expect(200)["state"] == "unpaid"
    sale.poll_order("nobody", "?while=pending&wait=20").expect("404 no_order")
    assert time.monotonic() - started < 10


@pytest.mark.parametrize("query", ["while=soon", "while=unpaid&wait=-1", "while=unpaid&wait=x"])
def test_a_bad_query_is_refused(env, query):
    env.create_sale().poll_order("buyer", f"?{query}").expect("400 bad_request")


def test_ten_thousand_waiters_cost_redis_a_few_batched_reads(env):
    def get_redis_load():
        """The counts of hash reads and of connections."""
        stats = env.redis.info("commandstats")
        return (sum(stats.get(f"cmdstat_{name}", {}).get("calls", 0) for name in ("hget", "hmget")),
                env.redis.info("clients")["connected_clients"])

    names = make_buyers(10_000)
    sale = env.create_sale(stock=len(names))
    orders = [response.expect(202) for response in sale.post_orders(names)]
    drain_queue(sale)
    _, idle_clients = get_redis_load()
    with contextlib.ExitStack() as opened:
        waiters = [opened.enter_context(start_long_poll(sale, name, "while=unpaid&wait=60"))
                   for name in names]
        # These queue behind the long polls in every nginx worker's accept and Redis job queues.
        assert count_outcomes(sale.poll_orders([names[-1]] * 64)) == {"200": 64}
        reads_before, _ = get_redis_load()
        env.pay_order(orders[0]).expect(202)
        assert waiters[0].receive().expect(200)["state"] == "paid"
        reads, clients = get_redis_load()
        assert reads - reads_before < 200 and clients < idle_clients + 10

        env.run_sql("UPDATE expiries SET due_at = now(), sweep_at = now() WHERE sale = %s",
                    sale.number)
        responses = [waiting.receive() for waiting in waiters[1:]]
    assert count_outcomes(responses) == {"200": len(names) - 1}
    assert {response.json["state"] for response in responses} == {"expired"}
    assert get_redis_load()[0] - reads < 2000
