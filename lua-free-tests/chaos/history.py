"""The sales, the clients' requests and the responses they got. Times are Unix seconds."""
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

PAY_WITHIN_S = 1.5
LONG_PAY_WITHIN_S = 5.5
GRACE_S = 0.5
MAX_ATTEMPTS = 3


@dataclass(frozen=True)
class SaleConfig:
    """The settings of a sale. A scarce one sells out; the others never should."""

    name: str
    stock: dict = field(hash=False)
    max_quantity: int = 1
    max_lines: int = 1
    max_units: int | None = None
    gate: int = 0
    is_scarce: bool = False
    pay_within_s: float = PAY_WITHIN_S
    allocation: str = "instant"

    @property
    def is_ranked(self):
        return self.allocation != "instant"

    @property
    def accepted_outcome(self):
        return "201" if self.is_ranked else "202"


@dataclass(frozen=True)
class ObservedOrder:
    buyer: str
    order: dict
    at: float
    request: dict | None  # The request's body, for a 201 or 202.


@dataclass(frozen=True)
class Notification:
    order: str
    amount: int
    acknowledged_at: float


def get_order_lines(order):
    """Returns the quantity of each item of an order, a request or an entry of a draw."""
    return {line["item"]: line["quantity"] for line in order.get("lines", [order])}


class History:
    def __init__(self):
        self.lock = threading.Lock()
        self.sale_configs = {}
        self.buyers = []  # (sale, buyer) for every order request
        self.last_ordered_at = {}  # By (sale, buyer)
        self.accepted = {}  # The 201s and 202s, by order id
        self.shown_waiting_at = {}  # The first time, by order id
        self.commitments = {}  # What each draw showed when it was created, by sale
        self.shown = {}  # Orders that a 200 showed as stored, by id
        self.notifications = {}  # The first 2xx, by payment id
        self.payment_tries = defaultdict(list)  # (time, outcome) of a retrying buyer, by order id
        self.cancels = set()  # Order ids, regardless of the response
        self.reported_sold_out = set()
        self.sold_at = defaultdict(list)
        self.outcomes = Counter()
        self.problems = []

    def count_outcome(self, outcome):
        with self.lock:
            self.outcomes[outcome] += 1

    def record_order(self, buyer, order, request=None):
        """`request` is the body that created the order, or None if it existed already."""
        observed = ObservedOrder(buyer, order, time.time(), request)
        if request is not None:
            if self.accepted.setdefault(order["id"], observed) is not observed:
                self.problems.append(f"order {order['id']} was accepted twice")
            self.sold_at[order["sale"]].append(observed.at)
        elif order["state"] not in ("pending", "rejected"):
            self.shown[order["id"]] = observed
        if order["state"] == "waiting":
            self.shown_waiting_at.setdefault(order["id"], observed.at)

    def get_longest_pause(self, start, end):
        """The longest time for which a sale with ample stock returned 202 on neither node."""
        longest = 0
        for config in self.sale_configs.values():
            if not config.is_scarce and config.pay_within_s == PAY_WITHIN_S:
                times = sorted(at for at in self.sold_at[config.name] if start < at < end)
                longest = max(longest, *(b - a for a, b in zip([start, *times], [*times, end])))
        return longest
