"""The counts of lost, partial, oversold, duplicate and unpayable orders."""
import math
from collections import defaultdict

from .history import GRACE_S, MAX_ATTEMPTS, get_order_lines
from .records import Violation

# The product may miss an outage of under 2 s, and may take 2 s to detect a longer one.
OUTAGE_TOLERANCE_S = 4


def find_lost_orders(history, records):
    for order_id, observed in {**history.shown, **history.accepted}.items():
        row, order = records.orders.get(order_id), observed.order
        kind = "lost entries" if history.sale_configs[order["sale"]].is_ranked else "lost orders"
        if row is None or row.state == "rejected":
            yield Violation(kind, 1, f"{observed} has {row or 'no row'}")
        elif not row.lines == get_order_lines(order) == get_order_lines(observed.request or order):
            yield Violation("partial orders", 1, f"{observed} was stored as {row}")
        elif (row.buyer, row.sale, row.amount) != (observed.buyer, order["sale"], order["amount"]):
            yield Violation(kind, 1, f"{observed} was stored as {row}")
        elif row.state == "cancelled" and order_id not in history.cancels:
            yield Violation(kind, 1, f"{row} was cancelled without a request")
        elif row.state == "lost" and row.fits_in(records.unsold_units[row.sale]):
            yield Violation(kind, 1, f"{row} was closed, although its units were never sold")


def get_acknowledgement_time(history, row):
    return history.accepted[row.id].at if row.id in history.accepted else math.inf


def compute_peak(weighted_intervals):
    """Returns the highest total weight at any time, given ((start, end), weight) pairs."""
    deltas = [delta for (start, end), weight in weighted_intervals
              for delta in [(round(start, 3), weight), (round(end, 3), -weight)]]
    total = peak = 0
    for _, delta in sorted(deltas):
        total += delta
        peak = max(peak, total)
    return peak


def find_oversold_items(history, records):
    """An order holds its units from its 202, or in a ranked sale from when it was served."""
    for name, config in history.sale_configs.items():
        holdings = defaultdict(list)
        for row in records.orders_by_sale[name]:
            start = row.served_at
            if not config.is_ranked:
                start = min(start, get_acknowledgement_time(history, row))
            for item, quantity in row.lines.items():
                holdings[item] += [(interval, quantity) for interval in row.list_intervals(start)]
        for item, stock in config.stock.items():
            if (peak := compute_peak(holdings[item])) > stock:
                yield Violation("oversold", peak - stock,
                                f"{name} {item}: {peak} of {stock} were held")


def group_by_buyer(records):
    groups = defaultdict(list)
    for rows in records.orders_by_sale.values():
        for row in rows:
            groups[row.sale, row.buyer].append(row)
    return groups


def count_excess_orders(history, config, rows):
    """Returns by how much one buyer's `rows` exceed the sale's limits, if that is positive."""
    intervals = [(row, interval) for row in rows for interval in row.list_intervals(
        min(row.served_at, get_acknowledgement_time(history, row)))]
    served = [row for row in rows if row.pay_by is not None]
    if not config.max_units:
        return max(compute_peak((interval, 1) for _, interval in intervals) - 1,
                   len(served) - MAX_ATTEMPTS)
    paid = [row for row in served if row.state == "paid"]
    # Two paid orders that follow the same order mean that a repeat has bought twice.
    predecessors = [history.accepted[row.id].request.get("after")
                    for row in paid if row.id in history.accepted]
    open_count = compute_peak(
        ((start, min(end, row.paid_at)), 1) for row, (start, end) in intervals)
    unit_count = compute_peak((interval, sum(row.lines.values())) for row, interval in intervals)
    return max(open_count - 1, unit_count - config.max_units,
               len(served) - len(paid) - MAX_ATTEMPTS, len(predecessors) - len(set(predecessors)))


def find_duplicate_orders(history, records):
    for (sale, buyer), rows in group_by_buyer(records).items():
        if (excess := count_excess_orders(history, history.sale_configs[sale], rows)) > 0:
            yield Violation("duplicate orders", excess, f"{buyer} in {sale} had {rows}")


def find_unpayable_orders(history, records):
    """Finds the orders that expired although their buyer started to pay early and kept trying."""
    for order_id, tries in history.payment_tries.items():
        row = records.orders.get(order_id)
        if row is None or row.expired_at == math.inf:
            continue
        window_s = history.sale_configs[row.sale].pay_within_s + GRACE_S
        if tries[0][0] < row.created_at + window_s - OUTAGE_TOLERANCE_S:
            outcomes = ", ".join(f"{at - row.created_at:.1f} s: {outcome}" for at, outcome in tries)
            yield Violation("unpayable orders", 1, f"{row} expired. Its buyer got {outcomes}")
