"""The share of a drop's units that bots get, in a draw and in an instant sale."""
import asyncio
import itertools
import math
import random
import time
from collections import deque
from collections.abc import Coroutine
from dataclasses import dataclass, field
from datetime import datetime, timezone

from stacklib.settings import StackError

from .async_client import Connection, fetch_response
from .endpoints import Rows
from .target import TIMEOUT_S, Target, format_buyer_name
from .wrk import Load

RUN_COUNT = 20
BUYER_COUNT = 5000
BOT_COUNT = 500
BOT_CONNECTION_COUNT = 20
UNIT_COUNT = 200
RETURNED_UNIT_COUNT = 40
CREATION_TIME_S = 1.5
ARRIVAL_RANGE_S = (0.3, 4.0)  # Of a person's first request, after the start.
ENTRY_PERIOD_S = 10
ALLOCATION_FLAGS = {"draw": ["--allocation", "draw", "--draw-at", f"+{ENTRY_PERIOD_S}s"],
                    "instant": ["--gate", "off"]}


@dataclass
class Drop:
    """One run. A buyer is an index into `tokens`, and the first BOT_COUNT are bots."""

    target: Target
    sale: str
    starts_at: float
    tokens: list[bytes]
    cancelled_buyers: set[int] = field(default_factory=set)

    def encode_order_request(self, buyer: int) -> bytes:
        return self.target.encode_request("POST", f"sales/{self.sale}/order", self.tokens[buyer])

    async def run_bots(self, buyers: range) -> None:
        """Posts orders without a pause, from before the start, for each buyer without a unit."""
        connection, pending = Connection(self.target), deque(buyers)
        try:
            while pending:
                buyer = pending.popleft()
                response = await connection.fetch_response(self.encode_order_request(buyer))
                if response.status != 202 and buyer not in self.cancelled_buyers:
                    pending.append(buyer)
        finally:
            connection.close()

    async def run_person(self, buyer: int) -> None:
        """Arrives after a reaction time, and retries when Retry-After allows it."""
        await asyncio.sleep(self.starts_at + random.uniform(*ARRIVAL_RANGE_S) - time.time())
        request = self.encode_order_request(buyer)
        while delay_s := (await fetch_response(self.target, request)).retry_after_s:
            await asyncio.sleep(delay_s)

    async def wait_for_winners(self) -> dict[int, str]:
        """Returns the order id of each buyer with a unit, once every unit is held."""
        buyers = {format_buyer_name(buyer).decode(): buyer for buyer in range(len(self.tokens))}
        while True:
            rows = await asyncio.to_thread(self.target.run_sql, """
                SELECT buyer, id FROM orders JOIN sales ON number = sale
                WHERE name = %s AND state = 'unpaid'""", self.sale)
            winners = {buyers[name]: order for name, order in rows}
            if len(winners) == UNIT_COUNT and not winners.keys() & self.cancelled_buyers:
                return winners
            await asyncio.sleep(0.1)

    async def return_units(self) -> tuple[list[int], list[int]]:
        """Has some winners cancel. Returns the first winners, and those of the returned units."""
        await asyncio.sleep(self.starts_at + ENTRY_PERIOD_S - time.time())
        first_winners = await self.wait_for_winners()
        self.cancelled_buyers.update(random.sample(sorted(first_winners), RETURNED_UNIT_COUNT))
        for buyer in self.cancelled_buyers:
            await asyncio.sleep(0.02)
            response = await fetch_response(self.target, self.target.encode_request(
                "DELETE", f"sales/{self.sale}/order?id={first_winners[buyer]}", self.tokens[buyer]))
            if response.status != 202:
                raise StackError(f"DELETE order returned {response.status}, expected 202")
        return list(first_winners), list((await self.wait_for_winners()).keys() - first_winners)

    async def run_clients(self) -> tuple[list[int], list[int]]:
        clients: list[Coroutine[None, None, None]] = [
            *(self.run_bots(range(first, BOT_COUNT, BOT_CONNECTION_COUNT))
              for first in range(BOT_CONNECTION_COUNT)),
            *map(self.run_person, range(BOT_COUNT, len(self.tokens)))]
        async with asyncio.timeout(TIMEOUT_S), asyncio.TaskGroup() as group:
            tasks = [group.create_task(client) for client in clients]
            winners = await self.return_units()
            for task in tasks:
                task.cancel()
        return winners


def run_drop(target: Target, allocation: str) -> tuple[list[int], list[int]]:
    tokens, starts_at = target.get_buyer_tokens(BUYER_COUNT), time.time() + CREATION_TIME_S
    sale = f"{allocation}-{len(target.sales)}"
    target.run_cli("sale", "create", sale, "--price", "1.00", "--currency", "USD",
                   "--stock", UNIT_COUNT, *ALLOCATION_FLAGS[allocation], "--starts",
                   datetime.fromtimestamp(starts_at, timezone.utc).isoformat("T", "milliseconds"))
    target.sales.append(sale)
    winners = asyncio.run(Drop(target, sale, starts_at, tokens).run_clients())
    if allocation == "draw":
        (entry_count,), = target.run_sql("""
            SELECT count(*) FROM orders JOIN sales ON number = sale
            WHERE name = %s AND orders.created_at < to_timestamp(%s)""",
                                         sale, starts_at + ENTRY_PERIOD_S)
        if entry_count != BUYER_COUNT:
            raise StackError(f"only {entry_count} of {BUYER_COUNT} buyers entered before the draw")
    return winners


def format_share(winners: list[int]) -> str:
    """Adds the range that contains 95% of the shares of a fair lottery of the same size."""
    bot_count, expected = sum(buyer < BOT_COUNT for buyer in winners), BOT_COUNT / BUYER_COUNT
    margin = 1.96 * math.sqrt(expected * (1 - expected) / len(winners))
    return (f"{bot_count / len(winners):.1%} ({bot_count:,} of {len(winners):,}); "
            f"fair: {expected - margin:.1%} to {expected + margin:.1%}")


def measure_bot_share(target: Target, _: Load) -> Rows:
    rows = []
    for allocation in ALLOCATION_FLAGS:
        runs = [run_drop(target, allocation) for _ in range(RUN_COUNT)]
        for label, winners in zip(("first units", "returned units"), zip(*runs)):
            rows.append((f"`{allocation}`, {RUN_COUNT} runs: the bots' share of {label}",
                         format_share(list(itertools.chain(*winners)))))
    return rows
