"""The admin server: its keys, its record of changes, its listener and its limits."""
import contextlib
import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Client, Request, wait_until
from harness.admin import SPEC, AdminClient
from harness.environment import make_unique_name
from stacklib.product import build_product_environment
from stacklib.settings import HOST, ROOT


def create_key(env, scope):
    name = make_unique_name("key")
    return name, env.run_cli("admin-key", "create", name, "--scope", scope).stdout.strip()


def test_a_key_is_stored_hashed_limited_to_its_scope_and_revoked(env):
    sale = env.create_sale()
    name, key = create_key(env, "read")
    reader = AdminClient(env, key)
    assert reader.get("key").expect(200)["name"] == name
    reader.post(f"sales/{sale.name}/pause").expect("403 forbidden")
    assert reader.get(f"sales/{sale.name}").expect(200)["state"] == "open"
    assert key[-32:] not in str(env.run_sql("SELECT admin_keys::text FROM admin_keys"))
    assert env.run_cli("admin-key", "create", name, "--scope", "write", check=False).returncode == 4

    env.run_cli("admin-key", "revoke", name)
    reader.get("sales").expect("401 unauthorized")
    keys = json.loads(env.run_cli("admin-key", "list", "--json").stdout)
    assert [row["revoked_at"] is not None for row in keys if row["name"] == name] == [True]
    assert env.run_cli("admin-key", "revoke", "never-was", check=False).returncode == 3


def test_every_route_is_documented_and_needs_a_key(env):
    source = (ROOT / "worker/admin/routes.c").read_text()
    routes = SPEC.list_routes()
    assert len(routes) == source.count(".handler = ")
    for method, path in routes:
        AdminClient(env, "wrong").send(method, path.lstrip("/")).expect("401 unauthorized")
    env.http.get(f"{SPEC.base_path}/sales").expect("401 unauthorized")
    env.http.get(f"{SPEC.base_path}/nothing").expect("404 not_found")
    refused = env.http.send(Request("PUT", f"{SPEC.base_path}/sales", {}, b"{}"))
    assert (refused.outcome, refused.headers["allow"]) == ("405 method_not_allowed", "GET, POST")


def test_each_change_is_recorded_with_its_keys_name(env):
    sale = env.create_sale()
    name, key = create_key(env, "write")
    writer = AdminClient(env, key)
    writer.send("PATCH", f"sales/{sale.name}", {"title": "new"}).expect(200)
    writer.post("sales/never-was/end").expect("404 not_found")
    writer.get(f"sales/{sale.name}").expect(200)
    changes = [row for row in writer.list_all("changes", limit=7) if row["key"] == name]
    assert [(row["method"], row["path"], row["body"], row["status"]) for row in changes] == [
        ("POST", "sales/never-was/end", None, 404),
        ("PATCH", f"sales/{sale.name}", '{"title": "new"}', 200)]


def test_slow_clients_and_slow_requests_delay_nobody_else(admin, env):
    sale = env.create_sale()
    port = env.settings.get_port("admin")
    orders = [sale.buy_item(f"buyer-{index}") for index in range(4)]
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(4) as pool:
        for _ in range(50):
            stalled = stack.enter_context(socket.create_connection((HOST, port)))
            stalled.sendall(b"POST /sales HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{")
        with env.freeze_temporarily("worker"):
            cancels = [pool.submit(admin.post, f"orders/{order['id']}/cancel") for order in orders]
            wait_until(lambda: [row["status"] for row in admin.get(
                "changes", limit=4).expect(200)["data"]] == [None] * 4)
            assert len(admin.list_all("orders", sale=sale.name)) == 4
            assert not any(cancel.done() for cancel in cancels)
        assert [cancel.result().status for cancel in cancels] == [200] * 4


def test_the_first_request_after_a_restart_of_postgres_succeeds(admin, env):
    admin.get("key").expect(200)
    env.kill_service("postgres")
    env.start_service("postgres")
    admin.get("key").expect(200)


def test_a_body_past_the_limit_is_refused_before_it_is_sent(env):
    with Client(env.settings.get_port("admin")).connect() as connection:
        connection.send(Request("POST", "/sales", {"Content-Length": str(2**20 + 1)}))
        connection.receive().expect("413 too_large")


@pytest.mark.parametrize("address", ["0.0.0.0:9146", "[::]:9146", "shop.example:80", "9146",
                                     "127.0.0.1:0", "unix:"])
def test_it_refuses_an_address_that_is_not_local(env, address):
    result = env.run_cli("admin", "--listen", address, check=False)
    assert result.returncode == 2 and "--listen" in result.stderr


def test_it_serves_a_unix_socket_again_after_a_crash(env):
    path = env.directory / "a.sock"
    command = [env.settings.seckill, "admin", "--listen", "unix:a.sock"]
    for stop in (subprocess.Popen.kill, subprocess.Popen.terminate):
        with subprocess.Popen(command, env=build_product_environment(env.settings), text=True,
                              cwd=env.directory, stderr=subprocess.PIPE) as server:
            try:
                assert "listening" in server.stderr.readline()
                assert env.run_cli(*command[1:], cwd=env.directory, check=False).returncode == 4
                response = subprocess.check_output([
                    "curl", "--silent", "--noproxy", "*", "--unix-socket", path.name, "-H",
                    f"Authorization: bearer {env.variables['SECKILL_ADMIN_KEY']}",
                    "http://localhost/key"], cwd=env.directory)
                assert json.loads(response)["scope"] == "write"
            finally:
                stop(server)
                server.stderr.read()
    assert server.returncode == 0
