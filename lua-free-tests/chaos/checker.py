"""Compares the clients' history with the stored records, and both with nginx's view at rest.

It takes the stock from the history: none of the product's counters, ranks or audits is trusted.
"""
import json
import time

from harness import Sale
from harness.client import send_concurrently

from .order_checks import (find_duplicate_orders, find_lost_orders, find_oversold_items,
                           find_unpayable_orders, group_by_buyer)
from .payment_checks import find_dropped_payments, find_wrong_refunds
from .rank_checks import check_draw, find_overtaken_orders
from .records import Records, Violation

VIOLATION_KINDS = (
    "lost orders", "oversold", "missing units", "duplicate orders", "dropped payments",
    "unpayable orders", "wrong refunds", "lost entries", "overtaken orders", "wrong draws",
    "partial orders")
RECORD_CHECKS = (find_lost_orders, find_oversold_items, find_duplicate_orders,
                 find_dropped_payments, find_unpayable_orders, find_wrong_refunds)
LIVE_STATES = ("waiting", "unpaid", "paid")
# Journal recovery, the slowest repair, may wait 30 s behind a backlog.
QUIESCENCE_TIMEOUT_S = 40

UNSETTLED_COUNT_QUERY = """
    SELECT (SELECT count(*) FROM orders WHERE state IN ('waiting', 'unpaid'))
         + (SELECT count(*) FROM payments WHERE status = 'pending')"""


def check_displayed_stock(history, records, views):
    """`views` has each node's list of sales. Every unit must be paid for or on sale."""
    for row in records.orders.values():
        if row.state == "waiting":
            yield Violation("missing units", 1, f"{row} is still waiting")
    for name, config in history.sale_configs.items():
        shown = [view.get(name) for view in views]
        if None in shown:
            yield Violation("other", 1, f"a node does not show {name}")
            continue
        free = {item: max(0, records.unsold_units[name][item]) for item in config.stock}
        for item, units in free.items():
            left = [entry["left"] for sale in shown for entry in sale["items"]
                    if entry["item"] == item]
            text = f"{name} {item}: {units} are not paid for, and the nodes show {left}"
            if min(left) < units:
                yield Violation("missing units", units - min(left), text)
            elif units and name in history.reported_sold_out:
                yield Violation("missing units", units, f"{text}, after responding with sold_out")
            if max(left) > units:
                yield Violation("oversold", max(left) - units, text)
        states = {sale["state"] for sale in shown}
        if states != {"open" if any(free.values()) else "sold_out"}:
            yield Violation("other", 1, f"{name} is {states} with {free} not paid for")


def check_displayed_orders(env, history, records, buyers):
    """Each buyer must be shown their live order, or else a closed one, and never `pending`."""
    rows_by_buyer = group_by_buyer(records)
    requests = (Sale(env, sale, None).make_request("GET", "order", buyer) for sale, buyer in buyers)
    for key, response in zip(buyers, send_concurrently(env.nodes, requests, connections=32)):
        live_rows = [row for row in rows_by_buyer[key] if row.state in LIVE_STATES]
        # With max_units, a further order that has closed may be newer than the paid ones.
        has_one_order = not history.sale_configs[key[0]].max_units
        candidates = has_one_order and live_rows or rows_by_buyer[key]
        shown = response.outcome
        if response.status == 200:
            shown = response.json["id"], response.json["state"]
        if shown not in ([(row.id, row.state) for row in candidates] or ["404 no_order"]):
            yield Violation("other", 1, f"{key} is shown {shown}, and has {rows_by_buyer[key]}")


def fetch_sales(node):
    return node.list_sales() or {}


class Checker:
    def __init__(self, env, history):
        self.env, self.history = env, history
        self.checked_buyer_count = 0
        self.records = None

    def read_draw_report(self, name):
        result = self.env.run_cli("sale", "draw-report", name, check=False)
        return None if result.returncode else json.loads(result.stdout)

    def find_violations(self, buyers):
        history = self.history
        records = self.records = Records(self.env, history.sale_configs)
        views = list(map(fetch_sales, self.env.nodes))
        for find in RECORD_CHECKS:
            yield from find(history, records)
        yield from check_displayed_stock(history, records, views)
        yield from check_displayed_orders(self.env, history, records, buyers)
        for name, config in history.sale_configs.items():
            report = None
            if config.allocation == "draw":
                report = self.read_draw_report(name)
                yield from check_draw(history, records, name, report,
                                      [view.get(name) for view in views])
            if config.is_ranked:
                yield from find_overtaken_orders(history, records, name, report)

    def check(self, all_buyers=False):
        """Returns the violations that outlast QUIESCENCE_TIMEOUT_S. The load must be paused."""
        buyers = sorted(set(self.history.buyers[0 if all_buyers else self.checked_buyer_count:]))
        self.checked_buyer_count = len(self.history.buyers)
        deadline = time.monotonic() + QUIESCENCE_TIMEOUT_S
        while True:
            while self.env.run_sql(UNSETTLED_COUNT_QUERY)[0][0] and time.monotonic() < deadline:
                time.sleep(0.2)
            time.sleep(0.25)  # The limit for a change to reach nginx's sale cache.
            violations = list(self.find_violations(buyers))
            if not violations or time.monotonic() > deadline:
                return violations
            time.sleep(1)
