"""The checks of queues and draws. They trust no stored rank, and share no code with the product."""
import hashlib
import hmac
import math
from collections import Counter

from harness import parse_time

from .history import get_order_lines
from .order_checks import get_acknowledgement_time
from .records import Violation

DRAW_MEMBERS = ("at", "commitment", "entries_digest", "seed", "randomness")


def compute_entry(row):
    return hashlib.sha256(row.id.encode()).hexdigest()


def compute_entries_digest(entries):
    return hashlib.sha256("".join(f"{entry}\n" for entry in sorted(entries)).encode()).hexdigest()


def sort_by_rank(report):
    """Returns the report's entries in the order that its seed and randomness determine."""
    entries = [listed["entry"] for listed in report["entries"]]
    key = hashlib.sha256(bytes.fromhex(
        report["seed"] + compute_entries_digest(entries) + report["randomness"])).digest()
    return sorted(entries, key=lambda entry: hmac.digest(key, bytes.fromhex(entry), "sha256"))


def list_draw_errors(history, records, name, report, statuses):
    entries = [listed["entry"] for listed in report["entries"]]
    rows = {compute_entry(row): row for row in records.orders_by_sale[name]}
    draw = {member: report[member] for member in DRAW_MEMBERS}
    draw_at = parse_time(report["at"])
    if (count := sum(event["type"] == "sale.drawn" for event in records.events[name])) != 1:
        yield f"it emitted sale.drawn {count} times"
    if hashlib.sha256(bytes.fromhex(report["seed"])).hexdigest() != history.commitments[name]:
        yield "its seed does not match the commitment that was shown at its creation"
    if compute_entries_digest(entries) != report["entries_digest"]:
        yield "its entries do not match entries_digest"
    if entries != sort_by_rank(report) or len(set(entries)) != len(entries):
        yield "its entries are not in the order that its seed determines"
    for status in filter(None, statuses):
        if status["draw"] != draw:
            yield f"a node shows {status['draw']}, and its report has {draw}"
    for listed in report["entries"]:
        row = rows.get(listed["entry"])
        if row is None or row.lines != get_order_lines(listed) or row.created_at >= draw_at:
            yield f"its entry {listed} is {row}"
    for row in rows.values():
        if row.served_at < draw_at:
            yield f"{row} was served before it"


def check_draw(history, records, name, report, statuses):
    """`report` is the draw's, or None if it has not run. `statuses` has each node's status."""
    if report is None:
        yield Violation("wrong draws", 1, f"the draw of {name} has not run")
        return
    if errors := list(list_draw_errors(history, records, name, report, statuses)):
        yield Violation("wrong draws", 1, f"the draw of {name} is wrong: {'; '.join(errors[:3])}")
    entries = {listed["entry"] for listed in report["entries"]}
    for row in records.orders_by_sale[name]:
        is_withdrawn = row.state == "cancelled" and row.pay_by is None
        if (get_acknowledgement_time(history, row) < parse_time(report["at"]) and not is_withdrawn
                and compute_entry(row) not in entries):
            yield Violation("lost entries", 1, f"{row} got 201 before the draw, and is not in it")


def find_overtaken_orders(history, records, name, report):
    """Replays the sale's events. Whenever an order gets units, none ahead of it may fit in them.

    An order is ahead by its drawn rank, or else if it got its 201 before the other was placed.
    Every order that was shown as waiting is ahead of a late payment.
    """
    rows = records.orders_by_sale[name]
    entry_ranks = {entry: rank for rank, entry in enumerate(sort_by_rank(report) if report else [])}
    ranks = {row.id: entry_ranks.get(compute_entry(row), math.inf) for row in rows}
    free_units, overtakers = Counter(history.sale_configs[name].stock), {}

    def is_ahead(row, served, at):
        if at > served.served_at:
            return history.shown_waiting_at.get(row.id, math.inf) < at
        if ranks[row.id] != ranks[served.id]:
            return ranks[row.id] < ranks[served.id]
        return get_acknowledgement_time(history, row) < served.created_at

    for event_type, at, served in records.list_order_events(name):
        if event_type in ("order.expired", "order.cancelled"):
            free_units.update(served.lines)
        elif event_type == "order.created" or served.expired_at <= at:  # A late payment.
            for row in rows:
                if (at < min(row.served_at, row.closed_at) and row.lines.keys() & served.lines
                        and row.fits_in(free_units) and is_ahead(row, served, at)):
                    overtakers.setdefault(row.id, f"{row} by {served}; free: {dict(free_units)}")
            free_units.subtract(served.lines)
    return [Violation("overtaken orders", 1, text) for text in overtakers.values()]
