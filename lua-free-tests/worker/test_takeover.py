"""Several workers: sharing the queues, taking them over, and retiring sales."""
import contextlib
import time

import pytest

from harness import make_unique_name, wait_until
from harness.cli import ExitCode, expect_failure
from harness.epochs import get_rebuild_state
from harness.queue import (drain_queue, encode_message, encode_payment_part, generate_order_id,
                           open_queue)
from stacklib.product import Worker, build_product_environment


def test_a_worker_that_starts_later_gets_half_of_the_queues(env):
    sales = [env.create_sale(stock=1000) for _ in range(4)]
    proxy = env.start_proxy("postgres")
    proxy.recording = True
    env.start_worker(SECKILL_DATABASE_URL=proxy.url)

    def count_stored_by_new_worker():
        names = [make_unique_name("buyer") for _ in sales]
        for sale, name in zip(sales, names):
            sale.buy_item(name)
        return sum(any(name.encode() in connection.sent for connection in proxy.connections)
                   for name in names)

    wait_until(lambda: [count_stored_by_new_worker() for _ in range(3)] == [2, 2, 2])


@pytest.mark.parametrize("name", ["seckill", "another-name"])
def test_a_standby_takes_over_from_a_worker_that_froze_in_the_middle_of_a_statement(env, name):
    sale, proxy = env.create_sale(), env.start_proxy("postgres")
    with env.kill_temporarily("worker"):
        stuck = env.start_worker(SECKILL_DATABASE_URL=proxy.url, PGAPPNAME=name)
        copy_trigger = proxy.add_trigger(b"COPY orders", "hold_replies")
        sale.post_order("first").expect(202)
        copy_trigger.wait()
        stuck.freeze()
        frozen_at = time.monotonic()
    sale.buy_item("second")
    assert time.monotonic() - frozen_at < 10

    proxy.clear_faults()
    stuck.thaw()
    wait_until(lambda: "is waiting" in env.read_log(stuck))
    drain_queue(sale)
    assert [(event["type"], event["data"]["buyer"]) for event in sale.list_events()] == [
        ("order.created", "first"), ("order.created", "second")]


def test_a_backlog_longer_than_the_prefetch_keeps_its_order_through_crashes(env):
    sale, proxy = env.create_sale(), env.start_proxy("postgres")
    payments = [f"{sale.name}-{number}" for number in range(2500)]
    with env.kill_temporarily("worker"), open_queue(sale) as queue:
        unconfirmed = queue.channel.connection.channel()
        for payment in payments:
            unconfirmed.basic_publish("", queue.name, encode_message(
                encode_payment_part(generate_order_id(queue.number), payment)))
        wait_until(lambda: env.get_queue_length(queue.name) >= len(payments))
        for _ in range(2):
            insert_trigger = proxy.add_trigger(b"INSERT INTO payments", "half_open")
            crashing = env.start_worker(SECKILL_DATABASE_URL=proxy.url)
            connection = insert_trigger.wait()
            crashing.kill()
            connection.inject_fault("cut")
    drain_queue(sale)
    assert [event["data"]["payment"]["id"] for event in sale.list_events()] == payments


class ShortRetentionWorker(Worker):
    def launch(self):
        self.spawn([self.settings.seckill, "worker", "--retain", "1s"],
                   build_product_environment(self.settings))


@contextlib.contextmanager
def fill_sale_limit(env):
    with env.kill_temporarily("worker"):
        env.run_sql("""
            INSERT INTO sales (number, name, title, currency, starts_at, max_quantity, max_attempts,
                               gate, token_ttl_ms, pay_within_ms, grace_ms) OVERRIDING SYSTEM VALUE
            SELECT -n, 'filler-' || n, '', 'USD', now(), 1, 1, 0, 1, 1, 0
            FROM generate_series(1, 2048) AS n""")
        try:
            yield
        finally:
            env.run_sql("SET session_replication_role = replica;"
                        "DELETE FROM sales WHERE number < 0; DELETE FROM logs WHERE sale < 0;"
                        "DELETE FROM event_cursors WHERE sale < 0")


def test_a_sale_is_retired_from_redis_once_it_has_ended_and_nothing_is_unpaid(env):
    ended = env.create_sale(gate=2)
    waiting, busy, live = (env.create_sale() for _ in range(3))
    order, number = ended.buy_item("buyer"), ended.number
    env.pay_order(order, payment=order["id"]).expect(202)
    waiting.buy_item("buyer")
    for sale in (waiting, busy, ended):
        env.run_cli("sale", "end", sale.name)
    with busy.lock_change_log():
        retiring_worker = env.add_server(
            ShortRetentionWorker(env.settings, make_unique_name("worker")))
        wait_until(lambda: get_rebuild_state(ended)[1] == "retired")
        retiring_worker.kill()
    assert get_rebuild_state(busy)[1] == "open"
    assert env.redis.keys(f"seckill:{{{number}}}:*") == []
    wait_until(lambda: env.http.get(ended.path).outcome == "404 no_such_sale")
    assert (waiting.get_status()["state"], live.get_status()["state"]) == ("ended", "open")

    env.pay_order(order, payment=order["id"], type="payment.refunded").expect(202)
    wait_until(lambda: ended.export_orders()[0]["state"] == "refunded")
    with fill_sale_limit(env):
        assert "the most is 2048" in expect_failure(env, ExitCode.REFUSED, "sale", "rebuild",
                                                    ended.name)
    env.run_cli("sale", "rebuild", ended.name)
    ended.wait_for_order("buyer", state="refunded")
