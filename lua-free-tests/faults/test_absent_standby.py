"""PostgreSQL requires a synchronous standby that is not connected."""
import contextlib
import time

import pytest

from harness import wait_until

SESSIONS_PER_WORKER = 13  # docs/worker.md


@contextlib.contextmanager
def require_absent_standby(env):
    env.run_sql("ALTER SYSTEM SET synchronous_standby_names = 'absent'")
    env.run_sql("SELECT pg_reload_conf()")
    try:
        wait_until(lambda: count_sessions(env, "wait_event = 'SyncRep'"))
        yield
    finally:
        env.run_sql("ALTER SYSTEM RESET synchronous_standby_names")
        env.run_sql("SELECT pg_reload_conf()")


def count_sessions(env, condition="true"):
    return env.run_sql("SELECT count(*) FROM pg_stat_activity "
                       f"WHERE application_name = 'seckill' AND {condition}")[0][0]


@pytest.mark.parametrize("duration_s", [7, pytest.param(40, marks=pytest.mark.heavy)])
def test_the_sessions_stay_bounded_and_no_unreplicated_commit_is_exposed(env, duration_s):
    sale = env.create_sale()
    with require_absent_standby(env):
        deadline = time.monotonic() + duration_s
        sale.post_order("early").expect(202)
        wait_until(lambda: "synchronous_standby_names" in env.read_log("worker"))
        newcomer = env.start_worker()
        wait_until(lambda: "standing by" in env.read_log(newcomer))
        while time.monotonic() < deadline:
            assert count_sessions(env) <= SESSIONS_PER_WORKER + 1  # One is the newcomer's.
            time.sleep(0.1)
        assert sale.poll_order("early").expect(200)["state"] == "pending"
    sale.wait_for_order("early", state="unpaid")
