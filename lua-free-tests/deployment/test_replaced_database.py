"""The workers get another deployment's database, or a backup of their own."""
import contextlib
import json
import re

import psycopg2
import pytest

from harness import count_outcomes, make_buyers, start_private_stack, wait_until
from harness.cli import ExitCode, expect_failure, make_create_arguments, make_unreachable
from harness.epochs import wait_until_reopened
from harness.queue import drain_queue


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with start_private_stack(tmp_path_factory) as started:
        yield started


def get_database_url(env, name):
    return re.sub(r"/seckill\b(?![:@])", f"/{name}", env.settings.database_url)


def run_maintenance_sql(env, *statements):
    with contextlib.closing(psycopg2.connect(get_database_url(env, "postgres"))) as connection:
        connection.autocommit = True
        for statement in statements:
            connection.cursor().execute(statement)


def find_deployment_ids(text):
    return set(re.findall(r"deployment ([0-9a-f]{16})", text))


@pytest.fixture
def staging(env):
    """Variables that name a database of its own, but the stack's Redis and virtual host."""
    run_maintenance_sql(env, "CREATE DATABASE staging")
    variables = {"SECKILL_DATABASE_URL": get_database_url(env, "staging")}
    env.run_cli("migrate", variables={**variables, "SECKILL_REDIS_URL": "", "SECKILL_AMQP_URL": ""})
    yield variables
    run_maintenance_sql(env, "DROP DATABASE staging WITH (FORCE)")


def test_another_deployment_is_refused_and_takes_no_payment(env, staging):
    sale = env.create_sale()
    order = sale.buy_item("ann")
    with env.kill_temporarily("worker"):
        env.pay_order(order).expect(202)
        error = expect_failure(env, ExitCode.UNAVAILABLE, "worker", variables=staging)
        assert "virtual host" in error and len(find_deployment_ids(error)) == 2
    sale.wait_for_order("ann", state="paid")

    for command in (["migrate"], ["parked", "list"], make_create_arguments("foreign")):
        assert "seckill adopt" in expect_failure(env, ExitCode.REFUSED, *command, variables=staging)
    redis_error = expect_failure(env, ExitCode.REFUSED, "migrate",
                                 variables={**staging, "SECKILL_AMQP_URL": ""})
    assert "Redis" in redis_error and find_deployment_ids(redis_error) == find_deployment_ids(error)
    doctor = env.run_cli("doctor", check=False, variables=staging)
    assert find_deployment_ids(doctor.stdout) == find_deployment_ids(error)
    sale.buy_item("bob")


def test_nginx_publishes_nothing_while_its_redis_belongs_to_another_deployment(env):
    sale = env.create_sale()
    order, key = sale.buy_item("ann"), "seckill:{catalog}:deployment"
    own_id, foreign_id = env.redis.get(key).decode(), "00000000deadbeef"
    with env.kill_temporarily("worker"):
        env.redis.set(key, foreign_id)
        try:
            nginx = env.start_nginx(wait_ready=False)
            for queue in (sale.queue_name, "seckill.queue.0"):
                wait_until(lambda: re.search(f"{queue}: .*{foreign_id}", env.read_log(nginx)))
            assert find_deployment_ids(env.read_log(nginx)) == {own_id, foreign_id}
            wait_until(lambda: env.pay_order(order, type="payment.failed").status == 503)
        finally:
            env.redis.set(key, own_id)
    wait_until(lambda: nginx.http.send(env.make_notification(order, payment="one")).status == 202)
    sale.wait_for_order("ann", state="paid")


@pytest.mark.heavy
def test_adopting_stops_the_other_deployment(env, staging):
    env.kill_service("worker")
    worker = env.start_worker()
    wait_until(lambda: env.run_sql("SELECT 1 FROM workers WHERE id LIKE %s", f"%:{worker.pid}:%"))
    try:
        env.run_cli("adopt", variables=staging)
        assert worker.child.wait(20) == ExitCode.UNAVAILABLE
        assert len(find_deployment_ids(env.read_log(worker))) == 2
        env.run_cli("migrate", variables=staging)
    finally:
        worker.kill()
        env.run_cli("adopt")


def test_a_worker_stores_orders_while_it_cannot_check_redis(env):
    sale = env.create_sale()
    env.kill_service("worker")
    env.start_worker(**make_unreachable(env, "redis"))
    sale.post_order("ann").expect(202)
    wait_until(sale.export_orders)


def take_backup(env):
    with env.kill_temporarily("worker"):
        run_maintenance_sql(env, "CREATE DATABASE backup TEMPLATE seckill")


def restore_backup(env):
    run_maintenance_sql(env, "DROP DATABASE seckill WITH (FORCE)",
                        "ALTER DATABASE backup RENAME TO seckill")


def sell_paid_units(sale, buyers):
    assert count_outcomes(sale.post_orders(buyers)) == {"202": len(buyers)}
    orders = [sale.wait_for_order(buyer, state="unpaid") for buyer in buyers]
    for order in orders:
        sale.env.pay_order(order).expect(202)
    drain_queue(sale)
    return {order["id"] for order in orders}


def list_lost_orders(env, name):
    output = env.run_cli("sale", "recover", name, "--dry-run").stdout
    return {order["id"]: order["stored_state"] for order in map(json.loads, output.splitlines())}


def test_a_restored_backup_stops_its_sales_until_the_operator_decides(env):
    sale, restocked, unchanged = (env.create_sale(stock=100) for _ in range(3))
    sell_paid_units(sale, make_buyers(19, "early"))
    paid_later = sale.buy_item("paid-later")
    take_backup(env)
    env.pay_order(paid_later).expect(202)
    lost_ids = sell_paid_units(sale, make_buyers(70))
    restocked.buy_item("ann")
    lost_sale = env.create_sale()
    lost_sale.buy_item("ann")
    lost_sale_number = lost_sale.number
    env.sales.remove(lost_sale)
    last_seq = sale.list_events()[-1]["seq"]

    with env.kill_temporarily("worker"):
        restore_backup(env)
        queued = sale.post_order("queued").expect(202)
    wait_until(lambda: env.http.get_metrics().get("seckill_sales_with_data_loss") == 3)
    wait_until(lambda: sale.poll_order("nobody").status == 503)
    wait_until(lambda: sale.list_events()[-1]["data"]["order"]["id"] == queued["id"])
    assert sale.list_events()[-1]["seq"] > last_seq
    unchanged.buy_item("ann")

    audit = env.run_cli("audit", sale.name, check=False)
    assert audit.returncode == ExitCode.FAULT
    assert set(re.findall(r"missing_order: order (\w+)", audit.stdout)) == {
        *lost_ids, paid_later["id"]}
    assert "sale recover" in expect_failure(env, ExitCode.PENDING, "sale", "rebuild", sale.name)

    env.redis.flushall()  # The evidence is in PostgreSQL by now.
    assert list_lost_orders(env, sale.name) == {**dict.fromkeys(lost_ids),
                                                paid_later["id"]: "unpaid"}
    assert len(list_lost_orders(env, lost_sale.name)) == 1
    expect_failure(env, ExitCode.USAGE, "sale", "recover", sale.name)
    expect_failure(env, ExitCode.REFUSED, "sale", "recover", unchanged.name, "--restock")
    env.run_cli("sale", "recover", lost_sale.name, "--restock")
    env.run_cli("sale", "recover", restocked.name, "--restock", "--wait=0", check=False)
    assert "off: 70" in env.run_cli("sale", "recover", sale.name, "--write-off").stdout

    sale.wait_for_status(stock=30, left=9)
    sale.wait_for_order("paid-later", state="paid")
    restocked.wait_for_status(stock=100, left=100)
    wait_until(lambda: env.http.get_metrics()["seckill_sales_with_data_loss"] == 0)
    newer = env.create_sale()
    newer.buy_item("ann")
    assert newer.number > lost_sale_number and newer.list_events()[0]["seq"] == 1


def test_event_numbers_are_not_reused_after_a_restore_that_redis_cannot_prove(env):
    forgotten, verified = env.create_sale(), env.create_sale()
    forgotten.buy_item("ann")
    verified.buy_item("ann")
    take_backup(env)
    forgotten.buy_item("lost")
    last_seq, epoch = forgotten.list_events()[-1]["seq"], forgotten.epoch
    with env.kill_temporarily("worker"):
        env.redis.delete(*env.redis.keys(f"seckill:{{{forgotten.number}}}:*"))
        restore_backup(env)
    wait_until_reopened(forgotten, epoch)
    for sale in (forgotten, verified):
        sale.buy_item("bob")
    assert forgotten.list_events()[-1]["seq"] > last_seq
    assert [event["seq"] for event in verified.list_events()] == [1, 2]


@pytest.mark.heavy
def test_a_running_worker_notices_a_backup_from_before_the_latest_rebuild(env):
    sale = env.create_sale()
    take_backup(env)
    order = sale.buy_item("ann")
    env.run_cli("sale", "rebuild", sale.name)
    restore_backup(env)
    wait_until(lambda: "stopping sale " + sale.name in env.read_log("worker"))
    wait_until(lambda: sale.poll_order("ann").status == 503)
    assert list_lost_orders(env, sale.name) == {order["id"]: None}
    env.run_cli("sale", "recover", sale.name, "--write-off")
    sale.wait_for_status(stock=9, left=9)


@pytest.mark.heavy
@pytest.mark.parametrize("flush", [True, False])
def test_a_rebuild_fits_in_the_memory_that_the_live_sale_needed(env, flush):
    count = 40_000
    sale = env.create_sale(stock=count, pay_within="1h")
    assert count_outcomes(sale.post_orders(make_buyers(count))) == {"202": count}
    drain_queue(sale)
    epoch = sale.epoch
    env.redis.config_set("maxmemory", int(env.redis.info("memory")["used_memory"] / 0.9))
    try:
        if flush:
            env.redis.flushall()
        else:
            env.redis.delete(sale.format_key("applied"))
        wait_until(lambda: sale.poll_order("buyer-0").status == 503)
        sale.wait_for_order("buyer-0", state="unpaid", timeout_s=30)
        assert sale.epoch == epoch + 1
    finally:
        env.redis.config_set("maxmemory", 0)
