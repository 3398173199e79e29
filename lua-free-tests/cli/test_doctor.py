"""`doctor` passes a healthy stack, and finds each setting that would break an invariant."""
import contextlib
import json
import re
import time

import psycopg2.extras
import pytest

from harness import wait_until
from harness.broker import apply_policy, suspend_queue
from harness.cli import ExitCode, create_redis_user, expect_failure, make_unreachable
from harness.epochs import get_binding


def list_failures(env, **variables):
    """The failed checks: {"SERVER CHECK": "DETAIL ADVICE"}."""
    result = env.run_cli("doctor", "--json", check=False, variables=variables)
    report = json.loads(result.stdout)
    failed = {f"{check['server']} {check['check']}": f"{check['detail']} {check['advice']}"
              for check in report["checks"] if check["result"] == "fail"}
    assert not re.search("delet|purg|empty", " ".join(
        check["advice"] or "" for check in report["checks"] if check["server"] == "RabbitMQ"))
    assert (result.returncode, report["ok"]) == ((ExitCode.FAULT, False) if failed else (0, True))
    return failed


@pytest.fixture(autouse=True)
def require_healthy_stack(env):
    wait_until(lambda: list_failures(env) == {})
    yield
    wait_until(lambda: list_failures(env) == {})


@contextlib.contextmanager
def alter_database(env, change, undo):
    env.run_sql(change)
    env.run_sql("SELECT pg_reload_conf()")
    try:
        yield
    finally:
        env.run_sql(undo)
        env.run_sql("SELECT pg_reload_conf()")


def test_each_server_that_is_down_is_reported_and_the_rest_are_checked(env):
    for service, name in (("postgres", "PostgreSQL"), ("redis", "Redis"), ("amqp", "RabbitMQ")):
        assert list_failures(env, **make_unreachable(env, service)).keys() == {f"{name} connection"}
    report = env.run_cli("doctor", check=False, variables=make_unreachable(env, "redis")).stdout
    assert re.search(r"^fail +Redis +connection: .*\n +-> check SECKILL_REDIS_URL", report, re.M)


def test_postgres_must_be_durable_and_keep_its_constraints(env):
    for setting in ("fsync", "full_page_writes", "synchronous_commit"):
        with alter_database(env, f"ALTER SYSTEM SET {setting} = off",
                            f"ALTER SYSTEM RESET {setting}"):
            wait_until(lambda: list_failures(env).keys() == {f"PostgreSQL {setting}"})
    for trigger in ("orders_count_when_updated", "payments_are_never_deleted"):
        alter = f"ALTER TABLE {trigger.split('_')[0]}"
        with alter_database(env, f"{alter} DISABLE TRIGGER {trigger}",
                            f"{alter} ENABLE TRIGGER {trigger}"):
            assert trigger in list_failures(env)["PostgreSQL constraints"]


def test_an_asynchronous_replica_and_clock_skew_are_warnings(env):
    def run_doctor(**variables):
        return env.run_cli("doctor", variables=variables).stdout

    standby = "warn  PostgreSQL  synchronous standby"
    assert standby not in run_doctor()
    with contextlib.closing(psycopg2.connect(
            env.settings.database_url,
            connection_factory=psycopg2.extras.PhysicalReplicationConnection)):
        assert standby in run_doctor()

    # Moves the time in TIME's reply about three years into the past.
    proxy = env.start_proxy("redis")
    prefix = int(time.time()) // 10 ** 8
    proxy.rewrites = {b"$10\r\n%d" % prefix: b"$10\r\n%d" % (prefix - 1)}
    assert re.search(r"^warn +Redis +clock: \d+ ms behind", run_doctor(SECKILL_REDIS_URL=proxy.url),
                     re.MULTILINE)


def test_a_database_in_another_encoding_and_without_tables(env):
    url = re.sub(r"/seckill\b(?![:@])", "/latin", env.settings.database_url)
    with alter_database(env, "CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1'",
                        "DROP DATABASE latin WITH (FORCE)"):
        assert list_failures(env, SECKILL_DATABASE_URL=url).keys() == {
            "PostgreSQL encoding", "PostgreSQL schema"}
        assert "seckill migrate" in expect_failure(env, ExitCode.UNAVAILABLE, "sale", "list",
                                                   "--database-url", url)


def test_redis_must_allow_every_command_and_never_evict(env):
    with create_redis_user(env, "+@all -@scripting") as url:
        assert list_failures(env, SECKILL_REDIS_URL=url) == {}
    with create_redis_user(env, "+@all -copy -bitfield") as url:
        assert "COPY BITFIELD refused" in list_failures(env,
                                                        SECKILL_REDIS_URL=url)["Redis commands"]
    assert env.redis.keys("*doctor*") == []

    with env.freeze_temporarily("worker"):
        env.redis.config_set("maxmemory-policy", "allkeys-lru")
        try:
            assert "may evict" in list_failures(env)["Redis connection"]
        finally:
            env.redis.config_set("maxmemory-policy", "noeviction")


def test_every_queue_needs_a_worker_and_the_right_type(env):
    with env.kill_temporarily("worker"), env.open_channel() as channel:
        queues = {f"RabbitMQ seckill.queue.{number}" for number in range(4)}
        wait_until(lambda: list_failures(env).keys() >= queues)
        channel.queue_delete("seckill.parked")
        assert "seckill migrate" in list_failures(env)["RabbitMQ seckill.parked"]
        channel.queue_declare("seckill.parked", durable=True)
        failure = list_failures(env)["RabbitMQ topology"]
        assert "inequivalent" in failure and "virtual host of its own" in failure
        channel.queue_delete("seckill.parked")
        env.run_cli("migrate")


def test_every_missing_binding_is_reported_in_one_run(env):
    bound, *unbound = (env.create_sale() for _ in range(4))
    with env.open_channel() as channel:
        for sale in unbound:
            channel.queue_unbind(*get_binding(sale, sale.epoch))
        report = env.run_cli("doctor", check=False).stdout
        for sale in unbound:
            channel.queue_bind(*get_binding(sale, sale.epoch))
    assert re.findall(r"sale (\S+) has lost its route", report).count(bound.name) == 0
    assert all(f"sale {sale.name} has lost its route" in report for sale in unbound)


@pytest.mark.parametrize("request_bytes", [b"seckill.queue.2", b"x-dead-letter-strategy"])
def test_a_broker_timeout_is_reported_as_such(env, request_bytes):
    proxy = env.start_proxy("amqp")
    proxy.add_trigger(request_bytes, "hold")
    [failure] = list_failures(env, SECKILL_AMQP_URL=proxy.url).values()
    assert "timed out" in failure and "cluster_status" in failure


def test_a_queue_that_stores_nothing_is_not_blamed_on_the_worker(env):
    with suspend_queue(env, "seckill.queue.1"):
        failures = list_failures(env)
    assert failures.keys() == {"RabbitMQ seckill.queue.1"}
    assert "free disk space" in failures["RabbitMQ seckill.queue.1"]


def test_a_policy_that_drops_messages_is_reported(env):
    with apply_policy(env, r"^seckill\.queue\.", overflow="drop-head"):
        assert "drop its oldest" in list_failures(env)["RabbitMQ policy"]


def test_a_new_database_has_distinct_sale_numbers_and_must_not_share_tables(env):
    url = re.sub(r"/seckill\b(?![:@])", "/rehearsal", env.settings.database_url)
    postgres_only = {"SECKILL_DATABASE_URL": url, "SECKILL_REDIS_URL": "", "SECKILL_AMQP_URL": ""}
    latest = "SELECT last_value FROM sales_number_seq"
    with alter_database(env, "CREATE DATABASE rehearsal", "DROP DATABASE rehearsal WITH (FORCE)"), \
            contextlib.closing(psycopg2.connect(url)) as connection:
        connection.autocommit = True
        cursor = connection.cursor()
        cursor.execute("CREATE TABLE orders ()")
        assert "of its own" in env.run_cli("migrate", check=False, variables=postgres_only).stderr
        cursor.execute("DROP TABLE orders")
        env.run_cli("migrate", variables=postgres_only)
        cursor.execute(latest)
        assert cursor.fetchone()[0] not in (1, env.run_sql(latest)[0][0])


def test_a_broker_alarm_is_reported(env):
    with env.raise_broker_alarm(watermark="0.000001"):
        assert "alarm has blocked" in wait_until(
            lambda: list_failures(env).get("RabbitMQ publishing"))


def test_a_full_broker_disk_is_reported_as_the_only_cause(env):
    env.stack.run_rabbitmqctl("set_disk_free_limit", str(10 ** 18))
    try:
        failures = wait_until(lambda: list_failures(env))
    finally:
        env.stack.run_rabbitmqctl("set_disk_free_limit", "256MB")
    assert "low on disk" in failures["RabbitMQ publishing"]
    assert "seckill worker" not in " ".join(
        failure for check, failure in failures.items() if check.startswith("RabbitMQ"))
