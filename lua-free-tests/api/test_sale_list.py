"""GET sales with more sales than a page holds. They would slow the shared stack down."""
import contextlib
import json
import re
import socket
from pathlib import Path

import pytest

from harness import Request, start_private_stack, wait_until

NAMES = [f"sale-{number:03}" for number in range(230)]


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with start_private_stack(tmp_path_factory) as started:
        yield started


def import_sales(env, names, item_count):
    items = [{"item": f"{number:064}", "stock": 1} for number in range(item_count)]
    env.run_cli("sale", "import", "-", input=json.dumps([
        {"sale": name, "starts": "now", "price": "1.00", "currency": "USD", "items": items}
        for name in names]))
    wait_until(lambda: set(names) <= set(env.http.list_sales() or ()), interval_s=0.3)


def test_the_list_is_paged_with_a_link_header(env):
    import_sales(env, NAMES, item_count=1)
    first = env.http.get("/seckill/sales")
    assert [sale["sale"] for sale in first.json] == NAMES[:200]
    assert first.headers["link"] == '<?after=sale-199>; rel="next"'
    assert list(env.http.list_sales()) == NAMES

    for cursor, expected in [("sale-197", NAMES[198:200]), ("sale-22z", []),
                             ("sale-20z", NAMES[210:]), ("", NAMES[:200])]:
        page = env.http.get(f"/seckill/sales?after={cursor}").expect(200)
        assert [sale["sale"] for sale in page] == expected


def read_private_memory_mb(pid):
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


@pytest.mark.heavy
def test_clients_that_never_read_are_disconnected_before_memory_grows(env):
    import_sales(env, [f"huge-{number:03}" for number in range(200)], item_count=64)
    node = env.start_nginx(workers=1, server="listen 127.0.0.2:@port@ sndbuf=16k;")
    [pid] = node.get_worker_pids()
    initial_mb = read_private_memory_mb(pid)
    request = Request("GET", "/seckill/sales").encode("a")

    with contextlib.ExitStack() as opened:
        clients, previous_tail = [], None
        for _ in range(45):
            # Each client holds a page of another snapshot, which shows another time.
            previous_tail = wait_until(lambda: (tail := node.http.get(
                "/seckill/sales?after=huge-198").body[-40:]) != previous_tail and tail)
            assert b"busy" not in previous_tail
            clients.append(opened.enter_context(socket.create_connection(
                ("127.0.0.2", node.ports[0]), timeout=10)))
            clients[-1].sendall(request)

        if "asan" not in Path(f"/proc/{pid}/maps").read_text():  # ASan keeps freed memory.
            assert read_private_memory_mb(pid) - initial_mb < 50
        assert not clients[0].makefile("rb").read().endswith(b"}]")
        assert len(node.http.list_sales()) >= 200
