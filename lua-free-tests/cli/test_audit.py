"""`audit` must fail for every kind of discrepancy, since every other test relies on it."""
import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import make_buyers
from harness.cli import ExitCode, expect_failure, make_unreachable, run_json

pytestmark = pytest.mark.quick


@pytest.fixture
def sale(env):
    """Five units: ann's is paid, and bob's is unpaid."""
    sale = env.create_sale(stock=5)
    env.pay_order(sale.buy_item("ann")).expect(202)
    sale.buy_item("bob")
    sale.wait_for_order("ann", state="paid")
    assert run_json(env, "audit", sale.name).items() >= {
        "ok": True, "stock": 5, "left": 3, "unpaid": 1, "paid": 1, "faults": []}.items()
    return sale


def run_audit(sale, code, *flags):
    result = sale.env.run_cli("audit", sale.name, "--json", *flags, check=False)
    assert result.returncode == code, result.stdout + result.stderr
    return json.loads(result.stdout)


def list_faults(sale):
    return {fault["kind"]: fault["detail"] for fault in run_audit(sale, ExitCode.FAULT)["faults"]}


@contextlib.contextmanager
def preserve_key(env, key):
    saved = env.redis.dump(key)
    try:
        yield key
    finally:
        env.redis.delete(key)
        if saved:
            env.redis.restore(key, 0, saved)


@contextlib.contextmanager
def inject_sql(sale, change, undo):
    """Runs statements with the schema's triggers disabled."""
    number = sale.number
    prefix = "SET session_replication_role = replica;"
    sale.env.run_sql(prefix + change.format(sale=number))
    try:
        yield
    finally:
        sale.env.run_sql(prefix + undo.format(sale=number))


def test_each_discrepancy_in_redis_is_reported(env, sale):
    redis = env.redis
    keys = {kind: sale.format_key(kind) for kind in ("counters", "holds", "sale", "applied")}
    ann_hold, bob_hold = redis.hmget(keys["holds"], "ann", "bob")
    unpaid_ann_hold = ann_hold[:20] + b"\x01" + ann_hold[21:]
    item = b"default\xac\x4d"  # Its name and price, which its stock follows.
    record_of_six = redis.get(keys["sale"]).replace(item + b"\x05", item + b"\x06")

    def replace_bob_with_eve(key):
        redis.hdel(key, "bob")
        redis.hset(key, "eve", bob_hold)

    # A worker would repair some of these.
    with env.kill_temporarily("worker"):
        for kind, corrupt, expected in [
                ("counters", lambda key: redis.setrange(key, 11, b"\x02"),
                 {"missing_units": "has 2"}),
                ("counters", lambda key: redis.setrange(key, 11, b"\x04"),
                 {"surplus_units": "has 4"}),
                ("counters", lambda key: redis.setrange(key, 7, b"\x02"),
                 {"paid_counter": "2 paid"}),
                ("holds", lambda key: redis.hdel(key, "bob"), {"missing_hold": '"bob"'}),
                ("holds", lambda key: redis.hset(key, "bob", ann_hold),
                 {"wrong_hold": "names another"}),
                ("holds", lambda key: redis.hset(key, "ann", unpaid_ann_hold),
                 {"wrong_hold": "different"}),
                ("holds", lambda key: redis.hset(key, b"\x1b\xff", bob_hold),
                 {"stray_hold": r"\x1b\xff"}),
                ("holds", replace_bob_with_eve, {"missing_hold": '"bob"', "stray_hold": '"eve"'}),
                ("sale", lambda key: redis.set(key, record_of_six), {"record": "stock differ"}),
                ("applied", lambda key: redis.incr(key), {"log_position": "the log ends at"}),
        ]:
            with preserve_key(env, keys[kind]) as key:
                corrupt(key)
                found = list_faults(sale)
                assert found.keys() == expected.keys()
                assert all(expected[name] in detail for name, detail in found.items()), found

        for kind in ("counters", "sale", "applied"):
            with preserve_key(env, keys[kind]) as key:
                redis.delete(key)
                assert not run_audit(sale, ExitCode.PENDING, "--wait=0")["ok"]
        with preserve_key(env, keys["applied"]) as key:
            redis.decr(key)
            assert "not reached Redis" in run_audit(sale, ExitCode.PENDING,
                                                    "--wait=0")["waiting_for"]


def test_each_discrepancy_in_postgres_is_reported(env, sale):
    where_bob = "WHERE sale = {sale} AND buyer = 'bob'"
    with inject_sql(sale, f"UPDATE orders SET quantity = 5 {where_bob}",
                    f"UPDATE orders SET quantity = 1 {where_bob}"):
        assert "orders hold 6 units" in list_faults(sale)["oversold"]
        assert "FAULT oversold" in env.run_cli("audit", sale.name, check=False).stdout
    with inject_sql(sale, "UPDATE items SET unpaid = 2 WHERE sale = {sale}",
                    "UPDATE items SET unpaid = 1 WHERE sale = {sale}"):
        assert list_faults(sale).keys() == {"item_counts"}
    with inject_sql(sale, f"UPDATE orders SET item = 7 {where_bob}",
                    f"UPDATE orders SET item = 0 {where_bob}"):
        assert "unknown_item" in list_faults(sale)

    (index,), = env.run_sql("SELECT pg_get_indexdef('orders_one_live_per_buyer'::regclass)")
    with inject_sql(
            sale,
            f"DROP INDEX orders_one_live_per_buyer; UPDATE orders SET buyer = 'ann' {where_bob}",
            "UPDATE orders SET buyer = 'bob' WHERE sale = {sale} AND state = 'unpaid';" + index):
        assert list_faults(sale) == {
                "second_order": 'buyer "ann" has 2 live orders, for 2 units'}


def test_the_result_is_pending_until_the_sale_is_quiescent(env):
    sale = env.create_sale()
    with env.kill_temporarily("worker"):
        sale.post_order("ann").expect(202)
        assert "journal" in expect_failure(env, ExitCode.PENDING, "audit", sale.name,
                                           "--wait=100ms")
    assert run_json(env, "audit", sale.name)["unpaid"] == 1
    expect_failure(env, ExitCode.UNAVAILABLE, "audit", sale.name, "--wait=0",
                   variables=make_unreachable(env, "redis"))


def test_concurrent_purchases_cause_no_false_discrepancy(env):
    sale = env.create_sale(stock=1000, pay_within="50ms", grace="0")
    codes = set()
    with ThreadPoolExecutor() as pool:
        purchases = pool.submit(
            lambda: [sale.post_order(buyer).expect(202) for buyer in make_buyers(200)])
        while not purchases.done():
            codes.add(env.run_cli("audit", sale.name, "--wait=50ms", check=False).returncode)
        purchases.result()
    assert codes and codes <= {0, ExitCode.PENDING}
