"""One test's environment: its sales, extra servers and faults, and the checks at teardown."""
import contextlib
import functools
import re
import secrets
import shutil
import subprocess
import time

import pika
import psycopg2
import redis

from stacklib.product import Worker, build_product_environment
from stacklib.server import configure_and_launch, start_all, stop_all
from stacklib.settings import HOST, Settings
from stacklib.stack import Stack

from . import signing
from .client import Client
from .nginx import InlineNginx
from .ports import SECOND_STACK_OFFSET, get_base_port
from .proxy import Proxy
from .sale import Sale

ALERT_PATTERN = re.compile(r"\[alert\]|\[emerg\]|exited on signal|Sanitizer|runtime error:")
# A repair by the worker would hide the fault from the audit at teardown.
AUDIT_REPAIR_PATTERN = re.compile(r"rebuilding sale (\S+) after a failed audit")
UNLIMITED_RATE = 1_000_000


def assert_no_alerts(log_text):
    assert not [line for line in log_text.splitlines() if ALERT_PATTERN.search(line)]


@contextlib.contextmanager
def start_private_stack(tmp_path_factory, **options):
    """`options` are fields of stacklib.settings.Settings, such as topology="cluster"."""
    defaults = {"base_port": get_base_port() + SECOND_STACK_OFFSET, "rate": UNLIMITED_RATE}
    stack = Stack(Settings(tmp_path_factory.mktemp("stack"), **{**defaults, **options}))
    stack.up()
    try:
        for server in stack.programs:
            assert_no_alerts(server.log.read_text(errors="replace"))
        yield stack
    finally:
        for server in reversed(stack.servers):
            server.kill()
            shutil.rmtree(server.home / "data", ignore_errors=True)


def make_unique_name(prefix):
    return f"{prefix}-{secrets.token_hex(5)}"


class Environment:
    def __init__(self, stack, directory):
        self.stack = stack
        self.settings = stack.settings
        self.directory = directory
        self.variables = stack.settings.env
        self.nodes = [Client(*nginx.ports) for nginx in stack.nginx_nodes]
        self.http = self.nodes[0]
        self.sales = []
        self.extra_servers = []
        self.proxies = []
        self.allowed_log_patterns = []
        self.log_offsets = {server.name: server.log.stat().st_size for server in stack.programs}

    # The product

    def run_cli(self, *arguments, check=True, variables=None, **options):
        """Runs the command line, and returns the CompletedProcess."""
        result = subprocess.run(
            [self.settings.seckill, *map(str, arguments)], capture_output=True,
            env={**build_product_environment(self.settings), **(variables or {})},
            **{"text": True, "timeout": 90, **options})
        assert not ALERT_PATTERN.search(str(result.stderr)), result.stderr
        assert result.returncode >= 0, f"seckill {arguments} died of signal {-result.returncode}"
        if check and result.returncode != 0:
            raise AssertionError(f"seckill {arguments}: exit {result.returncode}\n"
                                 f"{result.stdout}{result.stderr}")
        return result

    def create_sale(self, stock=10, items=(), name=None, **flags):
        """An open, ungated sale. `flags` are those of `sale create`; None omits one."""
        name = name or make_unique_name("sale")
        flags = {"starts": "now", "price": "99.00", "currency": "USD", "gate": "off",
                 "stock": None if items else stock, **flags}
        pairs = [*flags.items(), *(("item", item) for item in items)]
        self.run_cli("sale", "create", name, *(
            word for flag, value in pairs if value is not None
            for word in (f"--{flag.replace('_', '-')}", value)))
        return self.register_sale(name)

    def register_sale(self, name):
        """Returns the Sale for a name created elsewhere, and has it audited at teardown."""
        self.sales.append(Sale(self, name, self.http))
        return self.sales[-1]

    def sign_jwt(self, buyer, **claims):
        claims = {"sub": buyer, "exp": int(time.time()) + 3600, **claims}
        return signing.sign_hs256(self.variables["SECKILL_BUYER_SECRET"], claims)

    def make_auth_headers(self, buyer, **claims):
        """The headers of that buyer's requests."""
        return signing.make_bearer_header(self.sign_jwt(buyer, **claims))

    def make_notification(self, order, type="payment.succeeded", **data):
        """A signed payment notification for `order`, as a Request. `data` overrides members."""
        data = {"order": order["id"], "payment": make_unique_name("pay"), "amount": order["amount"],
                "currency": order["currency"], **data}
        return signing.sign_standard_notification(self.variables["SECKILL_WEBHOOK_SECRET"],
                                                  {"type": type, "data": data})

    def pay_order(self, order, **data):
        return self.http.send(self.make_notification(order, **data))

    # The backends

    def connect_postgres(self):
        """A psycopg2 connection, as a context manager that closes it."""
        return contextlib.closing(psycopg2.connect(self.settings.database_url))

    def run_sql(self, statement, *parameters):
        """Runs one statement, and returns its rows, if it has any."""
        with self.connect_postgres() as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else None

    @property
    def redis(self):
        """A client of the current primary."""
        return get_redis_client(self.stack.find_server("redis").ports[0],
                                self.settings.get_secret("redis"))

    @contextlib.contextmanager
    def open_channel(self):
        """A pika channel, with publisher confirms."""
        login = pika.PlainCredentials("seckill", self.settings.get_secret("rabbitmq"))
        nodes = [pika.ConnectionParameters(HOST, broker.ports[0], credentials=login)
                 for broker in self.stack.brokers if broker.pid]
        with pika.BlockingConnection(nodes) as connection:
            channel = connection.channel()
            channel.confirm_delivery()
            yield channel

    def get_queue_length(self, queue):
        with self.open_channel() as channel:
            return channel.queue_declare(queue, passive=True).method.message_count

    # Extra servers and faults

    def write_file(self, name, content):
        path = self.directory / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def start_nginx(self, wait_ready=True, **parts):
        """Starts an InlineNginx. With `wait_ready`, waits until it has reached its backends."""
        nginx = self.add_server(InlineNginx(self.settings, make_unique_name("nginx"), **parts))
        if wait_ready:
            nginx.wait_until_selling()
        return nginx

    def check_nginx_config(self, **parts):
        """`nginx -t` on an InlineNginx, as a CompletedProcess."""
        result = InlineNginx(self.settings, "nginx-check", **parts).check_config()
        assert_no_alerts(result.stderr.replace("[emerg]", ""))  # The level of a config error.
        return result

    def start_worker(self, **variables):
        """An extra worker. `.child` is its Popen; call `.kill()` once you have made it exit."""
        return self.add_server(Worker(self.settings, make_unique_name("worker"), variables))

    def add_server(self, server):
        self.extra_servers.append(server)
        configure_and_launch([server])
        server.wait_until_ready()
        return server

    def start_proxy(self, service):
        """Starts a fault proxy for "redis", "amqp" or "postgres". Its `url` has credentials."""
        url = {"redis": self.settings.redis_url, "amqp": self.settings.amqp_url,
               "postgres": self.settings.database_url}[service]
        self.proxies.append(Proxy(self.settings.get_port(service), url))
        return self.proxies[-1]

    def kill_service(self, service):
        self.stack.kill(service)

    def start_service(self, service):
        self.stack.start(service)

    @contextlib.contextmanager
    def kill_temporarily(self, service):
        server = self.stack.find_server(service)
        server.kill()
        yield
        self.start_service(server.name)

    @contextlib.contextmanager
    def freeze_temporarily(self, *services):
        servers = [self.stack.find_server(service) for service in services]
        for server in servers:
            server.freeze()
        yield
        for server in servers:
            server.thaw()

    @contextlib.contextmanager
    def raise_broker_alarm(self, watermark="0"):
        """Holds RabbitMQ in a memory alarm, which blocks publishers."""
        self.stack.run_rabbitmqctl("set_vm_memory_high_watermark", watermark)
        try:
            yield
        finally:
            self.stack.run_rabbitmqctl("set_vm_memory_high_watermark", "0.4")

    def read_log(self, server):
        """What a server, given as itself or by name, has logged during this test."""
        server = self.stack[server] if isinstance(server, str) else server
        with server.log.open("rb") as log:
            log.seek(self.log_offsets.get(server.name, 0))
            return log.read().decode(errors="replace")

    def allow_log_pattern(self, pattern):
        """Keeps teardown from failing on an alert that matches `pattern`."""
        self.allowed_log_patterns.append(re.compile(pattern))

    # Teardown

    def __enter__(self):
        return self

    def __exit__(self, *_):
        problems = [f"{server.name} crashed"
                    for server in [*self.stack.servers, *self.extra_servers] if server.crashed]
        self.restore_stack()
        try:
            for sale in self.sales:
                sale.run_audit()
        finally:
            for server in [*self.stack.programs, *self.extra_servers]:
                if server.crashed:
                    problems.append(f"{server.name} crashed during the audit")
                problems += self.find_log_problems(server)
            assert not problems, "\n".join(problems)

    def restore_stack(self):
        for proxy in self.proxies:
            proxy.clear_faults()
        for broker in self.stack.brokers:
            broker.rejoin()
        for server in self.stack.servers:
            if server.frozen:
                server.thaw()
        stop_all(self.extra_servers)
        for proxy in self.proxies:
            proxy.close()
        start_all([*self.stack.epmd, *self.stack.backends])
        start_all(self.stack.programs)
        self.stack.wait_until_selling()

    def is_alert(self, line):
        repair = AUDIT_REPAIR_PATTERN.search(line)
        return ALERT_PATTERN.search(line) or (
            repair and any(sale.name == repair[1] for sale in self.sales))

    def find_log_problems(self, server):
        log = self.read_log(server)
        print(f"--- {server.log}\n{log[-3000:]}" if log else "", end="")
        problems = [f"{server.log}: {line}"
                    for line in log.splitlines() if self.is_alert(line)
                    and not any(pattern.search(line) for pattern in self.allowed_log_patterns)]
        return problems + [f"{server.log} contains the {secret.name} secret"
                           for secret in (self.settings.dir / "secrets").iterdir()
                           if secret.read_text() in log]


@functools.cache
def get_redis_client(port, password):
    return redis.Redis(HOST, port, password=password, socket_timeout=10)
