"""The counts of dropped payments and wrong refunds."""
import math
from collections import Counter, defaultdict

from .history import GRACE_S
from .records import Violation


def describe_payment_error(notification, payment, row):
    if payment is None:
        return "has no row"
    if (payment.order, payment.amount) != (notification.order, notification.amount):
        return f"was stored as {payment}"
    if row is None:
        return None if payment.status == "unmatched" else f"is {payment.status}, with no order"
    if payment.status != "refund_due" and (payment.status, row.state) != ("accepted", "paid"):
        return f"is {payment.status}, which neither pays {row} nor is due a refund"
    if (row.expired_at != math.inf and notification.amount == row.amount
            and notification.acknowledged_at < row.pay_by + GRACE_S):
        return f"was acknowledged within grace, but {row} expired"
    return None


def find_dropped_payments(history, records):
    for payment_id, notification in history.notifications.items():
        if error := describe_payment_error(notification, records.payments.get(payment_id),
                                           records.orders.get(notification.order)):
            yield Violation("dropped payments", 1, f"{payment_id}, {notification}, {error}")
    paid = Counter((payment.order, payment.amount) for payment in records.payments.values()
                   if payment.status == "accepted")
    for row in records.orders.values():
        if row.state == "paid" and paid[row.id, row.amount] != 1:
            yield Violation("other", 1, f"{row} does not have exactly one full payment")


def can_reopen_order(history, records, row):
    """Whether nothing could have kept a late payment from reopening the expired order."""
    return (not history.sale_configs[row.sale].is_scarce
            and history.last_ordered_at[row.sale, row.buyer] < row.served_at
            and not any(other.buyer == row.buyer and other.paid_at > row.served_at
                        for other in records.orders_by_sale[row.sale] if other.state == "paid"))


def find_wrong_refunds(history, records):
    """A payment is announced once, as paying or as due a refund. A late one takes a free unit."""
    announcements = defaultdict(list)
    for events in records.events.values():
        for event in events:
            if event["type"] in ("order.paid", "payment.refund_due"):
                announcements[event["data"]["payment"]["id"]].append(event["type"])
    for payment_id, payment in records.payments.items():
        row = records.orders.get(payment.order)
        expected = {"accepted": ["order.paid"],
                    "refund_due": ["payment.refund_due"]}.get(payment.status, [])
        if announcements[payment_id] != expected:
            yield Violation("wrong refunds", 1,
                            f"{payment_id}, {payment}, had the events {announcements[payment_id]}")
        elif (payment.status == "refund_due" and row and row.state == "expired"
              and payment.amount == row.amount and can_reopen_order(history, records, row)):
            yield Violation("wrong refunds", 1, f"{payment_id} did not take a free unit for {row}")
