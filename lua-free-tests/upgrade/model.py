"""The orders and payments that were acknowledged, and the responses that are correct for them."""
from dataclasses import dataclass

from harness import Request, Sale, make_unique_name, signing, wait_until

FIXED_MEMBERS = ("id", "sale", "item", "quantity", "amount", "currency", "created_at")


@dataclass
class ExpectedOrder:
    sale: Sale
    buyer: str
    order: dict  # The body of its 202.
    states: list  # The last state that was shown, then those that acknowledged requests lead to.

    def check_response(self, response):
        """Asserts that `response` shows this order, in a state no older than the last one shown."""
        shown = response.expect(200)
        assert all(shown[member] == self.order[member] for member in FIXED_MEMBERS), (self, shown)
        assert shown["state"] in self.states, (self, shown)
        # The 503s of a mixed pair are an outage, which gives an unpaid order more time.
        assert (shown["pay_by"] or "") >= (self.order["pay_by"] or ""), (self, shown)
        self.order["pay_by"] = shown["pay_by"]
        del self.states[:self.states.index(shown["state"])]


class Model:
    def __init__(self, env):
        self.env = env
        self.orders = []
        self.payments = {}  # Payment id: expected status.

    def add_order(self, sale, buyer, response):
        self.orders.append(ExpectedOrder(sale, buyer, response.expect(202), ["pending", "unpaid"]))
        return self.orders[-1]

    def place_order(self, sale, buyer, **body):
        return self.add_order(sale, buyer, sale.post_order(buyer, **body))

    def cancel_order(self, expected):
        expected.sale.cancel_order(expected.buyer, expected.order["id"]).expect(202)
        expected.states.append("cancelled")

    def pay_order(self, expected, allow_503=False):
        """Returns the payment's id, or None after a 503."""
        payment_id = make_unique_name("pay")
        response = self.env.pay_order(expected.order, payment=payment_id)
        if allow_503 and response.status == 503:
            return None
        response.expect(202)
        is_payable = expected.states[-1] == "unpaid"
        self.payments[payment_id] = "accepted" if is_payable else "refund_due"
        expected.states += ["paid"] * is_payable
        return payment_id

    def refund_order(self, expected, payment_id):
        self.env.pay_order(expected.order, payment=payment_id, type="payment.refunded").expect(202)
        self.payments[payment_id] = "refunded"
        expected.states.append("refunded")

    def list_payable_orders(self):
        return [expected for expected in self.orders if expected.states[-1] == "unpaid"]

    def wait_for_payments(self):
        """Waits until PostgreSQL has exactly the acknowledged payments, with their statuses."""
        wait_until(lambda: dict(self.env.run_sql("SELECT id, status FROM payments"))
                   == self.payments, timeout_s=60)

    def check_responses(self, allow_503):
        """Reads every order as its buyer, as the shop and by a repeated purchase.

        Returns the number of 503s, each of which fails the test unless `allow_503`.
        """
        shop_auth = signing.make_bearer_header(self.env.variables["SECKILL_SHOP_KEY"])
        unavailable_count = 0

        def check_route(orders, make_request):
            nonlocal unavailable_count
            responses = self.env.http.send_concurrently(map(make_request, orders), connections=32)
            for expected, response in zip(orders, responses):
                if allow_503 and response.status == 503:
                    unavailable_count += 1
                else:
                    expected.check_response(response)

        check_route(self.orders, lambda each: each.sale.make_request("GET", "order", each.buyer))
        check_route([each for each in self.orders if "pending" not in each.states],
                    lambda each: Request("GET", f"/seckill/orders/{each.order['id']}", shop_auth))
        check_route([each for each in self.orders if each.states[-1] in ("unpaid", "paid")],
                    lambda each: each.sale.make_order_request(each.buyer, item=each.order["item"]))
        return unavailable_count

    def wait_for_final_states(self, allow_503=False, timeout_s=60):
        """Waits until every order is shown in its last expected state, with no 503."""
        wait_until(lambda: self.check_responses(allow_503) == 0
                   and all(len(expected.states) == 1 for expected in self.orders), timeout_s, 0.2)
