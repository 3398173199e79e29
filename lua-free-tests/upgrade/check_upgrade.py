"""Stores data with each release, and upgrades it to the current build in mid-sale.

The file's name keeps it out of `make test`. `make check-upgrade` builds the releases and runs it.
"""
import contextlib
import json
import os
import time
from pathlib import Path

import pytest

from harness import make_buyers, wait_until
from harness.load_generator import LoadGenerator
from stacklib.server import start_all, stop_all
from upgrade.deployment import start_deployment
from upgrade.model import Model

RELEASE_DIRECTORIES = [Path(path) for path in os.environ["SECKILL_RELEASES"].split()]
UPGRADE_SEQUENCES = [("worker1", "nginx"), ("nginx", "worker1"),
                     ("worker1", "worker2", "nginx"), ("worker1", "nginx", "worker2")]

STOCK = 100_000
QUEUE_COUNT = 4
LARGE_BATCH_SIZE = 200
DELAYED_EXPIRY_MS = 30_000
# Longer than a rebuild, so that requests are sent before, during and after one.
MIXED_PERIOD_S = 8
EVENT_EXCHANGE = "seckill.events"
BLOCKING_QUEUE = "full-shop-queue"
UNPUBLISHED_QUERY = """
    SELECT name, event FROM sales JOIN logs ON sale = number JOIN event_cursors USING (sale)
    WHERE event < last_event"""


def contains_members(actual, expected):
    """Equality, except that an object may have gained members."""
    if isinstance(expected, dict):
        return all(name in actual and contains_members(actual[name], value)
                   for name, value in expected.items())
    return actual == expected


def assert_rows_kept(rows, released_rows, key):
    rows_by_key = {row[key]: row for row in rows}
    for released_row in released_rows:
        row = rows_by_key.get(released_row[key], {})
        assert contains_members(row, released_row), (row, released_row)


def list_payments(sale):
    return sale.read_cli_rows("payments", "list", "--sale", sale.name, "--format", "jsonl")


def store_every_order_state(env, model):
    sale = env.create_sale(items=[f"S={STOCK}", f"M={STOCK}"], max_quantity=2, pay_within="1h")
    unpaid, paid, refunded, cancelled = (model.place_order(sale, buyer, item="M", quantity=2)
                                         for buyer in ("unpaid", "买家", "refunded", "cancelled"))
    short_sale = env.create_sale(stock=STOCK, pay_within="1s", grace="0s")
    expired = model.place_order(short_sale, "expired")
    expired.states.append("expired")
    model.wait_for_final_states()

    model.pay_order(paid)
    model.refund_order(refunded, model.pay_order(refunded))
    model.cancel_order(cancelled)
    model.pay_order(cancelled)
    model.wait_for_final_states()
    model.wait_for_payments()

    # PostgreSQL rejects the second order of a buyer whose hold Redis has lost.
    epoch = sale.epoch
    assert env.redis.hdel(sale.format_key("holds"), unpaid.buyer) == 1
    sale.post_order(unpaid.buyer, item="S").expect(202)
    wait_until(lambda: env.run_sql(
        "SELECT 1 FROM sales WHERE name = %s AND step = 'open' AND epoch > %s", sale.name, epoch))
    model.wait_for_final_states(allow_503=True)
    assert {state for [state] in env.run_sql("SELECT state FROM orders")} == {
        "unpaid", "paid", "refunded", "expired", "cancelled", "rejected"}


def store_large_batch(deployment, model):
    """A release may represent the orders of a large transaction differently in Redis."""
    sale = deployment.env.create_sale(stock=STOCK, pay_within="1h")
    buyers = make_buyers(LARGE_BATCH_SIZE)
    stop_all(deployment.workers)
    for buyer, response in zip(buyers, sale.post_orders(buyers)):
        model.add_order(sale, buyer, response)
    start_all(deployment.workers)
    model.wait_for_final_states()
    [(largest_batch,)] = deployment.env.run_sql("SELECT max(length(orders)) / 20 FROM expiries")
    assert largest_batch >= LARGE_BATCH_SIZE / 2
    return sale


def block_event_publishing(env):
    """Once all events so far are published, binds a queue that makes the broker nack the rest."""
    wait_until(lambda: not env.run_sql(UNPUBLISHED_QUERY))
    with env.open_channel() as channel:
        channel.queue_declare(BLOCKING_QUEUE, durable=True,
                              arguments={"x-max-length": 0, "x-overflow": "reject-publish"})
        channel.queue_bind(BLOCKING_QUEUE, EVENT_EXCHANGE, "#")


def store_delayed_expiry(env, model):
    """Stores an order that only its message in the delay queue can expire."""
    sale = env.create_sale(stock=STOCK, pay_within=f"{DELAYED_EXPIRY_MS}ms", grace="0s")
    expiring = model.place_order(sale, "expiring")
    model.wait_for_final_states()
    expiring.states.append("expired")
    env.run_sql("UPDATE expiries SET sweep_at = now() + interval '1 hour' WHERE sale = %s",
                sale.number)
    # The queue is declared with its first message.
    wait_until(lambda: f"seckill.delay.{DELAYED_EXPIRY_MS}"
               in env.stack.run_rabbitmqctl("list_queues", "name"))
    wait_until(lambda: env.get_queue_length(f"seckill.delay.{DELAYED_EXPIRY_MS}") == 1)


def queue_messages(env, model, sale):
    """The workers must be stopped."""
    *_, to_pay, to_cancel = model.list_payable_orders()
    model.pay_order(to_pay)
    model.cancel_order(to_cancel)
    model.place_order(sale, "queued")
    model.pay_order(model.place_order(sale, "queued-and-paid"))
    assert env.get_queue_length(f"seckill.queue.{sale.number % QUEUE_COUNT}") >= 4


@contextlib.contextmanager
def generate_load(sales, accepted_ids):
    """Posts orders to `sales` during the block, and adds the id of each 202 to `accepted_ids`."""
    with contextlib.ExitStack() as running:
        generators = [running.enter_context(LoadGenerator(sale, threads=1)) for sale in sales]
        yield
    for generator in generators:
        accepted_ids.update(sample.response.expect(202)["id"] for sample in generator.samples
                            if sample.response.status != 503)


def check_mixed_period(model, sale):
    """Every response is correct or a 503, and every acknowledged payment is applied."""
    payment_count = len(model.payments)
    deadline = time.monotonic() + MIXED_PERIOD_S
    while time.monotonic() < deadline:
        model.check_responses(allow_503=True)
        response = sale.http.get(sale.path)
        assert response.status == 503 or response.expect(200)["state"] == "open"
        model.pay_order(model.list_payable_orders()[1], allow_503=True)
        time.sleep(0.2)
    assert len(model.payments) > payment_count, "no payment was acknowledged"
    model.wait_for_payments()

    # Beyond the relay's delay, an outdated state is a wrong state.
    def is_current_or_503():
        paid = [expected for expected in model.orders if expected.states[-1] == "paid"]
        responses = (expected.sale.poll_order(expected.buyer) for expected in paid)
        return all(each.status == 503 or each.expect(200)["state"] == "paid" for each in responses)

    wait_until(is_current_or_503)


def check_pending_events_published(env):
    """Unblocks publishing. Every event past a cursor must arrive as `seckill events` has it."""
    cursors = dict(env.run_sql(UNPUBLISHED_QUERY))
    pending = {event["id"]: event for sale in env.sales if sale.name in cursors
               for event in sale.list_events()[cursors[sale.name]:]}
    assert len(pending) > LARGE_BATCH_SIZE
    with env.open_channel() as channel:
        queue = channel.queue_declare("", exclusive=True).method.queue
        channel.queue_bind(queue, EVENT_EXCHANGE, "#")
        channel.queue_delete(BLOCKING_QUEUE)
        for method, _, body in channel.consume(queue, auto_ack=True, inactivity_timeout=30):
            assert method, f"{len(pending)} events were not published"
            event = json.loads(body)
            assert pending.pop(event["id"], event) == event
            if not pending:
                break
    wait_until(lambda: not env.run_sql(UNPUBLISHED_QUERY))


def check_stored_orders(model):
    for sale in {expected.sale.name: expected.sale for expected in model.orders}.values():
        orders = [expected for expected in model.orders if expected.sale is sale]
        rows = [row for row in sale.export_orders() if row["state"] != "rejected"]
        assert sorted((row["id"], row["buyer"], row["state"]) for row in rows) == sorted(
            (expected.order["id"], expected.buyer, *expected.states) for expected in orders)
        held_units = sum(expected.order["quantity"] for expected in orders
                         if expected.states[0] in ("unpaid", "paid"))
        sale.wait_for_status(left=sale.get_status()["stock"] - held_units)


@pytest.mark.parametrize("sequence", UPGRADE_SEQUENCES, ids="-".join)
@pytest.mark.parametrize("release_directory", RELEASE_DIRECTORIES, ids=lambda path: path.name)
def test_an_upgrade_in_mid_sale_keeps_everything(release_directory, sequence, tmp_path):
    with start_deployment(release_directory, tmp_path, len(sequence) - 1) as deployment:
        env = deployment.env
        model = Model(env)
        # One for each queue, so that every worker of a mixed pair consumes new orders.
        loaded_sales = [env.create_sale(stock=STOCK, pay_within="1h") for _ in range(QUEUE_COUNT)]
        store_every_order_state(env, model)
        block_event_publishing(env)
        sale = store_large_batch(deployment, model)
        store_delayed_expiry(env, model)
        stop_all(deployment.workers)
        queue_messages(env, model, sale)
        released_output = [
            (each, each.list_events(), list_payments(each),
             [row for row in each.export_orders() if row["state"] != "unpaid"])
            for each in env.sales]

        # A worker that is upgraded first is the one that finds the queued messages.
        released_workers = [worker for worker in deployment.workers
                            if worker is not deployment.programs[sequence[0]]]
        start_all(released_workers)
        wait_until(lambda: len(env.run_sql("SELECT id FROM workers")) == len(released_workers))
        accepted_ids = set()
        for name in sequence[:-1]:
            deployment.upgrade_program(name)
            with generate_load(loaded_sales, accepted_ids):
                check_mixed_period(model, sale)
        deployment.upgrade_program(sequence[-1])

        model.wait_for_final_states(allow_503=True)
        check_stored_orders(model)
        for each, events, payments, settled_orders in released_output:
            assert_rows_kept(each.list_events(), events, "seq")
            assert_rows_kept(list_payments(each), payments, "payment")
            assert_rows_kept(each.export_orders(), settled_orders, "id")
        check_pending_events_published(env)

        model.place_order(sale, "after-upgrade")
        new_sale = env.create_sale(stock=STOCK)
        new_sale.wait_for_status(state="open")
        model.place_order(new_sale, "after-upgrade")
        for expected in model.list_payable_orders():
            model.pay_order(expected)
        model.wait_for_final_states()
        model.wait_for_payments()
        check_stored_orders(model)
        stored_ids = {order["id"] for each in loaded_sales for order in each.export_live_orders()}
        assert accepted_ids - stored_ids == set(), "orders that got a 202 are not stored"
        assert env.get_queue_length("seckill.parked") == 0
