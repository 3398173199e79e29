"""scripts/stack and the demo behind `make run`, used from a shell."""
import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest
import redis

from harness import Client
from harness.environment import assert_no_alerts
from harness.ports import SECOND_STACK_OFFSET, get_base_port
from stacklib.server import is_port_free
from stacklib.settings import HOST, ROOT

BASE = get_base_port() + SECOND_STACK_OFFSET


def run_stack_command(*arguments, **variables):
    return subprocess.run([ROOT / "scripts/stack", *map(str, arguments)], cwd="/", text=True,
                          capture_output=True, env={**os.environ, **variables}, timeout=180)


def list_busy_ports():
    return [port for port in range(BASE, BASE + 20) if not is_port_free(port)]


def test_the_demo_prints_a_curl_line_that_buys_and_ctrl_c_stops_everything():
    with subprocess.Popen([ROOT / "scripts/run-demo", "--port", str(BASE)], text=True,
                          stdout=subprocess.PIPE) as demo:
        try:
            curl = next(line for line in demo.stdout if line.strip().startswith("curl"))
            bought = subprocess.run(curl, shell=True, capture_output=True, check=True)
            assert json.loads(bought.stdout)["state"] == "pending"
            line = next(line for line in demo.stdout if line.startswith("Logs are in"))
            directory = re.search(r"Logs are in (\S+)\.", line)[1]
            site = Client(BASE)
            sales = site.get("/seckill/sales").expect(200)
            assert sorted(sale["allocation"] for sale in sales) == ["draw", "instant", "queue"]
            assert site.get("/").headers["content-type"].startswith("text/html")
            site.get(site.get("/login").headers["location"]).expect(200)
            assert_no_alerts(Path(directory, "nginx.log").read_text())
        finally:
            demo.send_signal(signal.SIGINT)
            demo.stdout.read()  # Closing the pipe now would fail its last write.
    assert demo.returncode == 0
    assert list_busy_ports() == [] and not os.path.exists(directory)


def test_services_outlive_up_and_can_be_killed_and_started_in_a_private_directory(tmp_path):
    directory = tmp_path / "a stack"
    tmp_path.chmod(0o700)
    up = ("up", directory, "--port", BASE, "--only", "redis,postgres")
    try:
        assert run_stack_command(*up).returncode == 0
        assert list_busy_ports() == [BASE + 2, BASE + 4]
        assert "is running" in run_stack_command(*up).stderr

        assert run_stack_command("kill", directory, "postgres").returncode == 0
        assert list_busy_ports() == [BASE + 2]
        assert run_stack_command("start", directory, "postgres").returncode == 0
        assert run_stack_command("status", directory).returncode == 0
        assert "no service 'mysql'" in run_stack_command("kill", directory, "mysql").stderr
    finally:
        assert run_stack_command("down", directory).returncode == 0
    assert list_busy_ports() == []


def test_a_failed_up_names_the_cause_and_leaves_nothing_running(tmp_path):
    up = ("up", tmp_path, "--port", BASE, "--only", "redis,postgres")
    with socket.create_server((HOST, BASE + 4)):
        assert f"port {BASE + 4}" in run_stack_command(*up).stderr

    failed = run_stack_command(*up, SECKILL_REDIS_SERVER="false")
    assert failed.returncode == 1 and "redis exited" in failed.stderr
    assert list_busy_ports() == []


def test_the_stacks_redis_refuses_lua_and_its_postgres_is_durable(env):
    with pytest.raises(redis.exceptions.NoPermissionError):
        env.redis.execute_command("SCRIPT", "EXISTS", "0" * 40)
    assert env.run_sql("select current_setting('fsync'), current_setting('synchronous_commit'),"
                       " current_setting('server_encoding')") == [("on", "on", "UTF8")]
