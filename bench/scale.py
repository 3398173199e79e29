"""How cost and memory grow: with sales, connections, rows, orders and requests."""
import json
import resource
import time
from dataclasses import replace
from urllib.error import HTTPError
from urllib.request import urlopen

import redis
from stacklib.settings import StackError

from .endpoints import Rows
from .headline import create_exhausted_sale
from .wrk import Load, measure_store_rate, post_as_buyers, replay_requests
from .target import Target, read_status_field, wait_until


def measure_selling(target: Target, load: Load, sales: list[str], pattern: str) -> str:
    buyer_tokens = target.get_buyer_tokens(load.seconds * 150_000)
    result = replay_requests(
        target, load,
        (target.encode_request("POST", f"sales/{sales[n % len(sales)]}/order", buyer_token)
         for n, buyer_token in enumerate(buyer_tokens)))
    rate = measure_store_rate(target, result, pattern, len(buyer_tokens))
    target.wait_for_events()
    cost = sum(cost for name, cost in result.cpu_us.items() if name != "wrk")
    return f"{rate:,.0f} stored a second, {cost:.1f} µs each, p99 {result.p99_ms:.1f} ms"


def measure_one_sale(target: Target, load: Load) -> str:
    sale = target.create_sale(10_000_000)
    return measure_selling(target, load, [sale], sale)


def sell_out(target: Target, units: int, *options: object) -> str:
    """Sells to 1.5 times as many buyers as there are units."""
    sale = target.create_sale(units, *options)
    buyer_tokens = target.get_buyer_tokens(units * 3 // 2)
    while (held := target.count_units("unpaid", sale)) < units:
        load = Load(seconds=(units - held) // 50_000 + 1)
        post_as_buyers(target, load, f"sales/{sale}/order", buyer_tokens[held:])
    return sale


def measure_exact_sell_out(target: Target, load: Load) -> Rows:
    """Timed by the rows' timestamps, since the load continues after the last unit is sold."""
    units, buyer_tokens = 200_000, target.get_buyer_tokens(300_000)
    sale = target.create_sale(units, "--pay-within", "15m")
    result = post_as_buyers(target, replace(load, seconds=12), f"sales/{sale}/order", buyer_tokens)
    target.run_cli("audit", sale)
    count, buyers, seconds = target.run_sql("""
        SELECT count(*), count(DISTINCT buyer),
               extract(epoch FROM max(pay_by) - interval '15 min' - min(created_at))::float
        FROM orders""")[0]
    if (count, buyers) != (units, units) or result.requests < len(buyer_tokens):
        raise StackError(f"{result.requests} requests left {count} orders of {buyers} buyers")
    return [("200,000 units, 300,000 buyers",
             f"exactly {count:,} orders, {count / seconds:,.0f} stored a second")]


def fetch_units_left(target: Target, sale: str) -> int | None:
    try:
        with urlopen(f"{target.url.geturl()}/sales/{sale}") as response:
            return int(json.load(response)["left"])
    except HTTPError:
        return None


def read_memory_mb(target: Target, service: str, field: str) -> float:
    assert target.stack
    return max(read_status_field(pid, field) for pid in target.stack[service].list_pids()) / 1024


def read_redis_memory_bytes(target: Target) -> int:
    return int(redis.from_url(target.env["SECKILL_REDIS_URL"]).info()["used_memory"])


def format_peak_memory(target: Target) -> str:
    return (f"an nginx worker {read_memory_mb(target, 'nginx', 'VmHWM'):.0f} MB, "
            f"the seckill worker {read_memory_mb(target, 'worker', 'VmHWM'):.0f} MB")


def measure_connections(target: Target, load: Load) -> Rows:
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    rows = [(f"{count:,} connections", measure_one_sale(target, replace(load, connections=count)))
            for count in (10, 1000, 10_000)]
    return [*rows, ("Peak memory, up to 10,000 connections", format_peak_memory(target))]


def measure_sales(target: Target, load: Load) -> Rows:
    rows = [("1 live sale", measure_one_sale(target, load))]
    names = [f"many-{number}" for number in range(1000)]
    file = target.directory / "sales.json"
    file.write_text(json.dumps([{"sale": name, "starts": "now", "price": "1.00", "currency": "USD",
                                 "stock": 100_000, "gate": "off"} for name in names]))
    target.run_cli("sale", "import", file)
    target.sales += names[::100]
    return [*rows, ("1,000 live sales, peak load on one", measure_one_sale(target, load)),
            ("1,000 live sales, peak load on all", measure_selling(target, load, names, "many-%")),
            ("Peak memory, 1,000 sales", format_peak_memory(target))]


def measure_rows(target: Target, load: Load) -> Rows:
    empty = measure_one_sale(target, load)
    old = target.create_sale(10_000_000)
    target.sales.remove(old)  # Its rows bypass Redis, so no audit of it could pass.
    # A worker would load those rows into Redis if the sale stayed live.
    target.run_sql("""
        SELECT set_config('seckill.format_version', version::text, true) FROM active_format;
        UPDATE sales SET ended_at = now(), step = 'retiring' WHERE name = %s""", old)
    target.run_sql("""
        INSERT INTO orders (id, sale, item, buyer, state, quantity, attempt, amount, created_at,
                            pay_by, paid_at)
        SELECT prefix || lpad(n::text, 27, '0'), number, 0, 'b' || lpad(n::text, 10, '0'), 'paid',
               1, 1, 100, now(), now(), now()
        FROM (SELECT number, first_order_id(number) AS prefix FROM sales WHERE name = %s
              OFFSET 0) AS once,
             generate_series(1, 10000000) AS n""", old)
    target.run_sql("VACUUM ANALYZE orders")
    target.run_sql("CHECKPOINT")
    return [("An empty orders table", empty),
            ("10 million rows in it", measure_one_sale(target, load))]


def measure_big_sale(target: Target, load: Load) -> Rows:
    assert target.stack
    results = []
    for orders in (100_000, 1_000_000):
        before = read_redis_memory_bytes(target)
        sale = sell_out(target, orders, "--pay-within", "2h")
        target.wait_for_events()
        label = f"{orders:,} orders"
        results.append((f"{label}: Redis",
                        f"{(read_redis_memory_bytes(target) - before) / orders:.0f} bytes each"))
        for command in (("orders", "export", sale), ("audit", sale, "--wait", "5m"),
                        ("sale", "rebuild", sale, "--wait", "5m")):
            name = " ".join(command[:command.index(sale)])
            results.append((f"{label}: `{name}`",
                            "{:.1f} s, {:.0f} MB".format(*target.measure_command(*command))))
        if orders == 100_000:
            target.stack.kill("redis")
            wait_until(lambda: fetch_units_left(target, sale) is None, "nginx to detect the outage")
            target.stack.start("redis")
            started = time.monotonic()
            recovered_at = wait_until(lambda: fetch_units_left(target, sale) == 0, "the rebuild")
            results.append(
                (f"{label}: back after Redis restarts empty", f"{recovered_at - started:.1f} s"))
    return [*results, ("Peak memory, a million orders", format_peak_memory(target))]


def measure_expiry(target: Target, load: Load) -> Rows:
    """The worker is stopped until all orders are due, so that it expires them together."""
    assert target.stack
    units, before = 100_000, read_redis_memory_bytes(target)
    sale = sell_out(target, units, "--pay-within", "20s", "--grace", "0s")
    target.wait_for_events()
    target.stack["worker"].stop()
    if target.count_units("unpaid", sale) != units:
        raise StackError("orders began to expire before the worker was stopped")
    not_due = "SELECT FROM expiries WHERE due_at > now() LIMIT 1"
    wait_until(lambda: not target.run_sql(not_due), "the end of grace")
    started = time.monotonic()
    target.stack.start("worker")
    recovered_at = wait_until(lambda: fetch_units_left(target, sale) == units,
                              "the units to be released")
    return [("100,000 orders expire together: back on sale", f"{recovered_at - started:.1f} s"),
            ("100,000 expired orders: Redis",
             f"{(read_redis_memory_bytes(target) - before) / units:.0f} bytes each")]


def measure_soak(target: Target, load: Load) -> Rows:
    """A mix of routes, each million with a sale that sells out."""
    buyer_tokens, total, sizes = target.get_buyer_tokens(100_000), 0, []
    full_gate = create_exhausted_sale(target, load, "token", 1)
    while total < 10_000_000:
        sale = target.create_sale(20_000)
        paths = [("POST", f"sales/{sale}/order"), ("GET", f"sales/{sale}/order"),
                 ("POST", full_gate), ("GET", f"sales/{sale}")]
        total += replay_requests(target, replace(load, seconds=12),
                                 (target.encode_request(method, path, buyer_token)
                                  for buyer_token in buyer_tokens
                                  for method, path in paths)).requests
        sizes.append((f"Memory after {total / 1e6:.1f} million requests",
                      f"an nginx worker {read_memory_mb(target, 'nginx', 'RssAnon'):.1f} MB, "
                      f"the seckill worker {read_memory_mb(target, 'worker', 'RssAnon'):.1f} MB"))
    return [sizes[0], sizes[len(sizes) // 2], sizes[-1]]
