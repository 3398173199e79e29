"""Redis loses data in mid-sale. Every 202 is kept, and the sale reopens automatically."""
import pytest

from harness import count_outcomes, make_buyers, wait_until
from harness.cli import ExitCode
from harness.epochs import get_binding, get_rebuild_state, start_rebuild, wait_until_reopened
from harness.load_generator import LoadGenerator
from harness.ports import find_free_port
from stacklib.settings import HOST


def restart_empty(env):
    env.kill_service("redis")
    (env.stack["redis"].home / "dump.rdb").unlink()
    env.start_service("redis")


def restart_from_the_old_snapshot(env):
    env.kill_service("redis")
    env.start_service("redis")
    assert env.redis.dbsize() > 0


def flush_redis(env):
    env.redis.flushall()


def become_primary_again(env):
    """The run_id stays and master_replid changes, as after a failover and a failback."""
    with env.redis.pipeline(transaction=False) as pipeline:
        pipeline.execute_command("REPLICAOF", HOST, find_free_port())
        pipeline.execute_command("REPLICAOF", "NO", "ONE").execute()


@pytest.fixture
def save_snapshot(env):
    yield env.redis.save
    (env.stack["redis"].home / "dump.rdb").unlink(missing_ok=True)


@pytest.mark.parametrize("fault", [
    restart_empty, restart_from_the_old_snapshot, flush_redis,
    pytest.param(become_primary_again, marks=pytest.mark.heavy),
])
def test_a_rebuild_restores_every_order(env, save_snapshot, fault):
    sale, small = env.create_sale(stock=100_000, max_attempts=1), env.create_sale(stock=2)
    save_snapshot()
    orders = {buyer: sale.buy_item(buyer) for buyer in ("unpaid", "paid", "cancelled")}
    env.pay_order(orders["paid"]).expect(202)
    sale.cancel_order("cancelled", orders["cancelled"]["id"]).expect(202)
    epoch = sale.epoch

    with LoadGenerator(sale) as load:
        # Some accepted orders then exist only in the queue.
        with env.freeze_temporarily("worker"):
            load.wait_for_status(202, count=10)
            assert count_outcomes(small.post_orders(make_buyers(2))) == {"202": 2}
            fault(env)
        load.wait_for_status(503)
        env.pay_order(orders["unpaid"]).expect(202)
        wait_until_reopened(sale, epoch)
        load.wait_for_status(202, count=5)

    assert load.outcomes == {"202", "503 unavailable"}
    load.assert_accepted_orders_stored()
    for buyer, state in (("unpaid", "paid"), ("paid", "paid"), ("cancelled", "cancelled")):
        sale.wait_for_order(buyer, id=orders[buyer]["id"], state=state)
    sale.post_order("cancelled").expect("409 attempts_exhausted")
    small.wait_for_status(left=0)
    assert count_outcomes(small.post_orders(make_buyers(4))) == {"200": 2, "409 all_held": 2}


def test_a_sale_newer_than_the_snapshot_is_unavailable_and_not_unknown(env, save_snapshot):
    env.create_sale()
    save_snapshot()
    newer = env.create_sale()
    with env.freeze_temporarily("worker"):
        restart_from_the_old_snapshot(env)
        node = env.start_nginx(wait_ready=False)
        wait_until(lambda: node.http.get_metrics()['seckill_link_up{link="redis"}'])
        newer.route_via(node).post_order("buyer").expect("503 unavailable")
    wait_until(lambda: node.http.get("/seckill/sales/unknown").status == 404)
    wait_until(lambda: newer.post_order("buyer").status in (200, 202))


def test_any_missing_key_triggers_a_rebuild_of_only_that_sale(env):
    """A missing key is never read as zero. An applied number of zero would replay the release,
    and a snapshot of zero would mark a successful reservation as failed."""
    orphaned = env.create_sale(stock=1)
    with env.open_channel() as channel:
        channel.queue_unbind(*get_binding(orphaned, 1))
        orphaned.post_order("alice").expect("503 unavailable")
        channel.queue_bind(*get_binding(orphaned, 1))
    assert env.redis.delete(*env.redis.keys(orphaned.format_key("snapshot:*"))) == 1

    damaged = {kind: env.create_sale(stock=3) for kind in ("applied", "counters", "sale")}
    unaffected = env.create_sale()
    for sale in damaged.values():
        sale.buy_item("alice")
        sale.cancel_order("bob", sale.buy_item("bob")["id"]).expect(202)
        sale.wait_for_order("bob", state="cancelled")
    env.redis.delete(*(sale.format_key(kind) for kind, sale in damaged.items()))

    for sale in damaged.values():
        wait_until(lambda: sale.poll_order("alice").status == 503)
    unaffected.buy_item("alice")
    for sale in damaged.values():
        wait_until_reopened(sale, epoch=1)
        assert sale.get_units_left() == [2]
        assert env.redis.keys(f"seckill:{{{sale.number}}}:1:*") == []
    wait_until_reopened(orphaned, epoch=1)
    assert (orphaned.get_units_left(), orphaned.export_orders()) == ([1], [])
    assert get_rebuild_state(unaffected) == (1, "open")
    # The periodic audit would also rebuild these sales, but only after they had sold wrongly.
    log = env.read_log("worker")
    assert not any(f"{sale.name} after a failed audit" in log
                   for sale in (orphaned, *damaged.values()))


def test_the_operator_rebuilds_and_lowers_stock_behind_a_backlog_and_no_202_is_lost(env):
    rebuilt, lowered = env.create_sale(stock=100_000), env.create_sale(stock=100_000)
    env.kill_service("worker")

    with LoadGenerator(rebuilt) as first, LoadGenerator(lowered) as second:
        first.wait_for_status(202, count=10)
        second.wait_for_status(202, count=10)
        for command in (["rebuild", rebuilt.name], ["set", lowered.name, "--stock", 1]):
            pending = env.run_cli("sale", *command, "--wait", "100ms", check=False)
            assert pending.returncode == ExitCode.PENDING, pending.stderr
        env.start_service("worker")
        wait_until_reopened(rebuilt, epoch=1)
        first.wait_for_status(202)
        second.wait_for_status(409)

    first.assert_accepted_orders_stored()
    second.assert_accepted_orders_stored()
    assert lowered.get_status()["stock"] == len(lowered.export_live_orders()) >= 10


@pytest.mark.heavy
def test_the_load_of_a_huge_sale_may_exceed_the_default_timeout(env):
    """A lock simulates the sort of millions of orders."""
    sale = env.create_sale(stock=2)
    env.run_sql("UPDATE event_cursors SET event = 5000000 WHERE sale = %s", sale.number)
    env.run_sql("UPDATE logs SET last_event = 5000000 WHERE sale = %s", sale.number)

    with env.connect_postgres() as locker:
        locker.cursor().execute("LOCK orders")
        epoch = start_rebuild(sale)
        wait_until(lambda: env.run_sql("SELECT 1 FROM pg_stat_activity WHERE query LIKE 'DECLARE%' "
                                       "AND query_start < now() - interval '11 s'"), 60, 0.2)

    wait_until_reopened(sale, epoch)
    assert get_rebuild_state(sale) == (epoch + 1, "open")
