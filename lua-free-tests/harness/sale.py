"""One sale: its HTTP routes, its commands and its Redis keys."""
import contextlib
import json
from dataclasses import dataclass, field, replace

from .client import Client, Request
from .timing import wait_until

CATALOG_KEY = "seckill:{catalog}:sales"
QUEUE_COUNT = 4
LIVE_STATES = ("unpaid", "paid")


def make_buyers(count, prefix="buyer"):
    return [f"{prefix}-{number}" for number in range(count)]


def make_lines(**quantities):
    return [{"item": item, "quantity": quantity} for item, quantity in quantities.items()]


@dataclass
class Sale:
    env: object
    name: str
    http: Client
    claims: dict = field(default_factory=dict)

    def route_via(self, nginx):
        """The same sale through another nginx, or through a Client."""
        return replace(self, http=getattr(nginx, "http", nginx))

    def with_claims(self, **claims):
        """The same sale, for buyers whose JWTs have these claims."""
        return replace(self, claims=claims)

    @property
    def path(self):
        return f"/seckill/sales/{self.name}"

    def make_request(self, method, route, buyer, body=None):
        headers = self.env.make_auth_headers(buyer, **self.claims)
        return Request(method, f"{self.path}/{route}", headers, body)

    def make_order_request(self, buyer, **body):
        return self.make_request("POST", "order", buyer, body or None)

    # These return the Response, or one for each buyer.

    def request_token(self, buyer):
        return self.http.send(self.make_request("POST", "token", buyer))

    def post_order(self, buyer, **body):
        return self.http.send(self.make_order_request(buyer, **body))

    def poll_order(self, buyer, query=""):
        return self.http.send(self.make_request("GET", f"order{query}", buyer))

    def cancel_order(self, buyer, order_id):
        return self.http.send(self.make_request("DELETE", f"order?id={order_id}", buyer))

    def post_orders(self, buyers, **body):
        """Posts one order for each buyer, concurrently."""
        return self.http.send_concurrently(self.make_order_request(buyer, **body)
                                           for buyer in buyers)

    def poll_orders(self, buyers):
        return self.http.send_concurrently(self.make_request("GET", "order", buyer)
                                           for buyer in buyers)

    def retry_order(self, buyer):
        """Repeats the purchase until its response is not a 503."""
        return wait_until(lambda: (response := self.post_order(buyer)).status != 503 and response)

    def request_tokens(self, buyers):
        return self.http.send_concurrently(self.make_request("POST", "token", buyer)
                                           for buyer in buyers)

    # Steps that must succeed. These return the JSON.

    def get_status(self):
        return self.http.get(self.path).expect(200)

    def buy_item(self, buyer, **body):
        """Passes the gate if there is one, orders, and returns the order once it is unpaid."""
        if self.get_status()["gated"]:
            body["token"] = self.request_token(buyer).expect(200)["token"]
        order_id = self.post_order(buyer, **body).expect(202)["id"]
        return self.wait_for_order(buyer, id=order_id, state="unpaid")

    def wait_for_status(self, timeout_s=20, **expected):
        """For example wait_for_status(left=0, state="all_held")."""
        return wait_for_members(lambda: self.http.get(self.path), expected, timeout_s)

    def wait_for_order(self, buyer, timeout_s=20, **expected):
        return wait_for_members(lambda: self.poll_order(buyer), expected, timeout_s)

    # The command line, PostgreSQL and Redis.

    def read_cli_rows(self, *command):
        return [json.loads(line) for line in self.env.run_cli(*command).stdout.splitlines()]

    def export_orders(self):
        """Every order that PostgreSQL holds."""
        return self.read_cli_rows("orders", "export", self.name, "--format", "jsonl")

    def export_live_orders(self):
        return [order for order in self.export_orders() if order["state"] in LIVE_STATES]

    def list_events(self):
        return self.read_cli_rows("events", self.name)

    def run_audit(self):
        """Waits for the sale to be quiescent, and asserts that its invariants hold."""
        self.env.run_cli("audit", self.name)

    @contextlib.contextmanager
    def lock_change_log(self):
        """Blocks the worker's transactions for this sale. Yields the lock holder's backend pid."""
        with self.env.connect_postgres() as connection:
            connection.cursor().execute("SELECT FROM logs WHERE sale = %s FOR UPDATE",
                                        [self.number])
            yield connection.get_backend_pid()

    @property
    def number(self):
        catalog = self.env.redis.hgetall(CATALOG_KEY)
        return next(int(number) for number, name in catalog.items() if name == self.name.encode())

    @property
    def queue_name(self):
        return f"seckill.queue.{self.number % QUEUE_COUNT}"

    @property
    def epoch(self):
        keys = self.env.redis.keys(f"seckill:{{{self.number}}}:*:counters")
        return max(int(key.split(b":")[2]) for key in keys)

    def format_key(self, kind):
        """The name of a Redis key of the sale, such as format_key("holds")."""
        epoch = "" if kind in ("sale", "gate") else f"{self.epoch}:"
        return f"seckill:{{{self.number}}}:{epoch}{kind}"

    def get_units_left(self):
        """The units left of each item, read directly from Redis."""
        counters = self.env.redis.get(self.format_key("counters"))
        return [int.from_bytes(counters[offset:offset + 4], "big")
                for offset in range(8, len(counters), 20)]


def wait_for_members(send_request, expected, timeout_s):
    response = None

    def get_matching_json():
        nonlocal response
        response = send_request()
        matches = response.status == 200 and expected.items() <= response.json.items()
        return matches and response.json

    try:
        return wait_until(get_matching_json, timeout_s)
    except AssertionError:
        raise AssertionError(f"expected {expected}; after {timeout_s} s still {response}") from None
