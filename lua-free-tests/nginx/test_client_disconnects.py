"""Clients that disconnect at every stage of a request. Most effective under `SANITIZE=1`."""
import signal
from dataclasses import replace

import pytest

from harness import Request, count_outcomes, make_buyers, wait_until
from stacklib.server import read_process_status, send_signal

CHUNKED = {"Transfer-Encoding": "chunked"}
LEASED_LIMIT = {"http": "seckill_limit_zone all zone=all:1m rate=100000r/s cluster=2;",
                "location": "seckill_limit zone=all burst=100000 routes=order;"}


class AbortingClients:
    """Sends requests that are then aborted, in each mode that HTTP/1.1 and HTTP/2 offer."""

    MODE_COUNT = 4

    def __init__(self, node):
        self.node = node
        self.closing, self.resetting = [], []
        self.http2_kept, self.http2_dropped = node.http.connect_http2(), node.http.connect_http2()
        self.streams = []

    def send(self, make_request):
        """Calls make_request(buyer) once for each abort mode, and sends the whole request."""
        names = make_buyers(self.MODE_COUNT, f"aborting-{len(self.streams)}")
        requests = map(make_request, names)
        self.closing.append(self.node.http.connect().send(next(requests)))
        self.resetting.append(self.node.http.connect().send(next(requests)))
        self.streams.append(self.http2_kept.send(next(requests)))
        self.http2_dropped.send(next(requests))
        return names

    def send_partial(self, request):
        """Sends the headers and an incomplete body."""
        chunked = replace(request, headers={**request.headers, **CHUNKED}, body=b"9\r\n{")
        for connections in (self.closing, self.resetting):
            connections.append(self.node.http.connect().send(request.encode("shop")[:-1]))
            connections.append(self.node.http.connect().send(chunked))
        self.streams.append(self.http2_kept.send(request, end=False))
        self.http2_dropped.send(request, end=False)

    def disconnect(self):
        for connection in self.closing:
            connection.close()
        for connection in [*self.resetting, self.http2_dropped]:
            connection.close(reset=True)
        for stream in self.streams:
            self.http2_kept.reset(stream)


@pytest.fixture
def start_node(env):
    """Starts an nginx with one worker, which must end the test with no leaked request."""
    started = []

    def start(**parts):
        started.append(env.start_nginx(workers=1, **parts))
        return started[0]

    yield start
    started[0].signal(signal.SIGQUIT)  # It waits for every timer, and alerts for a leaked socket.
    wait_until(lambda: started[0].pid is None, timeout_s=10)
    started[0].kill()


def test_a_partial_body_buys_and_pays_nothing(env, start_node):
    sale, nginx = env.create_sale(), start_node()
    order = sale.buy_item("payer")
    clients = AbortingClients(nginx)
    clients.send_partial(sale.make_order_request("alice", quantity=1))
    clients.send_partial(env.make_notification(order))
    nginx.http.get("/hello").expect(200)

    clients.disconnect()

    with clients.http2_kept as connection:
        connection.receive(
            connection.send(sale.make_order_request("alice", quantity=1))).expect(202)
    sale.run_audit()
    assert sale.poll_order("payer").expect(200)["state"] == "unpaid"


@pytest.mark.parametrize("service", ["redis", "amqp"])
def test_an_in_flight_or_queued_purchase_survives_a_disconnect(env, start_node, service):
    proxy = env.start_proxy(service)
    sale = env.create_sale(stock=8)
    nginx = start_node(http="seckill_window 4 timeout=10s;", **{service: proxy.url})
    clients = AbortingClients(nginx)
    proxy.inject_fault("hold_replies")
    names = clients.send(sale.make_order_request) + clients.send(sale.make_order_request)
    nginx.http.wait_for_window(in_flight=4, waiting=4)

    clients.disconnect()
    clients.http2_kept.close()
    nginx.http.get("/hello").expect(200)
    proxy.clear_faults()

    nginx.http.wait_for_window(in_flight=0, waiting=0)
    for name in names:
        wait_until(lambda: sale.post_order(name).status in (200, 202))
    sale.run_audit()
    assert sorted(order["buyer"] for order in sale.export_live_orders()) == sorted(names)


def test_an_in_flight_payment_survives_a_disconnect(env, start_node):
    broker = env.start_proxy("amqp")
    sale, nginx = env.create_sale(), start_node(amqp=broker.url)
    clients = AbortingClients(nginx)
    broker.inject_fault("hold")
    names = clients.send(lambda buyer: env.make_notification(sale.buy_item(buyer)))
    nginx.http.get("/hello").expect(200)

    clients.disconnect()
    clients.http2_kept.close()
    broker.clear_faults()

    for name in names:
        sale.wait_for_order(name, state="paid")


def test_clients_disconnect_while_a_rate_limit_lease_is_pending(env, start_node):
    redis = env.start_proxy("redis")
    sale, nginx = env.create_sale(), start_node(redis=redis.url, **LEASED_LIMIT)
    lease_trigger = redis.add_trigger(b"seckill:limit:", "hold")
    clients = AbortingClients(nginx)
    clients.send(lambda buyer: sale.make_order_request(buyer, quantity=1))
    clients.send_partial(sale.make_order_request("slow", quantity=1))
    lease_trigger.wait()

    with nginx.http.connect() as connection:
        connection.send(sale.make_order_request("alice"))
        clients.disconnect()
        clients.http2_kept.close()
        nginx.http.get("/hello").expect(200)
        redis.clear_faults()
        connection.receive().expect(202)


def test_a_long_poll_ends_with_its_client(env, start_node):
    log = env.write_file("access.log", "")
    sale, nginx = env.create_sale(), start_node(location=f"access_log {log};")
    clients = AbortingClients(nginx)

    def make_long_poll(buyer):
        sale.buy_item(buyer)
        return sale.make_request("GET", "order?while=unpaid&wait=60", buyer)

    clients.send(make_long_poll)
    stream = clients.http2_kept.send(make_long_poll("alice"))

    clients.disconnect()

    wait_until(lambda: log.read_text().count("wait=60") == AbortingClients.MODE_COUNT, timeout_s=10)
    env.pay_order(sale.poll_order("alice").json).expect(202)
    with clients.http2_kept as connection:
        assert connection.receive(stream).expect(200)["state"] == "paid"


@pytest.mark.parametrize("broker_state", ["up", "down"])
def test_clients_disconnect_before_nginx_reads_their_requests(env, start_node, broker_state):
    """Writing each response then fails, including those sent synchronously by the handler."""
    broker = env.start_proxy("amqp")
    sale, nginx = env.create_sale(stock=100), start_node(amqp=broker.url)
    order = sale.buy_item("alice")
    if broker_state == "down":
        broker.inject_fault("cut")
        wait_until(lambda: nginx.http.get_metrics()['seckill_link_up{link="amqp"}'] == 0)
    requests = [sale.make_order_request, lambda buyer: sale.make_order_request(buyer, quantity=1),
                lambda buyer: sale.make_order_request(buyer, quantity=0),
                lambda buyer: sale.make_request("POST", "token", buyer),
                lambda _: sale.make_request("GET", "order?while=unpaid&wait=1", "alice"),
                lambda _: sale.make_request("DELETE", f"order?id={order['id']}", "alice"),
                lambda _: env.make_notification(order, "payment.failed")]
    workers = nginx.get_worker_pids()

    send_signal(workers, signal.SIGSTOP)
    wait_until(lambda: read_process_status(workers[0]).state == "T")
    clients = AbortingClients(nginx)
    for make_request in requests:
        clients.send(make_request)
    clients.disconnect()
    clients.http2_kept.close()
    send_signal(workers, signal.SIGCONT)

    assert count_outcomes(nginx.http.send_concurrently(
        [sale.make_request("GET", "order", "bob")] * 8)) == {"404 no_order": 8}
    assert nginx.get_worker_pids() == workers


def test_many_http2_resets_do_not_affect_other_streams(env, start_node):
    sale, nginx = env.create_sale(stock=1000), start_node()
    accepted = set()

    for round_number in range(10):
        with nginx.http.connect_http2() as connection:
            streams = [connection.send(sale.make_order_request(buyer, quantity=1))
                       for buyer in make_buyers(40, f"round-{round_number}")]
            for stream in streams[::2]:
                connection.reset(stream)
            accepted |= {connection.receive(stream).expect(202)["id"] for stream in streams[1::2]}

    nginx.http.wait_for_window(in_flight=0, waiting=0)
    sale.run_audit()
    assert len(accepted) == 200 and accepted <= {order["id"] for order in sale.export_live_orders()}


def test_a_truncated_body_buys_nothing(env):
    sale = env.create_sale()
    request = sale.make_order_request("alice", quantity=1)
    with env.http.connect() as connection:
        connection.send(request.encode(connection.host)[:-3])
    with env.http.connect_http2() as connection:
        connection.reset(connection.send(request, end=False))
        connection.receive(connection.send(Request("GET", sale.path))).expect(200)

    sale.buy_item("bob")
    assert [row["buyer"] for row in sale.export_orders()] == ["bob"]


@pytest.mark.parametrize("abort_mode", ["close", "reset", "http2 reset"])
def test_a_purchase_finishes_without_its_client(env, abort_mode):
    sale = env.create_sale()
    redis, broker = env.start_proxy("redis"), env.start_proxy("amqp")
    node = env.start_nginx(redis=redis.url, amqp=broker.url, workers=1)
    reserve_trigger = redis.add_trigger(b"COPY", "hold_replies")
    publish_trigger = broker.add_trigger(b"alice", "none")

    if abort_mode == "http2 reset":
        with node.http.connect_http2() as connection:
            stream = connection.send(sale.make_order_request("alice"))
            reserve_trigger.wait()
            connection.reset(stream)
            connection.receive(connection.send(Request("GET", "/hello"))).expect(200)
    else:
        connection = node.http.connect().send(sale.make_order_request("alice"))
        reserve_trigger.wait()
        connection.close(reset=abort_mode == "reset")
        node.http.get("/hello").expect(200)
    redis.clear_faults()

    # By nginx itself, and not by the worker's journal recovery.
    publish_trigger.wait()
    sale.wait_for_order("alice", state="unpaid")
    wait_until(lambda: node.http.get_metrics()["seckill_window_in_flight"] == 0)


def test_many_immediate_disconnects_leak_no_units(env):
    sale = env.create_sale(stock=300)
    for number, buyer in enumerate(make_buyers(300)):
        env.http.connect().send(sale.make_order_request(buyer)).close(reset=number % 2 == 0)

    wait_until(lambda: set(count_outcomes(sale.post_orders(make_buyers(300)))) <= {"200", "202"})
    sale.run_audit()
    assert len(sale.export_live_orders()) == 300
