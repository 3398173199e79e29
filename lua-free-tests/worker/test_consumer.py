"""From the queue to the row: bad messages, outages and shutdowns discard nothing."""
import itertools
import signal
import time

import pika
import pytest

from harness import make_buyers, wait_until
from harness.queue import (PARKED_QUEUE, drain_queue, encode_cancel_part, encode_message,
                           encode_reservation_part, generate_order_id, open_queue)

OUTAGE_S = 20


def get_stored_ids(sale):
    sale.run_audit()
    return {row["id"] for row in sale.export_live_orders()}


def get_accepted_ids(responses):
    return {response.expect(202)["id"] for response in responses}


def consume_parked(env):
    with env.open_channel() as channel:
        bodies = iter(lambda: channel.basic_get(PARKED_QUEUE, auto_ack=True)[2], None)
        return list(bodies)


@pytest.mark.quick
def test_malformed_messages_are_parked_and_counted_and_the_rest_complete(env):
    sale = env.create_sale(stock=100)
    consume_parked(env)
    malformed = [b"not a message", b"\x01", b"\x01" + b"\xff" * 300]

    with env.kill_temporarily("worker"):
        with env.open_channel() as channel:
            for body in malformed:
                channel.basic_publish("seckill", sale.queue_name, body,
                                      pika.BasicProperties(delivery_mode=2), mandatory=True)
        accepted = get_accepted_ids(sale.post_orders(make_buyers(100)))

    assert get_stored_ids(sale) == accepted
    wait_until(lambda: env.http.get_metrics().get("seckill_parked_messages") == len(malformed))
    assert consume_parked(env) == malformed


def test_twenty_seconds_without_postgres_discard_nothing(env):
    sale = env.create_sale(stock=10_000)
    parked_before = env.get_queue_length(PARKED_QUEUE)
    accepted = get_accepted_ids(sale.post_orders(make_buyers(50, "before")))

    with env.kill_temporarily("postgres"):
        restart_at = time.monotonic() + OUTAGE_S
        for batch in itertools.takewhile(lambda _: time.monotonic() < restart_at,
                                         itertools.count()):
            accepted |= get_accepted_ids(sale.post_orders(make_buyers(10, f"batch-{batch}")))
            time.sleep(0.25)
        assert sale.poll_order("batch-0-0").expect(200)["state"] == "pending"

    assert get_stored_ids(sale) == accepted
    assert env.get_queue_length(PARKED_QUEUE) == parked_before


@pytest.fixture
def blocked_worker(env):
    """The only worker, blocked by a proxy while it stores an order that has had its 202."""
    sale = env.create_sale()
    postgres = env.start_proxy("postgres")
    env.kill_service("worker")
    worker = env.start_worker(SECKILL_DATABASE_URL=postgres.url)
    sale.buy_item("first")
    store_trigger = postgres.add_trigger(b"alice", "hold")
    order_id = sale.post_order("alice").expect(202)["id"]
    store_trigger.wait()
    return sale, order_id, worker, postgres


@pytest.mark.quick
def test_sigterm_finishes_the_current_transaction_and_exits_0(env, blocked_worker):
    sale, order_id, worker, postgres = blocked_worker
    worker.signal(signal.SIGTERM)
    postgres.clear_faults()
    assert worker.child.wait(20) == 0
    worker.kill()

    assert order_id in {row["id"] for row in sale.export_orders()}
    assert env.get_queue_length(sale.queue_name) == 0


def test_a_second_sigterm_aborts_a_blocked_shutdown_and_the_order_is_requeued(env, blocked_worker):
    sale, order_id, worker, postgres = blocked_worker
    wait_until(lambda: worker.signal(signal.SIGTERM) or worker.child.poll() is not None,
               timeout_s=3, interval_s=0.1)
    worker.kill()
    postgres.inject_fault("cut")

    assert order_id not in {row["id"] for row in sale.export_orders()}
    wait_until(lambda: env.get_queue_length(sale.queue_name) > 0)
    env.start_service("worker")
    sale.wait_for_order("alice", id=order_id, state="unpaid")


def test_an_inapplicable_message_is_parked_and_the_rest_of_its_batch_is_applied(env):
    sale = env.create_sale()
    order = sale.buy_item("buyer")
    with open_queue(sale) as queue:
        queue.channel.queue_purge(PARKED_QUEUE)
        impossible = encode_message(
            encode_reservation_part(sale.epoch, generate_order_id(queue.number), "who", item=9),
            encode_cancel_part(order["id"]))
        with env.freeze_temporarily("worker"):
            sale.post_order("before").expect(202)
            queue.publish(impossible)
            sale.post_order("after").expect(202)
        parked = wait_until(lambda: queue.channel.basic_get(PARKED_QUEUE, auto_ack=True)[2])
    assert parked == impossible
    drain_queue(sale)
    assert {row["buyer"]: row["state"] for row in sale.export_orders()} == {
        "buyer": "cancelled", "before": "unpaid", "after": "unpaid"}
