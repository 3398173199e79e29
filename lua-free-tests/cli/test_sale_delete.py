"""`sale delete`, and the triggers that keep hand-written SQL from deleting more."""
import psycopg2
import pytest

from harness.admin import AdminClient
from harness.cli import (ExitCode, expect_failure, make_create_arguments, make_sale_name, run_json,
                         sale_exists)

SALE_TABLES_SQL = """
    SELECT attrelid::regclass::text FROM pg_attribute JOIN pg_class ON oid = attrelid
    WHERE attname = 'sale' AND relkind = 'r'"""


def test_a_test_sale_is_deleted_with_its_payments_and_its_name_is_free(env):
    name, kept = make_sale_name(), env.create_sale()
    env.run_cli(*make_create_arguments(name, "--test", allocation="queue", stock=2))
    sale = env.register_sale(name)
    for buyer, state in (("ann", "unpaid"), ("bob", "unpaid"), ("cy", "waiting")):
        sale.post_order(buyer).expect(201)
        sale.wait_for_order(buyer, state=state)
    env.pay_order(sale.poll_order("ann").expect(200)).expect(202)
    sale.wait_for_order("ann", state="paid")
    kept.buy_item("ann")
    number = sale.number

    response = AdminClient(env).send("DELETE", f"sales/{name}")
    assert response.expect(200) == {"sale": name, "deleted": True}
    assert [table for table, in env.run_sql(SALE_TABLES_SQL)
            if env.run_sql(f"SELECT 1 FROM {table} WHERE sale = %s", number)] == []
    assert env.redis.keys(f"seckill:{{{number}}}:*") == []
    assert len(kept.export_orders()) == 1

    env.run_cli(*make_create_arguments(name, gate="off"))
    assert sale.number != number
    sale.buy_item("ann")


def test_an_ordinary_sale_is_deleted_only_without_payments_or_open_orders(env):
    paid, cancelled = env.create_sale(), env.create_sale()
    env.pay_order(paid.buy_item("ann")).expect(202)
    paid.wait_for_order("ann", state="paid")
    order = cancelled.buy_item("ann")
    for sale, reason in ((paid, "has payments"), (cancelled, "has unpaid")):
        assert reason in expect_failure(env, ExitCode.REFUSED, "sale", "delete", sale.name)
        assert sale.get_status()["state"] == "open"

    env.run_cli("orders", "cancel", order["id"])
    for statement, number, message in (
            ("DELETE FROM sales WHERE number = %s", paid.number, "has payments"),
            ("DELETE FROM sales WHERE number = %s", cancelled.number, "still in Redis"),
            ("UPDATE sales SET test = true WHERE number = %s", paid.number, "a test sale"),
            ("DELETE FROM orders WHERE sale = %s", paid.number, "cannot be deleted"),
            ("DELETE FROM payments WHERE sale = %s", paid.number, "cannot be deleted")):
        with pytest.raises(psycopg2.IntegrityError, match=message):
            env.run_sql(statement, number)

    assert run_json(env, "sale", "delete", cancelled.name)["deleted"]
    env.sales.remove(cancelled)
    assert not sale_exists(env, cancelled.name)


def test_deletion_covers_every_table_that_has_a_sale_column(env):
    assert env.run_sql(SALE_TABLES_SQL + """
        AND pg_get_functiondef('delete_sale_rows'::regproc) !~ ('DELETE FROM ' || relname || ' ')
        AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = attrelid
                        AND attnum = ANY (conkey) AND confdeltype = 'c')""") == []
