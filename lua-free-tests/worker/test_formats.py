"""Data and programs of another release. `make check-upgrade` runs the released programs."""
import psycopg2
import pytest

from harness import wait_until
from harness.epochs import wait_until_reopened

CHANGE_LOG_HEADER = b"\x00\x01"
CHANGE_RECORD = b"\x07"
OLDER_WORKER_ERROR = "a worker of an older release is running"


def get_record_key(sale):
    return f"seckill:{{{sale.number}}}:sale"


def encode_old_record(sale, epoch):
    """The sale's record as version 1, in `epoch`. Each epoch here is a one-byte varint."""
    record = sale.env.redis.get(get_record_key(sale))
    epoch_offset = 1 + (sale.number.bit_length() + 6) // 7
    assert record[epoch_offset] == sale.epoch
    return b"\x01" + record[1:epoch_offset] + bytes([epoch]) + record[epoch_offset + 1:]


def test_an_old_record_is_rebuilt_in_a_higher_epoch_and_retired_keys_are_deleted(env):
    sale = env.create_sale()
    order, epoch = sale.buy_item("alice"), sale.epoch
    retired_keys = [sale.format_key(name) for name in ("bundles", "claims")]
    env.redis.hset(retired_keys[0], "field", "value")
    env.redis.sadd(retired_keys[1], "member")

    env.redis.set(get_record_key(sale), encode_old_record(sale, epoch + 5))

    wait_until_reopened(sale, epoch)
    assert sale.epoch == epoch + 6
    assert env.redis.exists(*retired_keys) == 0
    sale.wait_for_order("alice", id=order["id"], state="unpaid")


def test_settings_logged_in_an_old_format_take_effect_through_a_rebuild(env):
    sale = env.create_sale()
    epoch = sale.epoch
    record = encode_old_record(sale, epoch)
    assert len(record) < 128

    env.run_sql("""
        WITH renamed AS (UPDATE sales SET title = 'Renamed' WHERE number = %s),
        head AS (UPDATE logs SET last_change = last_change + 1 WHERE sale = %s RETURNING *)
        INSERT INTO changes SELECT sale, last_change, last_event, 0, now(), %s FROM head
        """, sale.number, sale.number,
                CHANGE_LOG_HEADER + CHANGE_RECORD + bytes([len(record)]) + record)

    wait_until_reopened(sale, epoch)
    sale.wait_for_status(title="Renamed")


def test_a_worker_stands_by_until_the_older_worker_has_stopped(env):
    sale = env.create_sale()
    with env.kill_temporarily("worker"):
        env.run_sql("""UPDATE active_format SET version = 1;
                       INSERT INTO workers VALUES ('older', now() + interval '1 minute', 0, 0)""")
        try:
            sale.post_order("alice").expect(202)
            worker = env.start_worker()
            wait_until(lambda: f"standing by: {OLDER_WORKER_ERROR}" in env.read_log(worker))
            assert OLDER_WORKER_ERROR in env.run_cli("sale", "pause", sale.name, check=False).stderr
            assert env.run_sql("SELECT paused FROM sales WHERE name = %s", sale.name) == [(False,)]
            assert sale.export_orders() == []
        finally:
            env.run_sql("DELETE FROM workers WHERE id = 'older'")
        sale.wait_for_order("alice", state="unpaid")
    assert env.run_sql("SELECT version FROM active_format") == [(2,)]


@pytest.mark.parametrize("statement", [
    "INSERT INTO workers VALUES ('older', now(), 0, 0)",
    "UPDATE sales SET stale_epoch = epoch",
    "UPDATE sales SET last_epoch = last_epoch + 1",
    "UPDATE sales SET step = 'loading'",
])
def test_an_older_worker_can_neither_join_nor_rebuild(env, statement):
    env.create_sale()
    with pytest.raises(psycopg2.Error, match="in format 2, and this program writes format 1"):
        env.run_sql(statement)


def test_a_worker_exits_when_the_schema_is_newer(env):
    with env.kill_temporarily("worker"):
        running = env.start_worker()
        env.create_sale().buy_item("alice")
        env.run_sql("INSERT INTO seckill_migrations (version, name) VALUES (999, 'future')")
        try:
            assert running.child.wait(timeout=20) > 0
            running.kill()
            restarted = env.run_cli("worker", check=False)
        finally:
            env.run_sql("DELETE FROM seckill_migrations WHERE version = 999")
    assert restarted.returncode > 0
    for output in (env.read_log(running), restarted.stderr):
        assert "the database is at version 999" in output
