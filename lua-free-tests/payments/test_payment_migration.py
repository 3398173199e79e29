"""Payments that were stored with schema 4."""
import contextlib
import json

import psycopg2
import pytest

from harness import make_unique_name, wait_until
from harness.queue import drain_queue, generate_order_id
from stacklib.settings import ROOT

SCHEMA_4_ROWS = """
INSERT INTO sales (number, name, title, currency, starts_at, max_quantity, max_attempts, gate,
    token_ttl_ms, pay_within_ms, grace_ms) OVERRIDING SYSTEM VALUE
VALUES (7, 'old', 'old', 'USD', now(), 1, 1, 0, 1, 1, 1);
INSERT INTO items (sale, item, name, price, stock) VALUES (7, 0, 'default', 990, 5);
INSERT INTO orders VALUES
    (%(paid)s, 7, 0, 'ann', 'paid', 1, 1, 990, now(), now(), now(), NULL, false),
    (%(expired)s, 7, 0, 'bob', 'expired', 1, 1, 990, now(), now(), NULL, now(), false);
INSERT INTO payments VALUES
    ('stripe', 'paid', 7, %(paid)s, 'accepted', 'in_time', 990, 'USD', 100, now(), now(), 'a', 'b'),
    ('stripe', 'late', 7, %(expired)s, 'refund_due', 'late', 990, 'USD', 0, now(), now(),
        'a', NULL),
    ('stripe', 'other', 0, NULL, 'refund_due', 'unmatched', 5, 'USD', 0, now(), now(), 'a', NULL);
"""


@contextlib.contextmanager
def create_schema_4_database(env):
    """Yields its URL and a cursor."""
    name = make_unique_name("old").replace("-", "_")
    url = env.settings.database_url.replace("/seckill?", f"/{name}?").removesuffix("/seckill")
    url += "" if name in url else f"/{name}"
    env.run_sql(f"CREATE DATABASE {name}")
    try:
        with contextlib.closing(psycopg2.connect(url)) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute((ROOT / "sql/queries/migrations/lock.sql").read_text())
            for version, path in enumerate(sorted((ROOT / "sql/migrations").iterdir())[:4], 1):
                cursor.execute(path.read_text())
                cursor.execute("INSERT INTO seckill_migrations VALUES (%s, %s)",
                               (version, path.stem))
            yield url, cursor
    finally:
        env.run_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.mark.parametrize("has_old_worker", [False, True])
def test_stored_payments_are_converted_once_no_old_worker_runs(env, has_old_worker):
    ids = {state: generate_order_id(7) for state in ("paid", "expired")}
    with create_schema_4_database(env) as (url, cursor):
        def run_cli(*arguments):
            return env.run_cli(*arguments, variables={
                "SECKILL_DATABASE_URL": url, "SECKILL_REDIS_URL": "", "SECKILL_AMQP_URL": ""})

        def list_payment_rows():
            rows = map(json.loads, run_cli("payments", "list", "--json").stdout.splitlines())
            return {row["payment"]: (row["status"], row["subtotal"], row["refunded"])
                    for row in rows}

        cursor.execute(SCHEMA_4_ROWS, ids)
        if has_old_worker:
            cursor.execute("INSERT INTO workers VALUES ('old', now() + interval '1 minute', 0, 0)")
        run_cli("migrate")
        if has_old_worker:
            assert list_payment_rows()["other"][0] == "refund_due"
            cursor.execute("UPDATE active_format SET version = 2")

        assert list_payment_rows() == {"paid": ("accepted", 990, 100), "other": ("unmatched", 5, 0),
                                       "late": ("refund_due", 990, 0)}
        cursor.execute("SELECT buyer, refunded, is_refund_due FROM orders ORDER BY buyer")
        assert cursor.fetchall() == [("ann", 100, False), ("bob", 0, True)]
        cursor.execute("SELECT count(body), count(refund_body) FROM payments")
        assert cursor.fetchall() == [(3, 1)]


def test_a_refund_that_schema_4_recorded_can_still_fail(env):
    sale, payment = env.create_sale(), make_unique_name("pay")
    order = sale.buy_item("buyer")
    for type in ("payment.succeeded", "payment.refunded"):
        env.pay_order(order, payment=payment, type=type).expect(202)
    drain_queue(sale)
    env.run_sql("UPDATE payments SET refunds = NULL, subtotal = NULL WHERE id = %s", payment)

    env.pay_order(order, payment=payment, type="payment.refund_failed", amount=900).expect(202)
    sale.wait_for_order("buyer", state="refunded", refund_due=True, refunded=9000)


def test_what_an_older_worker_would_misread_is_refused_until_a_worker_binds_its_route(env):
    sale = env.create_sale()
    plain, taxed = sale.buy_item("plain"), sale.buy_item("taxed")
    notification = env.make_notification(taxed, subtotal=9900, amount=12000)
    with env.kill_temporarily("worker"), env.open_channel() as channel:
        channel.queue_unbind(sale.queue_name, "seckill", f"{sale.queue_name}.v2")
        env.http.send(notification).expect("503 unavailable")
        wait_until(lambda: env.pay_order(plain, payment=plain["id"]).status == 202)
    wait_until(lambda: env.http.send(notification).status == 202)
    for buyer in ("plain", "taxed"):
        sale.wait_for_order(buyer, state="paid")
