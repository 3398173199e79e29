"""`seckill_window`: a limit on purchases in flight, a bounded queue, and 503 beyond that."""
import select
import signal

import pytest

from harness import count_outcomes, make_buyers, send_concurrently, wait_until
from harness.timing import assert_within_three_attempts
from stacklib.server import send_signal


class StalledNginx:
    """An nginx whose purchases stay in flight until the broker's confirms are released."""

    def __init__(self, env, window, workers, stock=100):
        self.broker = env.start_proxy("amqp")
        self.node = env.start_nginx(http=f"seckill_window {window};", amqp=self.broker.url,
                                    workers=workers)
        self.sale = env.create_sale(stock=stock).route_via(self.node)
        self.broker.inject_fault("hold_replies")

    def send_orders(self, names):
        return [self.node.http.connect().send(self.sale.make_order_request(name)) for name in names]

    def wait_for_window(self, in_flight, waiting):
        self.node.http.wait_for_window(in_flight, waiting, timeout_s=2.5)


def receive_responses(connections):
    responses = [connection.receive() for connection in connections]
    for connection in connections:
        connection.close()
    return responses


def list_readable(connections):
    return select.select([connection.socket for connection in connections], [], [], 0)[0]


@pytest.mark.quick
def test_the_window_and_its_queue_are_shared_by_all_workers(env):
    stalled = StalledNginx(env, "5 queue=10 timeout=10s", workers=4)
    admitted = stalled.send_orders(make_buyers(15))
    stalled.wait_for_window(in_flight=5, waiting=10)

    refusals = stalled.sale.post_orders(make_buyers(30, "late"))
    assert count_outcomes(refusals) == {"503 busy": 30}
    assert all(int(refusal.headers["retry-after"]) >= 1 for refusal in refusals)
    wait_until(lambda: stalled.sale.get_units_left() == [95])
    assert not list_readable(admitted)
    stalled.sale.get_status()

    stalled.broker.clear_faults()
    assert count_outcomes(receive_responses(admitted)) == {"202": 15}
    stalled.wait_for_window(in_flight=0, waiting=0)
    assert stalled.sale.get_units_left() == [85]


def test_the_queue_times_out_without_reserving_stock(env):
    stalled = StalledNginx(env, "1 timeout=200ms", workers=2)
    first = stalled.send_orders(["first"])
    stalled.wait_for_window(in_flight=1, waiting=0)

    assert count_outcomes(stalled.sale.post_orders(make_buyers(10))) == {"503 busy": 10}
    stalled.broker.clear_faults()
    assert count_outcomes(receive_responses(first)) == {"202": 1}
    assert stalled.sale.get_units_left() == [99]
    stalled.sale.post_order("buyer-0").expect(202)


@pytest.mark.parametrize("workers", [1, 4])
def test_the_queue_is_first_in_first_out(env, workers):
    # By design, the queue of an nginx worker that is descheduled for 250 ms is skipped.
    def is_served_in_order():
        stalled = StalledNginx(env, "1 timeout=10s", workers, stock=6)
        queued = []
        for waiting, name in enumerate(make_buyers(12)):
            queued += stalled.send_orders([name])
            stalled.wait_for_window(in_flight=1, waiting=waiting)

        stalled.broker.clear_faults()
        return [response.status for response in receive_responses(queued)] == [202] * 6 + [409] * 6

    assert_within_three_attempts(is_served_in_order)


def test_disconnected_clients_do_not_block_the_queue(env):
    stalled = StalledNginx(env, "1 queue=5 timeout=10s", workers=2)
    connections = stalled.send_orders(make_buyers(6))
    stalled.wait_for_window(in_flight=1, waiting=5)
    for connection in connections:
        connection.close(reset=True)

    stalled.broker.clear_faults()
    stalled.wait_for_window(in_flight=0, waiting=0)
    assert count_outcomes(stalled.sale.post_orders(make_buyers(6, "next"))) == {"202": 6}


def test_slots_held_by_a_killed_nginx_worker_are_released(env):
    env.allow_log_pattern(r"exited on signal 9|was locked by")
    stalled = StalledNginx(env, "2 queue=0", workers=1)
    connections = stalled.send_orders(make_buyers(2))
    stalled.wait_for_window(in_flight=2, waiting=0)

    send_signal(stalled.node.get_worker_pids(), signal.SIGKILL)
    stalled.broker.clear_faults()
    for connection in connections:
        connection.close()
    stalled.wait_for_window(in_flight=0, waiting=0)
    wait_until(lambda: stalled.sale.post_order("alice").status == 202)


@pytest.mark.parametrize("window", ["seckill_window 20 timeout=20s;", ""], ids=["20", "default"])
def test_a_flood_sells_out_through_a_small_window_and_through_the_default(env, window):
    nodes = [env.start_nginx(http=window).http for _ in range(2)]
    sale = env.create_sale(stock=2000)
    responses = send_concurrently(nodes, map(sale.make_order_request, make_buyers(3000)),
                                  connections=1000)

    assert count_outcomes(responses) == {"202": 2000, "409 all_held": 1000}
    assert nodes[0].get_metrics()["seckill_window_size"] == (20 if window else 8192)
