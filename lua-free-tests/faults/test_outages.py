"""Backends that freeze, block, lose confirms or start late. nginx itself never waits for them."""
import os
import re
import signal
import statistics
import time
from pathlib import Path

import pytest

from harness import Request, count_outcomes, make_buyers, wait_until
from harness.epochs import get_binding, wait_until_reopened
from harness.load_generator import LoadGenerator
from stacklib.product import find_asan_runtime

DEADLINE_S = 3
# A blocked event loop would cost a whole timeout of a second or more.
MAX_LATENCY_S = 0.5
MARGIN_S = 1


def measure_call(action):
    started = time.monotonic()
    return action(), time.monotonic() - started


def measure_latency_s(node):
    response, elapsed_s = measure_call(lambda: node.http.get("/hello"))
    response.expect(200)
    return elapsed_s


def measure_latencies_until(node, condition):
    latencies = []
    wait_until(lambda: latencies.append(measure_latency_s(node)) or condition(), 60,
               interval_s=0.01)
    return latencies


def assert_low_latency(latencies):
    assert statistics.median(latencies) < MAX_LATENCY_S / 10 and max(latencies) < MAX_LATENCY_S


def assert_reloads_and_stops(node):
    node.reload()
    node.http.get("/hello").expect(200)
    node.signal(signal.SIGQUIT)
    wait_until(lambda: node.pid is None, timeout_s=10)
    node.kill()


def test_a_lost_confirm_is_a_503_and_one_order_that_keeps_its_unit(env):
    sale = env.create_sale(stock=1)
    broker = env.start_proxy("amqp")
    proxied = sale.route_via(env.start_nginx(amqp=broker.url))
    broker.add_trigger(b"alice", "drop_replies")

    proxied.post_order("alice").expect("503 unavailable")

    sale.post_order("bob").expect("409 all_held")
    order = proxied.retry_order("alice").expect(200)
    assert [row["id"] for row in sale.export_live_orders()] == [order["id"]]


def test_a_confirm_that_nginx_sees_after_the_deadline_is_no_202(env):
    """Another location blocks the event loop, which then finds the confirm before its timers."""
    sale, broker, pipe = env.create_sale(), env.start_proxy("amqp"), env.directory / "pipe"
    os.mkfifo(pipe)
    node = env.start_nginx(
        amqp=broker.url, workers=1,
        server=f"location /stall {{ auth_basic x; auth_basic_user_file {pipe}; }}")
    broker.inject_fault("hold_replies")

    with node.http.connect() as connection, node.http.connect() as blocking:
        connection.send(sale.make_order_request("alice"))
        order = sale.wait_for_order("alice", state="unpaid")
        blocking.send(Request("GET", "/stall", {"Authorization": "Basic eDp4"}))
        time.sleep(MAX_LATENCY_S)
        broker.clear_faults()
        time.sleep(DEADLINE_S - MAX_LATENCY_S)
        pipe.write_text("")
        connection.receive().expect("503 unavailable")

    assert sale.post_order("alice").expect(200)["id"] == order["id"]


def test_an_unbound_queue_gives_no_202_and_loses_no_unit(env):
    sale = env.create_sale(stock=2)
    with env.open_channel() as channel:
        channel.queue_unbind(*get_binding(sale, sale.epoch))

    sale.post_order("alice").expect("503 unavailable")

    pending = sale.post_order("alice").expect(200)
    assert (pending["state"], sale.get_units_left()) == ("pending", [1])
    wait_until_reopened(sale, epoch=1)
    sale.wait_for_order("alice", id=pending["id"], state="unpaid")
    sale.buy_item("bob")
    assert len(sale.export_orders()) == 2


@pytest.mark.parametrize("alarm_s", [0.5, pytest.param(30, marks=pytest.mark.heavy)])
def test_a_broker_alarm_stops_purchases_and_nothing_else(env, alarm_s):
    node, stopping_node = env.start_nginx(workers=1), env.start_nginx(workers=1)
    sale = env.create_sale(stock=100_000).route_via(node)

    with LoadGenerator(sale) as load:
        load.wait_for_status(202, count=5)
        with env.raise_broker_alarm():
            load.wait_for_status(503, count=5)
            left = sale.get_units_left()
            sale.route_via(stopping_node).post_order("alice").expect("503 unavailable")
            assert_reloads_and_stops(stopping_node)
            ends_at = time.monotonic() + alarm_s
            assert_low_latency(measure_latencies_until(node, lambda: time.monotonic() > ends_at))
            assert sale.get_status()["state"] == "open"
            assert sale.get_units_left() == [left[0] - 1]
            rejection_times_s = [sample.elapsed_s
                                 for sample in load.samples if sample.response.status == 503]
        load.wait_for_status(202, count=5)

    assert statistics.median(rejection_times_s) < MAX_LATENCY_S
    assert max(rejection_times_s) < DEADLINE_S - MARGIN_S
    load.assert_accepted_orders_stored()


@pytest.mark.parametrize("services", [
    ("redis", "rabbitmq"),
    pytest.param(("rabbitmq",), marks=pytest.mark.heavy),
], ids="+".join)
def test_frozen_backends_do_not_block_nginx(env, services):
    node, stopping_node = env.start_nginx(workers=1), env.start_nginx(workers=1)
    sale = env.create_sale(stock=100_000).route_via(node)

    with LoadGenerator(sale, threads=4) as load:
        load.wait_for_status(202, count=5)
        with env.freeze_temporarily(*services), stopping_node.http.connect() as in_flight:
            in_flight.send(sale.make_order_request("alice"))
            stopping_node.reload(wait=False)
            assert_low_latency(
                measure_latencies_until(node, lambda: "503 unavailable" in load.outcomes))
            in_flight.receive().expect("503 unavailable")
            assert_reloads_and_stops(stopping_node)
        load.wait_for_status(202, count=5)

    assert load.outcomes == {"202", "503 unavailable"}
    assert max(sample.elapsed_s for sample in load.samples) < DEADLINE_S + MARGIN_S
    load.assert_accepted_orders_stored()


def get_resident_kb(pid):
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def test_memory_is_bounded_while_payments_queue_for_an_unresponsive_broker(env):
    broker = env.start_proxy("amqp")
    node = env.start_nginx(amqp=broker.url, workers=1, http="seckill_window 10 queue=10;")
    sale = env.create_sale(stock=1000).route_via(node)
    notification = env.make_notification(sale.buy_item("alice"), "payment.failed",
                                         padding="x" * 60_000)
    broker.inject_fault("half_open")

    connections = [node.http.connect().send(notification) for _ in range(400)]
    purchases = count_outcomes(sale.post_orders(make_buyers(100)))
    outcomes = count_outcomes(connection.receive() for connection in connections)

    # 24 MB were offered, and 16 MB is the most that may wait for the broker.
    assert outcomes["503 busy"] >= 120 and outcomes["503 unavailable"] <= 280
    assert purchases["503 busy"] >= 80 and purchases["503 unavailable"] <= 20
    for connection in connections:
        connection.close()


@pytest.mark.heavy
def test_memory_stays_constant_under_load_with_the_backends_frozen(env):
    node = env.start_nginx(workers=1)
    sale = env.create_sale(stock=100_000).route_via(node)
    requests = [*map(sale.make_order_request, make_buyers(1000)),
                *[Request("GET", sale.path)] * 500,
                *[env.make_notification(sale.buy_item("alice"), "payment.failed")] * 500]
    sizes_kb = []

    with env.freeze_temporarily("redis", "rabbitmq"):
        for _ in range(40):
            assert {response.status
                    for response in node.http.send_concurrently(requests, 2000)} <= {200, 503}
            sizes_kb.append(get_resident_kb(node.get_worker_pids()[0]))

    # ASan keeps what is freed.
    assert find_asan_runtime(env.settings.module) or max(sizes_kb[5:]) < max(sizes_kb[:5]) + 2048


@pytest.mark.parametrize("order", [
    ("nginx", "worker", "redis", "postgres"),  # RabbitMQ is slow to boot.
    pytest.param(("nginx", "worker", "rabbitmq", "redis", "postgres"), marks=pytest.mark.heavy),
    pytest.param(("postgres", "redis", "worker", "nginx", "rabbitmq"), marks=pytest.mark.heavy),
    pytest.param(("worker", "rabbitmq", "postgres", "nginx", "redis"), marks=pytest.mark.heavy),
], ids="-".join)
def test_crashed_services_start_again_in_any_order(env, order):
    sale = env.create_sale(stock=2)
    env.kill_service("worker")
    accepted = sale.post_order("alice").expect(202)
    for service in order:
        env.kill_service(service)

    for service in order:
        env.stack[service].start()
        if service == "nginx":
            sale.post_order("bob").expect("503 unavailable")

    sale.wait_for_order("alice", id=accepted["id"], state="unpaid", timeout_s=60)
    sale.retry_order("bob").expect(202)
