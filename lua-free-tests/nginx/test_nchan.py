"""nchan exports a hiredis of another version into the scope that all nginx modules share."""
import os
import subprocess

import pytest

from harness import make_unique_name, wait_until

NCHAN = os.environ.get("SECKILL_NCHAN_MODULE", "/usr/lib/nginx/modules/ngx_nchan_module.so")
LOCATIONS = """
    location = /publish { nchan_publisher; nchan_channel_id $arg_id; }
    location = /subscribe { nchan_subscriber longpoll; nchan_channel_id $arg_id; }
"""


@pytest.mark.parametrize("modules", [(NCHAN, "@module@"), ("@module@", NCHAN)],
                         ids=["nchan_first", "nchan_last"])
def test_both_modules_work_in_either_order(env, modules):
    node = env.start_nginx(main="".join(f"load_module {path};" for path in modules),
                           server=LOCATIONS, workers=1)
    sale, channel = env.create_sale(stock=1, gate=2).route_via(node), make_unique_name("channel")

    order = sale.buy_item("alice")
    node.http.post(f"/publish?id={channel}", order["id"].encode()).expect(201, 202)

    assert node.http.get(f"/subscribe?id={channel}").body.decode() == order["id"]
    wait_until(lambda: sale.request_token("bob").outcome == "409 all_held")


def test_the_module_neither_exports_nor_imports_hiredis(env):
    def list_symbols(flag):
        lines = subprocess.run(["nm", "--dynamic", flag, env.settings.module], check=True,
                               capture_output=True, text=True).stdout.splitlines()
        return {line.split()[-1] for line in lines}

    assert list_symbols("--defined-only") == {"ngx_http_seckill_module", "ngx_modules",
                                              "ngx_module_names", "ngx_module_order"}
    assert not [name for name in list_symbols("--undefined-only")
                if name.startswith(("redis", "sds", "freeReply"))]
