"""The sales, and the simulated buyers who order, pay, cancel or abandon their orders."""
import contextlib
import itertools
import random
import resource
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

from harness import parse_time, wait_until

from .clients import INDETERMINATE_OUTCOMES, RecordingClient
from .environment import TIMEOUT_S
from .history import GRACE_S, LONG_PAY_WITHIN_S, MAX_ATTEMPTS, SaleConfig

AMPLE_STOCK = 100_000
NODES = (0, 1)

# The first four sales take one of the four queues each.
STEADY_SALES = [
    SaleConfig("plain", {"default": AMPLE_STOCK}),
    SaleConfig("sizes", {"S": AMPLE_STOCK, "M": AMPLE_STOCK}, max_quantity=3, max_lines=2,
               max_units=5),
    SaleConfig("gated", {"default": AMPLE_STOCK}, gate=2),
    SaleConfig("gated-sizes", {"S": AMPLE_STOCK, "M": AMPLE_STOCK}, max_quantity=2, gate=2),
]
# Its window exceeds the time that the product may need to detect an outage. Every buyer pays.
LONG_WINDOW_SALE = SaleConfig("long-window", {"default": AMPLE_STOCK},
                              pay_within_s=LONG_PAY_WITHIN_S)
MAX_PAYMENT_DELAY_S = 1.8
PEAK_SALE = SaleConfig("peak", {"default": 600}, is_scarce=True)
PEAK_BODY = {"item": "default", "quantity": 1}
PEAK_INTERVAL_S = 0.7
PERMANENT_SALES = [*STEADY_SALES, LONG_WINDOW_SALE]
SCARCE_SALE_TEMPLATES = [
    {"stock": {"default": 25}},
    {"stock": {"S": 20, "M": 12, "L": 3}, "max_quantity": 3, "max_lines": 3, "gate": 3},
    {"stock": {"S": 14, "M": 5}, "max_quantity": 3, "max_lines": 2, "max_units": 4, "gate": 4,
     "allocation": "queue"},
]
DRAW_TEMPLATE = {"stock": {"S": 8, "M": 4}, "max_quantity": 2, "max_lines": 2,
                 "allocation": "draw"}
DRAW_DELAY_MS = (1500, 3500)
MAX_WAITING_S = 8  # Until a waiting buyer withdraws.
# A pending order cannot be withdrawn, and a rebuild may discard one that got no 201.
MAX_PENDING_S = 30
RETURNING_PROBABILITY = 0.2
DOUBLE_CLICK_PROBABILITY = 0.15
MAX_TRIES = 3
REPEAT_PURCHASE_COUNT = 8

# What a buyer does with an order: (weight in a steady sale, weight in a scarce sale).
BEHAVIOR_WEIGHTS = {
    "pay_at_once": (15, 3), "pay": (20, 3), "pay_at_last_moment": (15, 3), "pay_late": (5, 5),
    "pay_twice": (4, 1), "pay_too_little": (3, 3), "cancel": (15, 45), "cancel_and_pay": (5, 5),
    "abandon": (18, 32),
}


def get_max_think_time(config):
    """Returns seconds. A ranked sale refuses few orders, so each request costs more there."""
    return 0.2 if config.is_ranked else 0.12 if config.is_scarce else 0.4


def choose_lines(rng, config):
    """Returns a purchase's body, with one item or several."""
    items = rng.sample(list(config.stock), rng.randint(1, config.max_lines))
    extra_units = rng.choices(items, k=rng.randint(0, config.max_quantity - len(items)))
    lines = [{"item": item, "quantity": 1 + extra_units.count(item)} for item in items]
    return {"lines": lines} if len(lines) > 1 else lines[0]


def send_peak_orders(buyers, finished):
    """`buyers` has (client, node, buyer). Every request is sent before any response is read."""
    while True:
        for client, node, buyer in buyers:
            client.send_order(PEAK_SALE, node, buyer, PEAK_BODY)
        for client, node, buyer in buyers:
            client.receive_order(PEAK_SALE, node, buyer, PEAK_BODY)
        if finished.wait(PEAK_INTERVAL_S):
            return


class BuyerSimulation:
    def __init__(self, env, history, seed):
        self.env, self.history = env, history
        self.rng = random.Random(seed)
        self.stopped = threading.Event()
        self.changed = threading.Condition()
        self.is_paused = True
        self.active_count = 0
        self.buyer_numbers = itertools.count()
        self.sale_configs = [self.create_sale(config) for config in PERMANENT_SALES]
        self.sale_configs += [
            self.create_scarce_sale(template) for template in SCARCE_SALE_TEMPLATES]
        self.scarce_indexes = itertools.cycle(range(len(PERMANENT_SALES), len(self.sale_configs)))
        self.sale_configs.append(self.create_scarce_sale(DRAW_TEMPLATE))

    def __enter__(self):
        for index, node in itertools.product(range(len(self.sale_configs)), NODES):
            self.spawn_thread(self.run_buyers, self.rng, index, node)
        self.resume()
        return self

    def __exit__(self, *_):
        self.stopped.set()
        self.resume()

    def create_sale(self, config):
        is_draw = config.allocation == "draw"
        sale = self.env.create_sale(
            name=config.name, items=[f"{item}={units}" for item, units in config.stock.items()],
            max_lines=config.max_lines, max_units=config.max_units,
            max_quantity=config.max_quantity, gate=None if is_draw else config.gate or "off",
            token_ttl=None if config.is_ranked else "2s", allocation=config.allocation,
            draw_at=f"+{self.rng.randint(*DRAW_DELAY_MS)}ms" if is_draw else None,
            max_attempts=MAX_ATTEMPTS, pay_within=f"{config.pay_within_s * 1000:.0f}ms",
            grace=f"{GRACE_S * 1000:.0f}ms")
        if is_draw:
            self.history.commitments[config.name] = sale.wait_for_status()["draw"]["commitment"]
        self.history.sale_configs[config.name] = config
        return config

    def create_scarce_sale(self, template):
        return self.create_sale(
            SaleConfig(f"scarce-{len(self.history.sale_configs)}", is_scarce=True, **template))

    def replace_scarce_sale(self):
        """Replaces one scarce sale with a new one, since a sold-out sale tests nothing more."""
        index = next(self.scarce_indexes)
        self.sale_configs[index] = self.create_scarce_sale(
            SCARCE_SALE_TEMPLATES[index - len(PERMANENT_SALES)])

    def replace_draw(self):
        """The new draw is due while the next step's faults are active."""
        self.sale_configs[-1] = self.create_scarce_sale(DRAW_TEMPLATE)

    # Threads

    def spawn_thread(self, function, rng, *arguments):
        """Calls function(client, rng, *arguments) in a thread, with a client and rng of its own."""
        def run_thread(own_rng):
            try:
                with contextlib.closing(RecordingClient(self.env, self.history)) as client:
                    function(client, own_rng, *arguments)
            except Exception:
                self.history.problems.append(traceback.format_exc())

        threading.Thread(target=run_thread, args=[random.Random(rng.random())], daemon=True).start()

    def add_active_count(self, count):
        with self.changed:
            self.active_count += count

    def pause(self):
        """Returns once every buyer has finished and every notification has been acknowledged."""
        with self.changed:
            self.is_paused = True
        wait_until(lambda: self.active_count == 0, TIMEOUT_S)

    def resume(self):
        with self.changed:
            self.is_paused = False
            self.changed.notify_all()

    # Buyers

    def run_buyers(self, client, rng, index, node):
        previous_buyers = []
        while not self.stopped.wait(rng.uniform(0, get_max_think_time(self.sale_configs[index]))):
            with self.changed:
                self.changed.wait_for(lambda: not self.is_paused)
                self.active_count += 1
            try:
                if not previous_buyers or rng.random() > RETURNING_PROBABILITY:
                    previous_buyers = [*previous_buyers[-30:], f"buyer-{next(self.buyer_numbers)}"]
                    self.attempt_purchase(client, rng, self.sale_configs[index], node,
                                          previous_buyers[-1])
                else:
                    client.close()  # A new connection may reach nginx's other worker.
                    self.attempt_purchase(client, rng, self.sale_configs[index], node,
                                          rng.choice(previous_buyers))
            finally:
                self.add_active_count(-1)

    def attempt_purchase(self, client, rng, config, node, buyer, after=None):
        body = choose_lines(rng, config) | ({"after": after} if after else {})
        for _ in range(MAX_TRIES):
            nodes = [node, 1 - node] if rng.random() < DOUBLE_CLICK_PROBABILITY else [node]
            outcome, order = client.buy_item(config, nodes, buyer, body)
            if outcome not in INDETERMINATE_OUTCOMES or self.stopped.wait(0.2):
                break
            node = rng.choice(NODES)
        if outcome == config.accepted_outcome or outcome == "200" and order["state"] != "paid":
            self.add_active_count(1)
            self.spawn_thread(self.complete_order, rng, config, buyer, order)
        elif outcome == "200" and config.max_units and not after:
            self.attempt_purchase(client, rng, config, node, buyer, after=order["id"])

    def complete_order(self, client, rng, config, buyer, order):
        weights = [pair[config.is_scarce] for pair in BEHAVIOR_WEIGHTS.values()]
        [behavior] = rng.choices(list(BEHAVIOR_WEIGHTS), weights)
        node = rng.choice(NODES)
        try:
            if config is LONG_WINDOW_SALE:
                self.stopped.wait(rng.uniform(0, MAX_PAYMENT_DELAY_S))
                client.pay_with_retries(config, node, buyer, order, self.stopped)
            elif config.is_ranked:
                order = self.wait_until_served(client, rng, config, buyer, order)
                if order and order["state"] == "unpaid" and behavior != "abandon":
                    self.pay_or_cancel(client, rng, behavior, config, buyer, order)
            elif behavior == "pay_at_once":
                client.pay_order(config, node, order, self.stopped, copies=rng.randint(1, 2))
            elif behavior != "abandon":
                order = self.wait_until_stored(client, config, node, buyer)
                if order and order["state"] == "unpaid":
                    self.pay_or_cancel(client, rng, behavior, config, buyer, order)
        finally:
            self.add_active_count(-1)

    def wait_until_stored(self, client, config, node, buyer):
        for _ in range(MAX_TRIES):
            order = client.poll_order(config, node, buyer, "pending")
            if order or self.stopped.wait(1):
                return order
        return None

    def wait_until_served(self, client, rng, config, buyer, order):
        """Returns the order once it has stopped waiting, or None once the buyer has withdrawn."""
        deadline = time.monotonic() + rng.uniform(0, MAX_WAITING_S)
        while order["state"] in ("pending", "waiting") and not self.stopped.is_set():
            node = rng.choice(NODES)
            if order["state"] == "waiting" and (self.is_paused or time.monotonic() > deadline):
                if client.cancel_order(config, node, buyer, order) not in INDETERMINATE_OUTCOMES:
                    return None
            elif changed := client.poll_order(config, node, buyer, order["state"]):
                order = changed
                continue
            elif order["state"] == "pending" and time.monotonic() > deadline + MAX_PENDING_S:
                return None
            self.stopped.wait(0.3)
        return order

    def pay_or_cancel(self, client, rng, behavior, config, buyer, order):
        node = rng.choice(NODES)
        remaining_s = parse_time(order["pay_by"]) + GRACE_S - time.time()
        delays_s = {"pay_at_last_moment": remaining_s - rng.uniform(0, 0.15),
                    "pay_late": remaining_s + rng.uniform(0, 0.3)}
        self.stopped.wait(delays_s.get(behavior, rng.uniform(0, 1)))
        if behavior.startswith("cancel"):
            client.cancel_order(config, node, buyer, order)
        for _ in range({"cancel": 0, "pay_twice": 2}.get(behavior, 1)):
            client.pay_order(config, 1 - node, order, self.stopped,
                             shortfall=behavior == "pay_too_little")

    # Peak load

    @contextlib.contextmanager
    def run_peak_load(self, connection_count):
        """For the duration of the block, that many buyers order at once, again and again."""
        if connection_count and PEAK_SALE.name not in self.history.sale_configs:
            _, file_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (file_limit, file_limit))
            self.create_sale(PEAK_SALE)
        finished = threading.Event()
        with contextlib.ExitStack() as cleanups:
            buyers = [
                (RecordingClient(self.env, self.history), index % len(NODES),
                 f"peak-{next(self.buyer_numbers)}") for index in range(connection_count)]
            for client, node, _ in buyers:
                cleanups.callback(client.close)
                client.connect(node)
            thread = cleanups.enter_context(ThreadPoolExecutor(1)).submit(
                send_peak_orders, buyers, finished)
            cleanups.callback(thread.result)
            cleanups.callback(finished.set)
            yield

    # Recovery

    def repeat_paid_purchases(self):
        """Buyers who have paid order again, and must not get a second order."""
        notifications = list(self.history.notifications.values())
        observed_orders = filter(None, (self.history.accepted.get(notification.order)
                                        for notification in notifications))
        steady = [observed for observed in observed_orders
                  if not self.history.sale_configs[observed.order["sale"]].is_scarce]
        with contextlib.closing(RecordingClient(self.env, self.history)) as client:
            for observed in self.rng.sample(steady, min(len(steady), REPEAT_PURCHASE_COUNT)):
                self.attempt_purchase(client, self.rng,
                                      self.history.sale_configs[observed.order["sale"]],
                                      self.rng.choice(NODES), observed.buyer)

    def wait_until_selling(self):
        """Returns once each node has sold, and then shown as stored, an order of each queue."""
        with ThreadPoolExecutor(len(STEADY_SALES) * len(NODES)) as pool:
            list(pool.map(self.probe_sale, *zip(*itertools.product(STEADY_SALES, NODES))))

    def probe_sale(self, config, node):
        deadline = time.monotonic() + TIMEOUT_S
        buyer = outcome = None
        with contextlib.closing(RecordingClient(self.env, self.history)) as client:
            while time.monotonic() < deadline:
                if outcome != "202":
                    buyer = f"probe-{next(self.buyer_numbers)}"
                    outcome, _ = client.buy_item(config, [node], buyer,
                                                 {"item": min(config.stock), "quantity": 1})
                if outcome == "202" and client.poll_order(config, node, buyer, "pending"):
                    return
                time.sleep(0.1)
        symptom = "stores nothing" if outcome == "202" else f"responds with {outcome}"
        raise AssertionError(
            f"no recovery in {TIMEOUT_S} s: sale {config.name} on node {node + 1} {symptom}")
