"""The system under test: a private stack, or a test deployment named by the environment."""
import base64
import contextlib
import hmac
import os
import secrets
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psycopg2
from stacklib.server import run_command
from stacklib.settings import Settings, StackError, get_default_build_directory
from stacklib.stack import Stack

# The rate limits are evaluated for every request, and never refuse one.
UNLIMITED_RATE = 10_000_000
TIMEOUT_S = 180


def wait_until(condition: Callable[[], object], description: str) -> float:
    """Returns the monotonic time at which `condition` became true."""
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        if time.monotonic() > deadline:
            raise StackError(f"timed out after {TIMEOUT_S} s waiting for {description}")
        time.sleep(0.01)
    return time.monotonic()


def encode_base64url(data: bytes) -> bytes:
    return base64.urlsafe_b64encode(data).rstrip(b"=")


def read_cpu_seconds(pid: int) -> float:
    """Includes the CPU time of its reaped children."""
    with contextlib.suppress(OSError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
    return 0


def read_status_field(pid: int, field: str) -> int:
    with contextlib.suppress(OSError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith(f"{field}:"):
                return int(line.split()[1])
    return 0


def format_buyer_name(number: int) -> bytes:
    """Hashes `number`, since real buyers do not arrive in index order."""
    return b"b%010d" % (number * 0x9E3779B1 % 2**32)


class Target:
    def __init__(self, env: Mapping[str, str], directory: Path, stack: Stack | None = None) -> None:
        self.env = {**os.environ, **env}
        self.directory = directory
        self.stack = stack
        self.url = urlsplit(self.env["SECKILL_URL"].rstrip("/"))
        self.program = Path(get_default_build_directory()) / "seckill"
        self.sales: list[str] = []
        self.created_sales: list[str] = []
        self.buyer_tokens: list[bytes] = []
        self.database = psycopg2.connect(self.env["SECKILL_DATABASE_URL"])
        self.database.autocommit = True

    def run_sql(self, statement: str, *values: object) -> list[Any]:
        with self.database.cursor() as cursor:
            cursor.execute(statement, values or None)
            return list(cursor) if cursor.description is not None else []

    def run_cli(self, *arguments: object) -> str:
        return run_command([self.program, *arguments], env=self.env)

    def create_sale(self, stock: int, *options: object, gate: object = "off",
                    currency: str = "USD") -> str:
        name = f"bench-{secrets.token_hex(3)}"
        self.run_cli("sale", "create", name, "--starts", "now", "--price", "1.00", "--currency",
                     currency, "--stock", stock, "--gate", gate, "--test", *options)
        self.created_sales.append(name)
        self.sales.append(name)
        return name

    def count_units(self, state: str, sale_pattern: str) -> int:
        return int(
            self.run_sql(
                f"SELECT sum({state}) FROM items JOIN sales ON number = sale "
                "WHERE sales.name LIKE %s", sale_pattern)[0][0])

    def wait_for_events(self) -> float:
        """Shop events lag behind peak load, and would use CPU during the next measurement."""
        query = "SELECT FROM logs JOIN event_cursors USING (sale) WHERE event < last_event LIMIT 1"
        return wait_until(lambda: not self.run_sql(query), "shop events")

    def audit_sales(self) -> int:
        sales, self.sales = self.sales, []
        for sale in sales:
            self.run_cli("audit", sale, "--wait", "5m")
        return len(sales)

    def get_buyer_tokens(self, count: int) -> list[bytes]:
        """Returns HS256 JWTs of the first `count` buyers, which are always the same."""
        secret = self.env["SECKILL_BUYER_SECRET"].encode()
        header = encode_base64url(b'{"alg":"HS256","typ":"JWT"}') + b"."
        expiry = int(time.time()) + 6 * 3600
        for number in range(len(self.buyer_tokens), count):
            signing_input = header + encode_base64url(b'{"sub":"%s","exp":%d}' %
                                                      (format_buyer_name(number), expiry))
            self.buyer_tokens.append(
                signing_input + b"."
                + encode_base64url(hmac.digest(secret, signing_input, "sha256")))
        return self.buyer_tokens[:count]

    def encode_request(self, method: str, path: str, buyer_token: bytes = b"", body: bytes = b"",
                       headers: bytes = b"") -> bytes:
        """Variable bytes come last: wrk's LuaJIT hashes little else, and collisions are slow."""
        header = f"{method} {self.url.path}/{path} HTTP/1.1\r\nHost: {self.url.netloc}\r\n".encode()
        if buyer_token:
            headers += b"Authorization: Bearer %s\r\n" % buyer_token
        return b"%sContent-Length: %d\r\n%s\r\n%s" % (header, len(body), headers, body)

    def encode_payment_request(self, order: str, amount: int, currency: str = "USD") -> bytes:
        key = base64.b64decode(self.env["SECKILL_WEBHOOK_SECRET"].removeprefix("whsec_"))
        name, now = order.encode(), int(time.time())
        body = (b'{"type":"payment.succeeded","data":{"amount":%d,"currency":"%s",'
                b'"payment":"pay_%s","order":"%s"}}'
                % (amount, currency.encode(), name[::-1], name))
        signature = base64.b64encode(hmac.digest(key, b"%s.%d.%s" % (name, now, body), "sha256"))
        return self.encode_request("POST", "payments", body=body, headers=(
            b"webhook-id: %s\r\nwebhook-timestamp: %d\r\nwebhook-signature: v1,%s\r\n"
            % (name, now, signature)))

    def read_cpu_usage(self) -> dict[str, float]:
        servers = [*self.stack.programs, *self.stack.backends] if self.stack else []
        return {server.name: sum(map(read_cpu_seconds, server.list_pids())) for server in servers}

    def measure_command(self, *arguments: object) -> tuple[float, float]:
        """Returns the command's duration in seconds and its peak memory in MB."""
        started, peak_kb = time.monotonic(), 0
        with subprocess.Popen([self.program, *map(str, arguments)], env=self.env,
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
            while child.poll() is None:
                peak_kb = max(peak_kb, read_status_field(child.pid, "VmHWM"))
                time.sleep(0.01)
        if child.returncode != 0:
            raise StackError(f"seckill {arguments[0]} exited with {child.returncode}")
        return time.monotonic() - started, peak_kb / 1024


@contextlib.contextmanager
def open_private_target(port: int) -> Iterator[Target]:
    with tempfile.TemporaryDirectory(prefix="seckill-bench-") as directory:
        stack = Stack(Settings(Path(directory), base_port=port, rate=UNLIMITED_RATE))
        stack.up()
        try:
            yield Target(stack.settings.env, Path(directory), stack)
        finally:
            stack.down()


@contextlib.contextmanager
def open_external_target() -> Iterator[Target]:
    for name in ("SECKILL_URL", "SECKILL_DATABASE_URL", "SECKILL_BUYER_SECRET"):
        if name not in os.environ:
            raise StackError(f"set {name}: docs/performance.md lists what a deployment needs")
    with tempfile.TemporaryDirectory(prefix="seckill-bench-") as directory:
        target = Target({}, Path(directory))
        try:
            yield target
        finally:
            for sale in target.created_sales:
                target.run_cli("sale", "delete", sale, "--wait", "5m")
