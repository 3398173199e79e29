"""Queues and draws at scale: storing entries, the draw, a returned unit, and closing lost orders.

SECKILL_BENCH_ENTRIES sets the number of entries.
"""
import json
import os
import socket
import statistics
import time
from dataclasses import replace
from datetime import UTC, datetime
from http.client import HTTPResponse
from typing import Any

from stacklib.settings import StackError

from .endpoints import Rows
from .scale import fetch_units_left, read_memory_mb
from .target import Target, format_buyer_name, wait_until
from .wrk import Load, post_as_buyers

ENTRY_COUNT = int(os.environ.get("SECKILL_BENCH_ENTRIES", 500_000))
UNIT_COUNT = 5_000
SHORT_LIST_LENGTH = 500
RETURN_COUNT = 20
DRAW_OPTIONS = ("--allocation", "draw", "--draw-at", "+1d", "--pay-within", "2h")


def measure_entry_rate(target: Target, load: Load, stock: int, *options: object) -> str:
    """The rate from the first request to the last row."""
    sale = target.create_sale(stock, *options)
    buyer_tokens = target.get_buyer_tokens(load.seconds * 150_000)
    result = post_as_buyers(target, load, f"sales/{sale}/order", buyer_tokens).check_refusals(False)
    if result.requests > len(buyer_tokens):
        raise StackError(f"{result.requests} requests for {len(buyer_tokens)} buyers have repeats")
    done = wait_until(lambda: target.count_units("unpaid + waiting", sale) >= result.requests,
                      "the orders")
    target.wait_for_events()
    return f"{result.requests / (done - result.started):,.0f} stored a second"


def measure_entries(target: Target, load: Load) -> Rows:
    return [("Instant orders", measure_entry_rate(target, load, 10_000_000)),
            ("Entries of a draw", measure_entry_rate(target, load, UNIT_COUNT, *DRAW_OPTIONS)),
            ("Orders in a queue",
             measure_entry_rate(target, load, UNIT_COUNT, "--allocation", "queue"))]


class Draw:
    """A draw for UNIT_COUNT units, with `entry_count` stored entries."""

    def __init__(self, target: Target, load: Load, entry_count: int) -> None:
        self.target = target
        self.sale = target.create_sale(UNIT_COUNT, *DRAW_OPTIONS)
        buyer_tokens = target.get_buyer_tokens(entry_count)
        self.buyer_tokens = {format_buyer_name(number).decode(): buyer_token
                             for number, buyer_token in enumerate(buyer_tokens)}
        # wrk skips some requests, so each run posts those of the buyers who have no order yet.
        while missing := self.buyer_tokens.keys() - {
                buyer for _, buyer in self.list_orders("waiting", entry_count)}:
            post_as_buyers(target, replace(load, seconds=len(missing) // 25_000 + 1),
                           f"sales/{self.sale}/order",
                           [self.buyer_tokens[buyer] for buyer in missing])
            target.run_cli("audit", self.sale, "--wait", "5m")

    def send_request(self, request: bytes) -> Any:
        url = self.target.url
        with socket.create_connection((url.hostname, url.port or 80)) as peer:
            peer.sendall(request)
            response = HTTPResponse(peer)
            response.begin()
            body = response.read()
        if response.status >= 300:
            raise StackError(f"nginx responded with {response.status}: {body!r}")
        return json.loads(body or "null")

    def encode_order_request(self, method: str, buyer: str, query: str = "") -> bytes:
        return self.target.encode_request(method, f"sales/{self.sale}/order{query}",
                                          self.buyer_tokens[buyer])

    def list_orders(self, state: str, limit: int) -> list[tuple[str, str]]:
        """The id and the buyer of the first orders in `state`, by rank."""
        return self.target.run_sql("""
            SELECT id, buyer FROM orders JOIN sales ON number = sale
            WHERE name = %s AND state = %s ORDER BY rank LIMIT %s""", self.sale, state, limit)

    def time_transition(self, request: bytes, buyer: str, state: str) -> float:
        """The seconds from sending `request` until `buyer` sees their order in `state`."""
        poll, started = self.encode_order_request("GET", buyer), time.monotonic()
        self.send_request(request)
        return wait_until(lambda: self.send_request(poll)["state"] == state,
                          f"the order of {buyer} to be {state}") - started

    def run(self) -> tuple[float, float]:
        """The seconds from the draw's time until no unit is left, and until all have a rank."""
        draw_at = round(time.time() + 2, 3)
        started = time.monotonic() + draw_at - time.time()
        self.target.run_cli("sale", "set", self.sale, "--draw-at", datetime.fromtimestamp(
            draw_at, UTC).isoformat(timespec="milliseconds"))
        served = wait_until(lambda: fetch_units_left(self.target, self.sale) == 0, "the winners")
        ranked = wait_until(lambda: self.target.run_sql(
            "SELECT 1 FROM allocations JOIN sales ON number = sale "
            "WHERE name = %s AND ranked_at IS NOT NULL", self.sale), "the ranks")
        self.target.wait_for_events()
        return served - started, ranked - started

    def measure_returns(self) -> str:
        seconds = []
        for (order_id, winner), (_, next_buyer) in zip(self.list_orders("unpaid", RETURN_COUNT),
                                                       self.list_orders("waiting", RETURN_COUNT)):
            cancel = self.encode_order_request("DELETE", winner, f"?id={order_id}")
            seconds.append(self.time_transition(cancel, next_buyer, "unpaid"))
        return format_latencies(seconds)

    def measure_closing(self) -> str:
        """Ends the sale, and has the winners pay one after another while the others are closed."""
        winners, seconds = self.list_orders("unpaid", UNIT_COUNT), list[float]()
        started = time.monotonic()
        self.target.run_cli("sale", "end", self.sale)
        while winners and (not seconds or self.target.count_units("waiting", self.sale)):
            order_id, buyer = winners.pop()
            payment = self.target.encode_payment_request(order_id, 100)
            seconds.append(self.time_transition(payment, buyer, "paid"))
        closed = wait_until(lambda: not self.target.count_units("waiting", self.sale), "the close")
        return f"{closed - started:.1f} s; {len(seconds)} payments, {format_latencies(seconds)}"


def format_latencies(seconds: list[float]) -> str:
    return f"median {statistics.median(seconds) * 1000:.0f} ms, most {max(seconds) * 1000:.0f} ms"


def measure_draw(target: Target, load: Load) -> Rows:
    small = Draw(target, load, UNIT_COUNT + SHORT_LIST_LENGTH)
    small.run()
    rows = [(f"A unit returns, {SHORT_LIST_LENGTH} waiting", small.measure_returns())]
    large, waiting_count = Draw(target, load, ENTRY_COUNT), ENTRY_COUNT - UNIT_COUNT
    served_s, ranked_s = large.run()
    return [*rows, (f"A unit returns, {waiting_count:,} waiting", large.measure_returns()),
            (f"{ENTRY_COUNT:,} entries: {UNIT_COUNT:,} winners can pay", f"{served_s:.2f} s"),
            (f"{ENTRY_COUNT:,} entries: all have a position", f"{ranked_s:.1f} s"),
            (f"Closing {waiting_count - RETURN_COUNT:,} lost orders", large.measure_closing()),
            ("The worker's peak memory", f"{read_memory_mb(target, 'worker', 'VmHWM'):.0f} MB")]
