"""The schema itself prevents overselling, a second live order and deletion, for any SQL."""
import threading

import psycopg2
import pytest

from harness import wait_until
from harness.queue import drain_queue, generate_order_id

INSERT = ("INSERT INTO orders (id, sale, item, buyer, state, quantity, attempt, amount, created_at,"
          " pay_by) VALUES (%(id)s, %(sale)s, {}, {}, 'unpaid', {}, 1, 0, now(), now())")
REOPEN = "UPDATE orders SET state = 'unpaid', closed_at = NULL"


def get_violated_constraint(connection, statement, **values):
    """The name of the constraint that `statement` violates. Nothing is committed."""
    with pytest.raises(psycopg2.IntegrityError) as raised:
        connection.cursor().execute(statement, values)
    connection.rollback()
    return raised.value.diag.constraint_name


@pytest.mark.quick
def test_each_invalid_statement_violates_a_named_constraint(env):
    sale = env.create_sale(items=["S=2", "M=1"])
    cancelled = sale.buy_item("cancelled", item="S")
    sale.cancel_order("cancelled", cancelled["id"]).expect(202)
    sale.wait_for_order("cancelled", state="cancelled")
    env.pay_order(sale.buy_item("paid", item="S")).expect(202)
    sale.buy_item("unpaid", item="S")
    drain_queue(sale)

    where_buyer = " WHERE sale = %(sale)s AND buyer = '{}'".format
    where_sale = " WHERE sale = %(sale)s"
    expected = {
        INSERT.format(0, "'new'", 1): "items_never_oversold",
        INSERT.format(1, "'new'", 2): "items_never_oversold",
        INSERT.format(1, "'new'", -1): "orders_are_in_range",
        INSERT.format(2, "'new'", 1): "orders_name_an_item",
        INSERT.format(1, "'paid'", 1): "orders_one_live_per_buyer",
        INSERT.format(1, "'unpaid'", 1): "orders_one_live_per_buyer",
        REOPEN + where_buyer("cancelled"): "items_never_oversold",
        REOPEN + ", item = 1, buyer = 'paid'"
        + where_buyer("cancelled"): "orders_one_live_per_buyer",
        "UPDATE orders SET quantity = 2" + where_buyer("paid"): "items_never_oversold",
        "UPDATE orders SET item = 1" + where_sale: "items_never_oversold",
        "UPDATE orders SET state = 'paid'" + where_buyer("unpaid"): "orders_have_paid_at_once_paid",
        "UPDATE orders SET state = 'expired'" + where_buyer("unpaid"):
            "orders_have_closed_at_unless_live",
        "UPDATE orders SET pay_by = NULL" + where_sale: "orders_have_pay_by_once_served",
        "UPDATE items SET stock = 1" + where_sale: "items_never_oversold",
        "UPDATE items SET unpaid = 0" + where_sale: "items_counts_follow_orders",
        "DELETE FROM items" + where_sale: "items_counts_follow_orders",
        "DELETE FROM orders" + where_sale: "orders_are_never_deleted",
        "TRUNCATE orders": "orders_are_never_deleted",
        "DELETE FROM payments" + where_sale: "payments_are_never_deleted",
        "UPDATE payments SET status = 'refund_due'" + where_sale: "payments_reason_fits_status",
    }
    values = {"id": generate_order_id(sale.number), "sale": sale.number}
    with env.connect_postgres() as connection:
        assert {statement: get_violated_constraint(connection, statement, **values)
                for statement in expected} == expected


def test_two_transactions_cannot_both_sell_the_last_unit(env):
    sale = env.create_sale(stock=1)
    number, violations = sale.number, []

    def insert_order(connection, buyer):
        violations.append(get_violated_constraint(connection, INSERT.format(0, f"'{buyer}'", 1),
                                                  id=generate_order_id(number), sale=number))

    with env.connect_postgres() as first, env.connect_postgres() as second:
        first.cursor().execute(INSERT.format(0, "'first'", 1),
                               {"id": generate_order_id(number), "sale": number})
        waiting_pid = second.get_backend_pid()
        thread = threading.Thread(target=insert_order, args=(second, "second"))
        thread.start()
        wait_until(lambda: env.run_sql("SELECT pg_blocking_pids(%s)", waiting_pid) != [([],)])
        first.commit()
        thread.join()
    assert violations == ["items_never_oversold"]
    env.run_sql("UPDATE orders SET state = 'cancelled', closed_at = now() WHERE sale = %s", number)


def test_a_transaction_waits_for_the_sale_lock_without_losing_its_queue(env):
    sale = env.create_sale()
    with sale.lock_change_log() as holder_pid:
        sale.post_order("buyer").expect(202)
        wait_until(lambda: env.run_sql(
            "SELECT 1 FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid)) "
            "AND now() - query_start > interval '6.5 s'", holder_pid), interval_s=0.1)
        assert sale.export_orders() == []
    sale.wait_for_order("buyer", state="unpaid")
    drain_queue(sale)
    assert "lost queue" not in env.read_log("worker")


def test_migrate_is_idempotent(env):
    before = env.run_sql("SELECT * FROM seckill_migrations ORDER BY version")
    env.run_cli("migrate")
    assert env.run_sql("SELECT * FROM seckill_migrations ORDER BY version") == before != []
