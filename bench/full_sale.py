"""A sale from start to sell-out, with its own client: wrk cannot pass a token between requests."""
import asyncio
import json
import time
from collections import Counter
from typing import Any

from stacklib.settings import StackError

from .target import Target

BUYER_COUNT = 500_000
UNIT_COUNT = 5_000
CONNECTION_COUNT = 1000
PAY_WITHIN_S = 3
GRACE_S = 1


class Connection(asyncio.Protocol):
    """One request at a time; every response has a Content-Length."""

    transport: Any
    response: asyncio.Future[tuple[int, bytes]]
    received = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        self.received += data
        head, separator, body = self.received.partition(b"\r\n\r\n")
        if separator and len(body) >= int(head.partition(b"Content-Length: ")[2].split(b"\r")[0]):
            self.received = b""
            self.response.set_result((int(head[9:12]), body))

    def connection_lost(self, error: Exception | None) -> None:
        if not self.response.done():
            self.response.set_exception(StackError("nginx closed a connection"))

    def send(self, request: bytes) -> asyncio.Future[tuple[int, bytes]]:
        self.response = asyncio.get_running_loop().create_future()
        self.transport.write(request)
        return self.response


class LoadGenerator:
    """Every buyer tries once, and then repeatedly until the sale is sold out. Every fifth of the
    first UNIT_COUNT orders is never paid."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.buyer_tokens = target.get_buyer_tokens(BUYER_COUNT)
        self.sale = target.create_sale(UNIT_COUNT, "--pay-within", f"{PAY_WITHIN_S}s", "--grace",
                                       f"{GRACE_S}s", "--max-attempts", 1, gate=5)
        self.arrival_count = 0
        self.order_count = 0
        self.statuses: Counter[int] = Counter()
        self.started = 0.0
        self.milestones: dict[str, float] = {}

    def record_milestone(self, milestone: str) -> None:
        self.milestones.setdefault(milestone, time.monotonic() - self.started)

    async def send(self, connection: Connection, method: str, route: str, buyer_token: bytes,
                   body: bytes = b"") -> tuple[int, bytes]:
        status, response = await connection.send(
            self.target.encode_request(method, f"sales/{self.sale}/{route}", buyer_token, body))
        self.statuses[status] += 1
        if b'"sold_out"' in response:
            self.record_milestone("sold out")
        return status, response

    async def simulate_buyer(self, connection: Connection, buyer_token: bytes) -> None:
        status, response = await self.send(connection, "POST", "token", buyer_token)
        if status == 200:
            body = b'{"token":"%s"}' % json.loads(response)["token"].encode()
            status, _ = await self.send(connection, "POST", "order", buyer_token, body)
        if status != 202:
            return
        self.order_count += 1
        will_pay = self.order_count > UNIT_COUNT or self.order_count % 5 != 0
        if self.order_count == UNIT_COUNT:
            self.record_milestone("all held")
        _, response = await self.send(connection, "GET", "order?while=pending", buyer_token)
        if will_pay:
            order = json.loads(response)
            status, _ = await connection.send(
                self.target.encode_payment_request(order["id"], order["amount"]))
            self.statuses[status] += 1

    async def run_connection(self, connection: Connection) -> None:
        while self.arrival_count < BUYER_COUNT or "sold out" not in self.milestones:
            self.arrival_count += 1
            await self.simulate_buyer(connection,
                                      self.buyer_tokens[(self.arrival_count - 1) % BUYER_COUNT])
            if self.arrival_count >= BUYER_COUNT:
                self.record_milestone("every buyer served")

    async def run(self) -> None:
        loop, url = asyncio.get_running_loop(), self.target.url
        host, port = str(url.hostname), url.port or 80
        connections = [(await loop.create_connection(Connection, host, port))[1]
                       for _ in range(CONNECTION_COUNT)]
        self.started = time.monotonic()
        await asyncio.wait_for(asyncio.gather(*map(self.run_connection, connections)), 300)
        for connection in connections:
            connection.transport.close()


def measure_full_sale(target: Target) -> list[tuple[str, str]]:
    generator = LoadGenerator(target)
    asyncio.run(generator.run())
    if target.count_units("paid", generator.sale) != UNIT_COUNT:
        raise StackError("the sale sold out without every unit being paid")
    responses = ", ".join(f"{count:,} × {code}"
                          for code, count in sorted(generator.statuses.items()))
    return [*((f"A whole drop: {milestone}", f"{seconds:.2f} s")
              for milestone, seconds in generator.milestones.items()),
            ("A whole drop: orders, responses", f"{generator.order_count:,}; {responses}")]
