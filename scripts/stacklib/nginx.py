"""nginx with the module loaded: the stack's own instances, and a base class for any other."""
import http.client
import os
import resource
from pathlib import Path

from . import provider_keys
from .product import find_asan_runtime, build_product_environment
from .server import Server
from .settings import HOST, ROOT, Settings, format_instance_name, write_private_file

MAX_OPEN_FILES = 32768

# Name: (key, requests per second, burst, routes). Every local client has the same address.
LIMITS = {
    "address": ("$binary_remote_addr", 200_000, 400_000, ""),
    "buying": ("$seckill_buyer", 10, 200, " routes=token,order,cancel"),
    "polling": ("$seckill_buyer", 100, 500, " routes=poll,qr"),
}

MAIN_TEMPLATE = """\
{main}
daemon off;
pid nginx.pid;
error_log stderr notice;
worker_processes {workers};
worker_rlimit_nofile {open_files};

events {{
    worker_connections {open_files};
}}

http {{
    access_log off;
    keepalive_requests 100000000;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    scgi_temp_path scgi;
    uwsgi_temp_path uwsgi;
    types {{
        text/html html;
        text/css css;
        text/javascript js mjs;
        application/json json;
        image/svg+xml svg;
        image/png png;
    }}

{http}
}}
"""

SITE_TEMPLATE = """\
    seckill_redis {redis_url};
    seckill_amqp {amqp_url};
    seckill_gate_key {gate};
    {zones}

    server {{
        listen {host}:{ports[0]} reuseport backlog=4096;
        listen {host}:{ports[1]} reuseport backlog=4096 http2;
        request_pool_size 8k;
        root {web};

        location /seckill/ {{
            seckill;
            seckill_buyer jwt {buyer} cookie=seckill_buyer;
            {limits}
        }}
        location = /seckill/payments {{
            seckill_payments standard {webhook};
        }}
        location = /seckill/payments/stripe {{
            seckill_payments stripe {stripe};
        }}
        location = /seckill/payments/alipay {{
            seckill_payments alipay {alipay} app_id={ids.ALIPAY_APP_ID}
                             seller_id={ids.ALIPAY_SELLER_ID};
        }}
        location = /seckill/payments/wechat {{
            seckill_payments wechat {wechat} {wechat_api} mchid={ids.WECHAT_MCHID}
                             appid={ids.WECHAT_APPID};
        }}
        location /seckill/orders/ {{
            seckill_orders {shop};
        }}
        location = /metrics {{
            seckill_metrics;
        }}
        location /admin/api/ {{
            proxy_pass http://{admin_address}/;
            proxy_http_version 1.1;
        }}
        location /admin/ {{
            alias {dashboard};
        }}
        location = /admin/chart.min.js {{
            alias /usr/share/javascript/chart.js/chart.min.js;
        }}{demo}
    }}"""

DEMO_TEMPLATE = """
        location ~ ^/(demo|draws)/ {{
            proxy_pass http://{address};
            proxy_set_header Host $http_host;
        }}
        location = /login {{
            absolute_redirect off;
            return 302 /demo/login$is_args$args;
        }}"""


def quote_conf_value(value: object) -> str:
    """Returns `value` as one double-quoted nginx.conf argument."""
    return '"' + str(value).replace("\\", "\\\\").replace('"', '\\"') + '"'


class Nginx(Server):
    """Subclasses supply the contents of the http block."""

    workers = 2
    sales_path = "/seckill/sales"

    def __init__(self, settings: Settings, name: str, ports: list[int]) -> None:
        super().__init__(settings, name, ports)
        self.conf_file = self.home / "nginx.conf"

    def render_main_conf(self) -> str:
        return f"load_module {quote_conf_value(self.settings.module)};"

    def render_http_conf(self) -> str:
        raise NotImplementedError

    def configure(self) -> None:
        # Like the other servers, workers run as the user who started the stack. For root, nginx
        # would choose `nobody`, who may be unable to reach DIR and the checkout.
        user = "\nuser root;" if os.geteuid() == 0 else ""
        open_files = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], MAX_OPEN_FILES)
        write_private_file(self.conf_file, MAIN_TEMPLATE.format(
            main=self.render_main_conf() + user, workers=self.workers, open_files=open_files,
            http=self.render_http_conf()))

    def build_command(self) -> list[str | Path]:
        return [
            self.settings.find_program("nginx", "/usr/sbin"), "-p", self.home, "-c", self.conf_file,
            "-e", "stderr"]

    def build_environment(self) -> dict[str, str]:
        env = build_product_environment(self.settings)
        if runtime := find_asan_runtime(self.settings.module):
            # nginx does not free its memory at exit, and every module defines ngx_modules. nginx
            # is not instrumented, so freed memory is overwritten to expose a use after free.
            env.update(LD_PRELOAD=runtime, ASAN_OPTIONS="detect_leaks=0:detect_odr_violation=0:"
                       "abort_on_error=1:max_free_fill_size=16384")
        return env

    def launch(self) -> None:
        self.spawn(self.build_command(), self.build_environment())

    def fetch_path(self, path: str) -> tuple[int, str]:
        connection = http.client.HTTPConnection(HOST, self.ports[0], timeout=2)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def is_selling(self) -> bool:
        return (self.fetch_path(self.sales_path)[0] == 200
                and 'seckill_link_up{link="amqp"} 1' in self.fetch_path("/metrics")[1])

    def wait_until_selling(self) -> None:
        self.wait_until(self.is_selling, "reach Redis and RabbitMQ")


class StackNginx(Nginx):
    def __init__(self, settings: Settings, index: int) -> None:
        super().__init__(settings, format_instance_name("nginx", index),
                         [settings.get_port("nginx", index), settings.get_port("h2c", index)])

    def render_http_conf(self) -> str:
        settings = self.settings
        zones, limits = [], []
        for name, (key, rate, burst, routes) in LIMITS.items():
            zones.append(f"seckill_limit_zone {key} zone={name}:16m "
                         f"rate={settings.rate or rate}r/s;")
            limits.append(f"seckill_limit zone={name} burst={settings.rate or burst}{routes};")
        keys = {name: quote_conf_value(f"key={settings.get_secret_file(name)}")
                for name in ("buyer", "webhook", "stripe", "shop")}
        keys |= {name: quote_conf_value(f"key={settings.get_key_pair_files(name)[1]}")
                 for name in ("alipay", "wechat")}
        return SITE_TEMPLATE.format(
            wechat_api=quote_conf_value(f"api_key={settings.get_secret_file('wechat-api')}"),
            ids=provider_keys,
            redis_url=quote_conf_value(settings.redis_url), amqp_url=quote_conf_value(
                settings.amqp_url), host=HOST, ports=self.ports, web=quote_conf_value(ROOT / "web"),
            dashboard=quote_conf_value(f"{ROOT}/dashboard/"),
            admin_address=settings.get_address("admin"),
            zones="\n    ".join(zones), limits="\n            ".join(limits),
            gate=quote_conf_value(settings.get_secret_file("gate")), demo=DEMO_TEMPLATE.format(
                address=settings.get_address("demo")) if settings.demo else "", **keys)
