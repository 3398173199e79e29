"""What open long polls cost Redis while other buyers pay."""
import asyncio
import json
import resource
import statistics
import time

import redis
from stacklib.settings import StackError

from .async_client import Connection, fetch_response
from .endpoints import Rows
from .scale import sell_out
from .target import Target, format_buyer_name
from .wrk import Load

# (open polls, payments a second)
CASES = [(15_000, 0), (15_000, 100), (1_000, 100)]
DURATION_S = 8


def read_redis_totals(target: Target) -> list[float]:
    """Returns the commands, the kilobytes sent and the CPU milliseconds since Redis started."""
    info = redis.from_url(target.env["SECKILL_REDIS_URL"]).info()
    return [info["total_commands_processed"], info["total_net_output_bytes"] / 1000,
            (info["used_cpu_sys"] + info["used_cpu_user"]) * 1000]


async def measure_wakeup_delay(target: Target, order: str, poll: Connection,
                               start_delay_s: float) -> float:
    """Pays `order`, and returns the seconds until its long poll shows that."""
    await asyncio.sleep(start_delay_s)
    sent_at = time.monotonic()
    await fetch_response(target, target.encode_payment_request(order, 100))
    response = await poll.receive_response()
    if json.loads(response.body).get("state") != "paid":
        raise StackError(f"a long poll returned {response.body!r}, expected a paid order")
    return time.monotonic() - sent_at


async def measure_case(target: Target, sale: str, orders: list[tuple[str, bytes]],
                       payment_rate: int) -> str:
    """`orders` has the id and the buyer's token of each unpaid order to poll."""
    polls = [Connection(target) for _ in orders]
    try:
        for poll, (_, token) in zip(polls, orders):
            await poll.send_request(
                target.encode_request("GET", f"sales/{sale}/order?while=unpaid&wait=60", token))
        await asyncio.sleep(1)  # Keeps the polls' first lookups out of the measurement.
        before, started_at = read_redis_totals(target), time.monotonic()
        delays_s = await asyncio.gather(*(
            measure_wakeup_delay(target, orders[index][0], polls[index], index / payment_rate)
            for index in range(payment_rate * DURATION_S)))
        await asyncio.sleep(started_at + DURATION_S - time.monotonic())
        elapsed_s = time.monotonic() - started_at
        rates = [(end - start) / elapsed_s for start, end in zip(before, read_redis_totals(target))]
    finally:
        for poll in polls:
            poll.close()
    result = "Redis, each second: {:,.0f} commands, {:,.0f} kB sent, {:.0f} ms CPU".format(*rates)
    return result + (f"; a poll returns {statistics.median(delays_s) * 1000:.0f} ms after its "
                     f"payment, at most {max(delays_s) * 1000:.0f} ms" if delays_s else "")


def measure_long_polls(target: Target, _: Load) -> Rows:
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    unit_count = max(count for count, _ in CASES) + sum(rate for _, rate in CASES) * DURATION_S
    sale = sell_out(target, unit_count, "--pay-within", "1h")
    tokens = {format_buyer_name(number).decode(): token
              for number, token in enumerate(target.buyer_tokens)}
    rows = []
    for poll_count, payment_rate in CASES:
        target.wait_for_events()
        orders = [(order, tokens[buyer]) for order, buyer in target.run_sql(
            "SELECT id, buyer FROM orders JOIN sales ON number = sale "
            "WHERE name = %s AND state = 'unpaid' LIMIT %s", sale, poll_count)]
        rows.append((f"{poll_count:,} open long polls, {payment_rate} payments a second",
                     asyncio.run(measure_case(target, sale, orders, payment_rate))))
    return rows
