"""nginx reloads and stops with purchases in flight."""
import signal

import pytest

from harness import make_buyers, wait_until
from harness.load_generator import LoadGenerator

RELOADS = 8


def test_repeated_reloads_fail_no_purchase(env):
    broker = env.start_proxy("amqp")
    node = env.start_nginx(amqp=broker.url)
    sale = env.create_sale(stock=100_000).route_via(node)
    broker.delay_s = 0.01  # So that every reload finds purchases in flight.

    with LoadGenerator(sale, threads=8, interval_s=0) as load:
        for number in range(RELOADS):
            load.wait_for_status(202, count=4)
            node.reload(wait=number % 2 == 0, http=f"seckill_window {4 + number};")
        load.wait_for_status(202, count=4)

    assert load.outcomes == {"202"}
    load.assert_accepted_orders_stored()
    wait_until(lambda: len(node.get_worker_pids()) == node.workers)
    assert node.http.get_metrics()["seckill_window_in_flight"] == 0


@pytest.mark.parametrize("signal_number", [signal.SIGHUP, signal.SIGQUIT], ids=["reload", "quit"])
def test_old_workers_finish_their_purchases_and_end_long_polls_early(env, signal_number):
    broker = env.start_proxy("amqp")
    node = env.start_nginx(amqp=broker.url, workers=1, http="seckill_window 2 timeout=10s;")
    sale = env.create_sale().route_via(node)
    sale.buy_item("alice")
    old_workers = set(node.get_worker_pids())
    poller = node.http.connect().send(
        sale.make_request("GET", "order?while=unpaid&wait=60", "alice"))
    broker.inject_fault("hold_replies")
    connections = [node.http.connect().send(sale.make_order_request(buyer))
                   for buyer in make_buyers(4)]
    wait_until(lambda: node.http.get_metrics()["seckill_window_waiting"] == 2)

    node.signal(signal_number)
    with poller:
        assert poller.receive().expect(200)["state"] == "unpaid"
    broker.clear_faults()

    for connection in connections:
        with connection:
            connection.receive().expect(202)
    wait_until(lambda: not old_workers & set(node.get_worker_pids()), timeout_s=10)
    node.stop()


@pytest.mark.quick
def test_a_reload_that_is_refused_leaves_the_sale_running(env):
    env.allow_log_pattern(r"\[emerg\].*seckill_window")
    node = env.start_nginx()
    sale = env.create_sale().route_via(node)

    node.reload(wait=False, http="seckill_window 0;")

    wait_until(lambda: "[emerg]" in env.read_log(node))
    sale.buy_item("alice")
