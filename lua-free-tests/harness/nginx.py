"""An extra nginx whose configuration is written in the test."""
import re
import signal
import subprocess

from stacklib.nginx import Nginx, quote_conf_value

from .client import Client
from .ports import find_free_port
from .timing import wait_until

SITE = """\
{backends}
{http}
server {{
    listen 127.0.0.1:{ports[0]} reuseport backlog=4096;
    listen 127.0.0.1:{ports[1]} reuseport backlog=4096 http2;
    {server}
    location /seckill/ {{
        seckill;
        {buyer}
        {location}
    }}
    location = /seckill/payments {{ seckill_payments standard key=@webhook@; }}
    location = /seckill/payments/stripe {{ seckill_payments stripe key=@stripe@; }}
    location /seckill/orders/ {{ seckill_orders key=@shop@; }}
    location = /metrics {{ seckill_metrics; }}
    location /ready/ {{ seckill; seckill_buyer $remote_addr; seckill_limit off; }}
    location = /hello {{ return 200 "hello"; }}
}}"""


def format_directive(name, value):
    return "" if value is None else f"{name} {value};"


class InlineNginx(Nginx):
    """The stack's locations with no rate limits, plus /hello.

    `main`, `http`, `server` and `location` are added to those blocks; a `main` that names
    @module@ loads the module itself. `redis`, `amqp`, `gate_key` and `buyer` are the parameters
    of those directives, and None omits one. Anywhere, @buyer@, @gate@, @webhook@, @stripe@
    and @shop@ stand for the stack's key files, @redis@ and @amqp@ for its URLs, and @port@ for
    this nginx's port.
    """

    sales_path = "/ready/sales"  # Unaffected by directives that a test adds to /seckill/.

    def __init__(self, settings, name, workers=2, **parts):
        super().__init__(settings, name, [find_free_port(), find_free_port()])
        self.workers = workers
        self.http = Client(*self.ports)
        self.parts = parts

    def expand_placeholders(self, text):
        fixed = {"module": quote_conf_value(self.settings.module), "port": self.ports[0],
                 "redis": self.settings.redis_url, "amqp": self.settings.amqp_url}

        def get_value(match):
            return str(fixed.get(match[1]) or self.settings.get_secret_file(match[1]))

        return re.sub(r"@(module|port|redis|amqp|buyer|gate|webhook|stripe|shop)@", get_value, text)

    def render_main_conf(self):
        main = self.parts.get("main", "")
        return self.expand_placeholders(main if "@module@" in main
                                        else f"load_module @module@;\n{main}")

    def render_http_conf(self):
        return self.expand_placeholders(self.render_site(**self.parts))

    def render_site(self, main="", http="", server="", location="", redis="@redis@", amqp="@amqp@",
                    gate_key="@gate@", buyer="jwt key=@buyer@ cookie=seckill_buyer"):
        backends = [format_directive("seckill_redis", redis),
                    format_directive("seckill_amqp", amqp),
                    format_directive("seckill_gate_key", gate_key)]
        return SITE.format(backends="\n".join(backends),
                           http=http, server=server, location=location,
                           buyer=format_directive("seckill_buyer", buyer), ports=self.ports)

    def check_config(self):
        """Runs `nginx -t`."""
        self.configure()
        result = subprocess.run([*self.build_command(), "-t"], env=self.build_environment(),
                                text=True, capture_output=True, errors="replace", timeout=30)
        # Newer releases warn of the only HTTP/2 syntax that Debian's also accepts.
        result.stderr = re.sub(r'.*"listen \.\.\. http2" directive is deprecated.*\n', "",
                               result.stderr)
        return result

    def get_worker_pids(self):
        return [pid for pid in self.list_pids() if pid != self.pid]

    def reload(self, wait=True, **parts):
        """Reloads with some parts changed. With `wait`, until only new workers are left."""
        old_pids = set(self.get_worker_pids())
        self.parts.update(parts)
        self.configure()
        self.signal(signal.SIGHUP)
        if wait:
            wait_until(lambda: (pids := set(self.get_worker_pids())) and not pids & old_pids)
