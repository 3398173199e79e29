"""The seeded model test of a queue and of a draw: who is served, who waits and who loses.

The model shares no code with the product. SECKILL_MODEL_SEED=N runs that one seed.
"""
import os
import random
from dataclasses import dataclass, field

import pytest

from harness import wait_until
from harness.draw_checker import check_report, compute_entry
from harness.queue import drain_queue, encode_cancel_part, encode_message, open_queue
from harness.ranked import close_draw, read_draw_report

SEEDS = [int(seed) for seed in os.environ.get("SECKILL_MODEL_SEED", "1").split()]
STOCK = {"S": 4, "M": 6}
PRICE = 9900
MAX_ATTEMPTS = 2
BUYERS = [f"buyer-{number}" for number in range(24)]
STEP_COUNT = 90
DRAW_STEP = 30
LIVE_STATES = ("waiting", "unpaid", "paid")


@dataclass
class Order:
    id: str
    buyer: str
    item: str
    quantity: int
    state: str = "waiting"
    was_served: bool = False


@dataclass
class Model:
    gate: int | None
    is_drawn: bool
    is_paused: bool = False
    stock: dict = field(default_factory=STOCK.copy)
    orders: list = field(default_factory=list)  # In rank order.
    served_ids: list = field(default_factory=list)

    def count_units(self, item, *states):
        return sum(order.quantity for order in self.orders
                   if order.item == item and order.state in states)

    def count_free_units(self, item):
        return self.stock[item] - self.count_units(item, "unpaid", "paid")

    def count_unsold_units(self, item):
        return self.stock[item] - self.count_units(item, "paid")

    def list_orders(self, state):
        return [order for order in self.orders if order.state == state]

    def get_position(self, order):
        if order.state != "waiting" or not self.is_drawn:
            return None
        return 1 + [other for other in self.list_orders("waiting")
                    if other.item == order.item].index(order)

    def predict_outcomes(self, buyer, item, quantity):
        previous = [order for order in self.orders if order.buyer == buyer]
        if any(order.state in LIVE_STATES for order in previous):
            return ["200"]
        is_gate_full = self.gate and (self.count_units(item, *LIVE_STATES) + quantity
                                      > self.gate * self.stock[item])
        refusals = {
            "409 paused": self.is_paused,
            "409 attempts_exhausted": sum(order.was_served for order in previous) >= MAX_ATTEMPTS,
            "409 sold_out": not any(map(self.count_unsold_units, STOCK)),
            "409 not_enough_stock": self.count_unsold_units(item) < quantity,
            "409 gate_full": is_gate_full}
        return [outcome for outcome, applies in refusals.items() if applies] or ["201"]

    def allocate_units(self):
        for order in self.list_orders("waiting") if self.is_drawn else []:
            if order.quantity > self.count_unsold_units(order.item):
                order.state = "lost"
            elif order.quantity <= self.count_free_units(order.item) and not self.is_paused:
                order.state, order.was_served = "unpaid", True
                self.served_ids.append(order.id)


class Driver:
    """Applies one action at a time to the real sale and to the model, and compares them."""

    def __init__(self, sale, queue, model, seed):
        self.sale, self.env, self.queue, self.model = sale, sale.env, queue, model
        self.random = random.Random(seed)
        self.published = []

    def choose_orders(self, state):
        """One order in `state`, or none."""
        orders = self.model.list_orders(state)
        return self.random.sample(orders, min(len(orders), 1))

    def place_order(self):
        buyer, item = self.random.choice(BUYERS), self.random.choice(list(STOCK))
        quantity = self.random.choice([1, 1, 2, 3])
        response = self.sale.post_order(buyer, item=item, quantity=quantity)
        order = response.expect(*self.model.predict_outcomes(buyer, item, quantity))
        if response.status == 201:
            self.model.orders.append(Order(order["id"], buyer, item, quantity))

    def cancel_order(self):
        for order in self.choose_orders(self.random.choice(["waiting", "unpaid"])):
            self.sale.cancel_order(order.buyer, order.id).expect(202)
            order.state = "cancelled"

    def pay_order(self):
        for order in self.choose_orders("unpaid"):
            self.env.pay_order({"id": order.id, "amount": PRICE * order.quantity,
                                "currency": "USD"}).expect(202)
            order.state = "paid"

    def expire_orders(self):
        """Orders that were served together expire together."""
        for chosen in self.choose_orders("unpaid"):
            part = self.queue.encode_expire_part(chosen.id)
            for order in self.model.list_orders("unpaid"):
                if self.queue.encode_expire_part(order.id) == part:
                    order.state = "expired"
            self.queue.publish(encode_message(part))

    def cancel_paid_order(self):
        for order in self.choose_orders("paid"):
            restock = self.random.random() < 0.7
            self.queue.publish(
                encode_message(encode_cancel_part(order.id, by_operator=True, restock=restock)))
            order.state = "cancelled"
            self.model.stock[order.item] -= 0 if restock else order.quantity

    def add_stock(self):
        item = self.random.choice(list(STOCK))
        self.model.stock[item] += self.random.randint(1, 2)
        self.env.run_cli("sale", "set", self.sale.name, "--item",
                         f"{item}={self.model.stock[item]}")

    def toggle_pause(self):
        self.env.run_cli("sale", "resume" if self.model.is_paused else "pause", self.sale.name)
        self.model.is_paused = not self.model.is_paused

    def redeliver_message(self):
        self.published += self.queue.read_copies()
        self.queue.publish(self.random.choice(self.published))

    def run_draw(self):
        close_draw(self.sale)
        report = read_draw_report(self.sale)
        check_report(report)
        entries = {compute_entry(order.id): order for order in self.model.list_orders("waiting")}
        self.model.orders = [entries.pop(entry["entry"]) for entry in report["entries"]] + [
            order for order in self.model.orders if order.state != "waiting"]
        assert not entries
        self.model.is_drawn = True

    def compare_with_model(self):
        model = self.model
        model.allocate_units()
        drain_queue(self.sale)
        expected = {order.id: order.state for order in model.orders}
        wait_until(lambda: expected == dict(self.env.run_sql(
            "SELECT id, state FROM orders WHERE sale = %s", self.queue.number)))
        drain_queue(self.sale)
        live = [order for order in model.orders if order.state in LIVE_STATES]
        assert [(response.json["id"], response.json["state"], response.json["position"])
                for response in self.sale.poll_orders([order.buyer for order in live])] == [
                    (order.id, order.state, model.get_position(order)) for order in live]
        self.sale.wait_for_status(stock=sum(model.stock.values()))

    def run_step(self, step):
        if step == DRAW_STEP and not self.model.is_drawn:
            self.run_draw()
        elif step < 10:
            self.place_order()
        else:
            self.random.choice(
                [self.place_order] * 12 + [self.cancel_order] * 4 + [self.pay_order] * 4
                + [self.expire_orders, self.cancel_paid_order, self.redeliver_message] * 2
                + [self.add_stock] + [self.toggle_pause] * (8 if self.model.is_paused else 1))()
        self.compare_with_model()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("flags", [dict(allocation="queue", gate=3),
                                   dict(allocation="draw", gate=None, draw_at="+1h")],
                         ids=["queue", "draw"])
def test_a_ranked_sale_agrees_with_the_model(env, flags, seed):
    sale = env.create_sale(items=[f"{item}={stock}" for item, stock in STOCK.items()],
                           max_quantity=3, max_attempts=MAX_ATTEMPTS, pay_within="1h", **flags)
    model = Model(flags["gate"], is_drawn=flags["allocation"] == "queue")
    with open_queue(sale) as queue:
        driver = Driver(sale, queue, model, seed)
        for step in range(STEP_COUNT):
            driver.run_step(step)

    assert len(model.served_ids) >= 5
    assert model.served_ids == [event["data"]["order"]["id"] for event in sale.list_events()
                                if event["type"] == "order.created"]
    sale.wait_for_status(left=sum(map(model.count_free_units, STOCK)))
    env.run_cli("sale", "end", sale.name)
    sale.run_audit()
    assert {order["id"] for order in sale.export_orders() if order["state"] == "lost"} == {
        order.id for order in model.orders if order.state in ("waiting", "lost")}
