"""A reservation whose result nginx never receives or publishes is recovered from the journal."""
import time

import pytest

from harness import count_outcomes, make_buyers, wait_until
from harness.epochs import get_binding, wait_until_reopened


def test_an_order_is_stored_when_nginx_dies_between_reserve_and_publish(env):
    sale = env.create_sale(stock=3)
    broker = env.start_proxy("amqp")
    node = env.start_nginx(amqp=broker.url)
    publish_trigger = broker.add_trigger(b"alice", "half_open")

    with node.http.connect() as connection:
        connection.send(sale.make_order_request("alice"))
        publish_trigger.wait()
        node.kill()
    assert sale.get_units_left() == [2]

    order = sale.wait_for_order("alice", state="unpaid", timeout_s=10)
    assert [row["id"] for row in sale.export_orders()] == [order["id"]]
    wait_until(lambda: env.redis.hlen(sale.format_key("journal")) == 0)


@pytest.mark.parametrize("fault", ["drop_replies", "drop_replies, then cut"])
def test_a_reservation_whose_reply_is_lost_uses_one_unit_and_makes_one_order(env, fault):
    sale = env.create_sale(stock=3)
    redis = env.start_proxy("redis")
    node = env.start_nginx(redis=redis.url)
    reserve_trigger = redis.add_trigger(b"COPY", "drop_replies")

    with node.http.connect() as connection:
        connection.send(sale.make_order_request("alice"))
        wait_until(lambda: sale.get_units_left() == [2])
        if fault.endswith("cut"):
            reserve_trigger.wait().inject_fault("cut")
        refusal = connection.receive()
    refusal.expect("503 unavailable")
    assert int(refusal.headers["retry-after"]) >= 1

    retry = sale.route_via(node).retry_order("alice")
    order = sale.wait_for_order("alice", id=retry.expect(200)["id"], state="unpaid")
    assert [row["id"] for row in sale.export_orders()] == [order["id"]]
    assert sale.get_units_left() == [2]


def test_a_reservation_that_never_reached_redis_can_be_retried(env):
    sale = env.create_sale(stock=1)
    redis = env.start_proxy("redis")
    proxied = sale.route_via(env.start_nginx(redis=redis.url))
    redis.add_trigger(b"COPY", "cut")

    proxied.post_order("alice").expect("503 unavailable")
    assert sale.get_units_left() == [1]
    proxied.retry_order("alice").expect(202)


def test_recovery_stores_only_the_successful_reservations_of_abandoned_batches(env):
    sale, names = env.create_sale(stock=5), make_buyers(40)
    broker = env.start_proxy("amqp")
    proxied = sale.route_via(env.start_nginx(amqp=broker.url))
    broker.inject_fault("half_open")

    outcomes = count_outcomes(proxied.post_orders(names))

    assert set(outcomes) <= {"503 unavailable", "409 all_held"}
    sale.run_audit()
    assert len(sale.export_live_orders()) == 5
    polls = sale.poll_orders(names)
    assert count_outcomes(polls) == {"200": 5, "404 no_order": 35}


@pytest.mark.parametrize("method", ["queue_purge", "queue_delete"])
def test_an_order_that_is_removed_from_its_queue_is_stored_from_the_journal(env, method):
    sale = env.create_sale()
    with env.kill_temporarily("worker"):
        order = sale.post_order("ann").expect(202)
        wait_until(lambda: env.get_queue_length(sale.queue_name) > 0)
        with env.open_channel() as channel:
            assert getattr(channel, method)(sale.queue_name).method.message_count > 0
    if method == "queue_delete":
        wait_until_reopened(sale, epoch=1)
    sale.wait_for_order("ann", id=order["id"], state="unpaid")
    sale.buy_item("bob")


def test_a_lost_binding_causes_a_rebuild_only_after_younger_batches_are_recovered(env):
    sale = env.create_sale()
    with env.open_channel() as channel:
        channel.queue_unbind(*get_binding(sale, 1))
    sale.post_order("older").expect("503 unavailable")
    time.sleep(2)  # Two scans apart, so that the second entry is not due when the first is sent.
    sale.post_order("younger").expect("503 unavailable")
    wait_until_reopened(sale, epoch=1)
    assert {order["buyer"] for order in sale.export_live_orders()} == {"older", "younger"}
