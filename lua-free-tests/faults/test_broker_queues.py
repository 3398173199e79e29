"""A stalled queue, policies that override a queue's arguments, and queues of older releases."""
import json
import struct
import time

from harness import make_buyers, wait_until
from harness.broker import apply_policy, create_sale_on_each_queue, suspend_queue
from harness.queue import PARKED_QUEUE

DEADLINE_S = 3
EVENTS = "seckill.events"


def test_a_queue_that_withholds_confirms_affects_only_its_own_sales(env):
    node = env.start_nginx(workers=1)
    stalled, *others = (sale.route_via(node) for sale in create_sale_on_each_queue(env, stock=100))
    stalled_order = stalled.buy_item("early")

    with suspend_queue(env, stalled.queue_name), node.http.connect() as in_flight:
        in_flight.send(stalled.make_order_request("first"))
        wait_until(lambda: stalled.get_units_left() == [98])
        orders = [sale.post_order("during").expect(202) for sale in others]
        in_flight.receive().expect("503 unavailable")

        # The queue stays down through several reconnections, and reserves no more stock.
        ends_at = time.monotonic() + DEADLINE_S
        for buyer in make_buyers(90):
            stalled.post_order(buyer).expect("503 unavailable")
            others[0].post_order(buyer).expect(202)
            time.sleep(max(0, min(0.1, ends_at - time.monotonic())))
        assert stalled.get_units_left() == [98]
        node.http.send(env.make_notification(stalled_order)).expect("503 unavailable")
        for sale, order in zip(others, orders):
            sale.wait_for_order("during", state="unpaid")
            node.http.send(env.make_notification(order)).expect(202)
            sale.wait_for_order("during", state="paid")
        assert f"{stalled.queue_name}: RabbitMQ" in env.read_log(node)
        assert node.http.get_metrics()['seckill_link_up{link="amqp"}'] == 0
        wait_until(lambda: env.http.get_metrics()["seckill_backlog_age_seconds"] > 3)

    stalled.retry_order("late").expect(202)
    stalled.wait_for_order("first", state="unpaid")
    wait_until(lambda: env.http.get_metrics()["seckill_backlog_age_seconds"] < 1)


def test_a_full_events_queue_under_a_reject_publish_policy_holds_up_no_event(env):
    sale, count = env.create_sale(stock=100), 60
    with env.open_channel() as channel, \
            apply_policy(env, r"^seckill\.events$", overflow="reject-publish", max_length=20):
        channel.queue_purge(EVENTS)
        queue = channel.queue_declare("", exclusive=True).method.queue
        channel.queue_bind(queue, EVENTS, "#")
        for buyer in make_buyers(count):
            order = sale.buy_item(buyer)
        env.pay_order(order).expect(202)
        wait_until(lambda: env.run_sql("SELECT event FROM event_cursors WHERE sale = %s",
                                       sale.number) == [(count + 1,)], timeout_s=40)
        received = [json.loads(body)
                    for body in iter(lambda: channel.basic_get(queue, auto_ack=True)[2], None)]
        kept = [json.loads(body)
                for body in iter(lambda: channel.basic_get(EVENTS, auto_ack=True)[2], None)]

    sequence = [event["seq"] for event in received if event["sale"] == sale.name]
    assert list(dict.fromkeys(sequence)) == list(range(1, count + 2))
    assert len(sequence) < 4 * count
    assert received[-1]["type"] == kept[-1]["type"] == "order.paid"
    assert "dropped the oldest" in env.read_log("worker")


def test_a_shop_queue_that_refuses_events_shows_as_lag_and_costs_no_unread_event(env):
    sale = env.create_sale(stock=50)
    with env.open_channel() as channel:
        channel.queue_purge(EVENTS)
        refusing = channel.queue_declare("", exclusive=True, arguments={
            "x-max-length": 0, "x-overflow": "reject-publish"}).method.queue
        channel.queue_bind(refusing, EVENTS, "#")
        sale.post_orders(make_buyers(50))
        wait_until(lambda: env.http.get_metrics()["seckill_event_lag_seconds"] > 3)
        assert env.get_queue_length(EVENTS) < 2 * 50
    assert "a queue of the shop's" in env.read_log("worker")
    assert "dropped" not in env.read_log("worker")
    wait_until(lambda: env.http.get_metrics()["seckill_event_lag_seconds"] == 0)


def test_messages_that_a_policy_expires_are_parked_and_can_be_replayed(env):
    sale = env.create_sale()
    order = sale.buy_item("alice")
    with env.open_channel() as channel:
        with env.kill_temporarily("worker"):
            channel.queue_purge(PARKED_QUEUE)
            with apply_policy(env, rf"^{sale.queue_name}$", message_ttl=1):
                env.pay_order(order).expect(202)
                wait_until(lambda: env.get_queue_length(PARKED_QUEUE) > 0)
        wait_until(lambda: env.http.get_metrics()["seckill_parked_messages"] > 0)
    env.run_cli("parked", "replay")
    sale.wait_for_order("alice", state="paid")


def test_queues_without_a_disconnected_timeout_keep_their_messages_on_a_broker_that_compares_it(
        env):
    """RabbitMQ 4.3 compares that argument. The proxy renames it to one that all versions do."""
    def encode_argument(name, value):
        return bytes([len(name)]) + name + b"l" + struct.pack(">q", value)

    sale, proxy = env.create_sale(), env.start_proxy("amqp")
    proxy.recording = True
    compared = encode_argument(b"x-message-ttl", 10 ** 9) + encode_argument(b"x-filler", 0)
    proxy.request_rewrites = {encode_argument(b"x-consumer-disconnected-timeout", 100): compared}
    with env.kill_temporarily("worker"):
        sale.post_order("alice").expect(202)
        env.run_cli("migrate", variables={"SECKILL_AMQP_URL": proxy.url})
        assert sum(connection.sent.count(b"x-consumer-disconnected-timeout")
                   for connection in proxy.connections) == 4
        assert len(proxy.connections) == 5
        worker = env.start_worker(SECKILL_AMQP_URL=proxy.url)
        sale.wait_for_order("alice", state="unpaid")
        worker.stop()
