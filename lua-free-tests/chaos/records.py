"""What the product has stored, as the checker reads it. Times are Unix seconds."""
import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from harness import Sale, parse_time

ORDERS_QUERY = """
    SELECT o.id, s.name, o.buyer, o.state, lines, o.amount,
           extract(epoch FROM o.created_at)::float8, extract(epoch FROM o.pay_by)::float8,
           coalesce(extract(epoch FROM o.closed_at)::float8, 'infinity')
    FROM orders o JOIN sales s ON s.number = o.sale JOIN (
        SELECT id, json_object_agg(name, quantity) AS lines
        FROM order_lines JOIN items USING (sale, item) GROUP BY id) AS named USING (id)"""
PAYMENTS_QUERY = "SELECT id, order_id, status, amount FROM payments"
EVENT_TIME_FIELDS = {
    "order.created": "served_at", "order.expired": "expired_at", "order.paid": "paid_at"}


class Violation(NamedTuple):
    kind: str  # One of VIOLATION_KINDS, or "other".
    size: int
    text: str


@dataclass
class OrderRow:
    id: str
    sale: str
    buyer: str
    state: str
    lines: dict  # The quantity of each item.
    amount: int
    created_at: float
    pay_by: float | None
    closed_at: float  # Infinite for a live order.
    # From its events, since a row forgets its expiry when a late payment reopens it.
    served_at: float = math.inf
    expired_at: float = math.inf
    paid_at: float = math.inf

    def list_intervals(self, start):
        """Returns each (start, end) in which the order was live, the first from `start`."""
        if self.expired_at < self.closed_at:
            return [(start, self.expired_at), (self.paid_at, self.closed_at)]
        return [(min(start, self.closed_at), self.closed_at)]

    def fits_in(self, units):
        return all(quantity <= units[item] for item, quantity in self.lines.items())


class PaymentRow(NamedTuple):
    order: str
    status: str
    amount: int


class Records:
    def __init__(self, env, sale_configs):
        self.orders = {row[0]: OrderRow(*row) for row in env.run_sql(ORDERS_QUERY)}
        self.payments = {row[0]: PaymentRow(*row[1:]) for row in env.run_sql(PAYMENTS_QUERY)}
        self.events = {name: Sale(env, name, None).list_events() for name in sale_configs}
        self.orders_by_sale = defaultdict(list)  # Without the rejected ones.
        self.unsold_units = {name: Counter(config.stock) for name, config in sale_configs.items()}
        for row in self.orders.values():
            if row.state != "rejected":
                self.orders_by_sale[row.sale].append(row)
            if row.state == "paid":
                self.unsold_units[row.sale].subtract(row.lines)
        for name in sale_configs:
            for event_type, at, row in self.list_order_events(name):
                if event_type in EVENT_TIME_FIELDS:
                    setattr(row, EVENT_TIME_FIELDS[event_type], at)

    def list_order_events(self, sale):
        """Yields (type, time, row) in `seq` order."""
        for event in self.events[sale]:
            if event["type"].startswith("order."):
                if row := self.orders.get(event["data"]["order"]["id"]):
                    yield event["type"], parse_time(event["timestamp"]), row
