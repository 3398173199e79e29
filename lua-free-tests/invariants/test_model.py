"""Random purchases, payments, cancels, expiries and redeliveries, against a model of the rules.

The model shares no code with the product. SECKILL_MODEL_SEED=N runs that one seed.
With an even seed the sale has max_units, so buyers place further orders.
"""
import os
import random
from dataclasses import dataclass, field

import pytest

from harness.queue import drain_queue, encode_cancel_part, encode_message, list_payments, open_queue
from harness.sale import make_lines

SEEDS = [int(seed) for seed in os.environ.get("SECKILL_MODEL_SEED", "1 2").split()]
STOCK = {"S": 9, "M": 20, "L": 14}
PRICE = 9900
MAX_ATTEMPTS = 3
BUYERS = [f"buyer-{number}" for number in range(16)]
ROUNDS = 20


@dataclass
class Order:
    buyer: str
    lines: dict  # The quantity of each item.
    attempt: int
    sequence: int  # One more than that of the buyer's latest paid order.
    state: str = "unpaid"
    payment: str | None = None

    @property
    def quantity(self):
        return sum(self.lines.values())


@dataclass
class Payment:
    outcome: tuple = ("failed", "declined")
    order: str | None = None  # Both are set once it has succeeded.
    amount: int | None = None
    refunded: int = 0


@dataclass
class Model:
    max_units: int | None
    stock: dict = field(default_factory=STOCK.copy)
    orders: dict = field(default_factory=dict)
    payments: dict = field(default_factory=dict)
    events: list = field(default_factory=list)
    latest: dict = field(default_factory=dict)  # By buyer, the id of the order that a poll shows.
    past: dict = field(default_factory=dict)  # By buyer, the closed order with the last attempt.

    def list_live_orders(self):
        return [order for order in self.orders.values() if order.state in ("unpaid", "paid")]

    def get_units_left(self, item):
        return self.stock[item] - sum(order.lines.get(item, 0) for order in self.list_live_orders())

    def has_units(self, lines):
        return all(self.get_units_left(item) >= quantity for item, quantity in lines.items())

    def get_live_orders(self, buyer):
        return {order_id: order for order_id, order in self.orders.items()
                if order.buyer == buyer and order.state in ("unpaid", "paid")}

    def get_latest_live_id(self, buyer):
        live = self.get_live_orders(buyer)
        return max(live, key=lambda key: (live[key].state == "unpaid", live[key].sequence),
                   default=None)

    def get_current_id(self, buyer):
        """The order that a poll shows."""
        if not self.max_units:
            return self.latest[buyer]
        live_id = self.get_latest_live_id(buyer)
        if live_id and self.orders[live_id].state == "unpaid":
            return live_id
        return max(live_id or "", self.past.get(buyer, ""))

    def get_next_attempt(self, buyer):
        return self.orders[self.past[buyer]].attempt + 1 if buyer in self.past else 1

    def is_within_limit(self, buyer, quantity):
        units = sum(order.quantity for order in self.get_live_orders(buyer).values())
        return units + quantity <= self.max_units if self.max_units else units == 0

    def predict_outcomes(self, buyer, lines, after):
        """The valid outcomes of a purchase."""
        live_id = self.get_latest_live_id(buyer)
        if live_id and (live_id != after or self.orders[live_id].state == "unpaid"):
            return ["200"]
        if not self.is_within_limit(buyer, sum(lines.values())):
            return ["409 limit_reached"]
        refusals = []
        if self.get_next_attempt(buyer) > MAX_ATTEMPTS:
            refusals.append("409 attempts_exhausted")
        if any(self.get_units_left(name) for name in STOCK):
            refusals += ["409 not_enough_stock"] * (not self.has_units(lines))
        else:
            may_return = any(order.state == "unpaid" for order in self.list_live_orders())
            refusals.append("409 all_held" if may_return else "409 sold_out")
        return refusals or ["202"]

    def create_order(self, order_id, order):
        self.orders[order_id] = order
        self.latest[order.buyer] = order_id
        self.events.append(("order.created", order_id))

    def transition_order(self, order_id, source, target):
        applies = self.orders[order_id].state == source
        if applies:
            self.orders[order_id].state = target
            self.events.append((f"order.{target}", order_id))
        if applies and target != "paid":
            buyer = self.orders[order_id].buyer
            self.past[buyer] = max(order_id, self.past.get(buyer, order_id),
                                   key=lambda key: (self.orders[key].attempt, key))
        return applies

    def mark_refund_due(self, payment, reason):
        payment.outcome = ("refund_due", reason)
        self.events.append(("payment.refund_due", payment.order))

    def write_off(self, order_id):
        for item, quantity in self.orders[order_id].lines.items():
            self.stock[item] -= quantity

    def cancel_by_operator(self, order_id, restock):
        if self.transition_order(order_id, "unpaid", "cancelled"):
            return
        if self.transition_order(order_id, "paid", "cancelled"):
            self.mark_refund_due(self.payments[self.orders[order_id].payment], "cancelled")
            if not restock:
                self.write_off(order_id)

    def apply_success(self, payment_id, order_id, amount, currency):
        payment, order = self.payments[payment_id], self.orders[order_id]
        if payment.order:
            return
        payment.order, payment.amount = order_id, amount
        if payment.refunded >= amount:
            payment.outcome = ("refunded", "refunded_first")
        elif order.state not in ("unpaid", "expired"):
            self.mark_refund_due(payment,
                                 "second" if order.state in ("paid", "refunded") else "late")
        elif currency != "USD":
            self.mark_refund_due(payment, "wrong_currency")
        elif amount != PRICE * order.quantity:
            self.mark_refund_due(payment, "wrong_amount")
        elif order.state == "expired" and not self.can_reopen(order):
            self.mark_refund_due(payment, "late")
        else:
            payment.outcome = ("accepted", "in_time" if order.state == "unpaid" else "paid_late")
            order.payment, self.latest[order.buyer] = payment_id, order_id
            self.transition_order(order_id, order.state, "paid")
        if payment.outcome[0] == "accepted" and payment.refunded:
            # A late payment reports its refund while it is pending, before order.paid.
            index = len(self.events) - (payment.outcome[1] == "paid_late")
            self.events.insert(index, ("payment.partially_refunded", order_id))

    def can_reopen(self, order):
        others = self.get_live_orders(order.buyer).values()
        return (self.has_units(order.lines) and self.is_within_limit(order.buyer, order.quantity)
                and all(other.state == "paid" and other.sequence != order.sequence
                        for other in others))

    def apply_refund(self, payment_id, total, currency):
        payment = self.payments[payment_id]
        if payment.outcome[0] == "accepted" and currency != "USD":
            return
        has_risen, payment.refunded = total > payment.refunded, max(payment.refunded, total)
        if not payment.order:
            payment.outcome = ("refunded", "refund_only")
        elif payment.refunded >= payment.amount:
            if payment.outcome[0] == "accepted" and self.transition_order(
                    payment.order, "paid", "refunded"):
                self.write_off(payment.order)
            payment.outcome = ("refunded", payment.outcome[1])
        elif has_risen:
            self.events.append(("payment.partially_refunded", payment.order))


class Driver:
    """Applies each action to the real sale and to the model. Each is queued before the next."""

    def __init__(self, sale, queue, seed, max_units):
        self.sale, self.env, self.queue = sale, sale.env, queue
        self.random = random.Random(seed)
        self.model = Model(max_units)
        self.expire_parts = {}
        self.published = []

    def purchase_cart(self):
        model, buyer = self.model, self.random.choice(BUYERS)
        items = self.random.sample(list(STOCK), self.random.randint(1, 2))
        lines = {item: 1 for item in items} | {items[0]: self.random.randint(1, 2)}
        live_id = model.get_latest_live_id(buyer)
        after = self.random.choice([live_id] * 3 + [None])
        response = self.sale.post_order(buyer, lines=make_lines(**lines), after=after)
        order = response.expect(*model.predict_outcomes(buyer, lines, after))
        if response.status == 202:
            sequence = model.orders[live_id].sequence + 1 if live_id else 1
            model.create_order(order["id"],
                               Order(buyer, lines, model.get_next_attempt(buyer), sequence))
            self.sale.wait_for_order(buyer, id=order["id"], state="unpaid")
            self.expire_parts[order["id"]] = self.queue.encode_expire_part(order["id"])
        elif response.status == 200:
            assert self.model.orders[order["id"]].state == order["state"]

    def send_notification(self, order_id, may_be_late=False):
        if self.model.orders[order_id].state == "expired" and not may_be_late:
            return
        payment_id = f"{order_id}-{self.random.choice('aab')}"
        type = self.random.choice(["succeeded"] * 5 + ["refunded"] * 2 + ["failed"])
        amount = PRICE * self.model.orders[order_id].quantity - self.random.choice([0] * 5 + [1])
        currency = self.random.choice(["USD"] * 9 + ["EUR"])
        self.env.pay_order({"id": order_id, "amount": amount, "currency": currency},
                           type=f"payment.{type}", payment=payment_id).expect(202)
        self.model.payments.setdefault(payment_id, Payment())
        if type == "succeeded":
            self.model.apply_success(payment_id, order_id, amount, currency)
        elif type == "refunded":
            self.model.apply_refund(payment_id, amount, currency)

    def cancel_order(self, order_id):
        status = self.sale.cancel_order(self.model.orders[order_id].buyer, order_id).status
        was_unpaid = self.model.transition_order(order_id, "unpaid", "cancelled")
        assert status == 202 if was_unpaid else status < 500

    def cancel_by_operator(self, order_id):
        restock = self.random.random() < 0.7
        self.queue.publish(
            encode_message(encode_cancel_part(order_id, by_operator=True, restock=restock)))
        self.model.cancel_by_operator(order_id, restock)

    def expire_order(self, order_id):
        self.queue.publish(encode_message(self.expire_parts[order_id]))
        self.model.transition_order(order_id, "unpaid", "expired")

    def redeliver_message(self, _):
        self.published += self.queue.read_copies()
        self.queue.publish(self.random.choice(self.published))

    def send_late_notifications(self):
        """Drains after each, since the worker reserves units some time after the notification."""
        expired = [order_id for order_id, order in self.model.orders.items()
                   if order.state == "expired"]
        for order_id in self.random.sample(expired, min(len(expired), 2)):
            self.send_notification(order_id, may_be_late=True)
            drain_queue(self.sale)

    def run_round(self):
        for _ in range(4):
            self.purchase_cart()
        actions = ([self.send_notification] * 6 + [self.redeliver_message] * 3
                   + [self.expire_order] * 2 + [self.cancel_order, self.cancel_by_operator])
        # A frozen worker receives the whole round at once, and applies it in one transaction.
        with self.env.freeze_temporarily(*["worker"] * self.random.randint(0, 1)):
            for _ in range(10):
                recent = list(self.model.orders)[-self.random.choice([3, 100]):]
                self.random.choice(actions)(self.random.choice(recent))
        drain_queue(self.sale)
        self.send_late_notifications()
        left = [self.model.get_units_left(item) for item in STOCK]
        assert self.sale.get_units_left() == left
        self.sale.wait_for_status(left=sum(left), stock=sum(self.model.stock.values()))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_stack_agrees_with_the_model(env, seed):
    max_units = None if seed % 2 else 5
    sale = env.create_sale(items=[f"{item}={stock}" for item, stock in STOCK.items()],
                           max_quantity=3, max_lines=2, max_units=max_units,
                           max_attempts=MAX_ATTEMPTS, pay_within="1h")
    with open_queue(sale) as queue:
        driver = Driver(sale, queue, seed, max_units)
        for _ in range(ROUNDS):
            driver.run_round()
    model = driver.model

    assert {row["id"]: row["state"] for row in sale.export_orders()} == {
        order_id: order.state for order_id, order in model.orders.items()}
    assert list_payments(sale) == {name: payment.outcome
                                   for name, payment in model.payments.items()}
    assert model.events == [(event["type"], event["data"]["order"]["id"])
                            for event in sale.list_events()]
    for buyer in model.latest:
        order_id = model.get_current_id(buyer)
        polled = sale.poll_order(buyer).expect(200)
        assert (polled["id"], polled["state"]) == (order_id, model.orders[order_id].state)
    assert any(order.sequence > 1 for order in model.orders.values()) == bool(max_units)
    assert len({type for type, _ in model.events}) >= 5
    assert "paid_late" in {payment.outcome[1] for payment in model.payments.values()}
