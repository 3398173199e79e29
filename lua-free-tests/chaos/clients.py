"""One buyer's or payment provider's requests, each of which is recorded in the history."""
import time

from harness import Sale, make_unique_name

from .history import Notification

TIMEOUT_S = 4
RETRY_TIMEOUT_S = 1
RETRY_INTERVAL_S = 0.25
NO_RESPONSE = "no response"
INDETERMINATE_OUTCOMES = {NO_RESPONSE, "503 busy", "503 unavailable"}
OUT_OF_STOCK_OUTCOMES = {"409 all_held", "409 sold_out", "409 not_enough_stock", "409 gate_full"}
EXPECTED_OUTCOMES = {
    "token": {"200"},
    "order": {"200", "403 token_expired", "409 attempts_exhausted"},
    "poll": {"200", "404 no_order"},
    "cancel": {"202", "404 no_order", "409 not_cancellable"},
    "payment": {"202"},
}


class RecordingClient:
    """Keeps a connection to each node, for one thread."""

    def __init__(self, env, history):
        self.env, self.history = env, history
        self.timeout_s = TIMEOUT_S
        self.connections = {}

    def close(self):
        for node in list(self.connections):
            self.disconnect(node)

    def disconnect(self, node):
        if node in self.connections:
            self.connections.pop(node).close()

    def connect(self, node):
        if node not in self.connections:
            self.connections[node] = self.env.nodes[node].connect()
            self.connections[node].socket.settimeout(self.timeout_s)
        return self.connections[node]

    def send(self, node, request):
        try:
            self.connect(node).send(request)
        except OSError:
            self.disconnect(node)

    def receive(self, node):
        """Returns the outcome and the JSON body."""
        try:
            response = self.connections[node].receive()
        except (KeyError, OSError):
            self.disconnect(node)
            return NO_RESPONSE, None
        if response.headers.get("connection") == "close":
            self.disconnect(node)
        return response.outcome, response.json if response.body else None

    def send_to_nodes(self, route, config, nodes, request):
        """Sends the request to all these nodes at once, and yields the responses."""
        for node in nodes:
            self.send(node, request)
        for node in nodes:
            yield self.record_response(route, config, node)

    def record_response(self, route, config, node):
        """Receives a response, and returns its outcome and its JSON body."""
        outcome, body = self.receive(node)
        self.history.count_outcome(f"{route} {outcome}")
        if outcome == "409 sold_out":
            self.history.reported_sold_out.add(config.name)
        if not (outcome in EXPECTED_OUTCOMES[route] or outcome in INDETERMINATE_OUTCOMES
                or (route, outcome) == ("order", config.accepted_outcome)
                or config.max_units and outcome == "409 limit_reached"
                or config.is_scarce and outcome in OUT_OF_STOCK_OUTCOMES):
            self.history.problems.append(
                f"{route} in {config.name} got the unexpected response {outcome}")
        return outcome, body

    def make_request(self, config, *parts):
        return Sale(self.env, config.name, None).make_request(*parts)

    def request_token(self, config, node, buyer):
        [response] = self.send_to_nodes("token", config, [node],
                                        self.make_request(config, "POST", "token", buyer))
        return response

    def send_order(self, config, node, buyer, body):
        self.history.buyers.append((config.name, buyer))
        self.history.last_ordered_at[config.name, buyer] = time.time()
        self.send(node, self.make_request(config, "POST", "order", buyer, body))

    def receive_order(self, config, node, buyer, body):
        outcome, order = self.record_response("order", config, node)
        if outcome in (config.accepted_outcome, "200"):
            self.history.record_order(buyer, order, None if outcome == "200" else body)
        return outcome, order

    def post_order(self, config, nodes, buyer, body):
        """Returns a new order if any node sent one, or else the response with the lowest status."""
        for node in nodes:
            self.send_order(config, node, buyer, body)
        responses = dict(self.receive_order(config, node, buyer, body) for node in nodes)
        best = config.accepted_outcome if config.accepted_outcome in responses else min(responses)
        return best, responses[best]

    def buy_item(self, config, nodes, buyer, body):
        if config.gate and not config.is_ranked:
            outcome, grant = self.request_token(config, nodes[0], buyer)
            if outcome != "200":
                return outcome, grant
            body = {**body, "token": grant["token"]}
        return self.post_order(config, nodes, buyer, body)

    def poll_order(self, config, node, buyer, state):
        """One long poll. Returns the order unless it is still in `state`, or none is shown."""
        request = self.make_request(config, "GET", f"order?while={state}&wait=2", buyer)
        [(outcome, order)] = self.send_to_nodes("poll", config, [node], request)
        if outcome != "200":
            return None
        self.history.record_order(buyer, order)
        return None if order["state"] == state else order

    def cancel_order(self, config, node, buyer, order):
        self.history.cancels.add(order["id"])
        request = self.make_request(config, "DELETE", f"order?id={order['id']}", buyer)
        [(outcome, _)] = self.send_to_nodes("cancel", config, [node], request)
        return outcome

    def send_notification(self, config, node, order, payment, amount):
        request = self.env.make_notification(order, payment=payment, amount=amount)
        [(outcome, _)] = self.send_to_nodes("payment", config, [node], request)
        if outcome == "202":
            self.history.notifications.setdefault(
                payment, Notification(order["id"], amount, time.time()))
        return outcome

    def pay_order(self, config, node, order, stopped, shortfall=0, copies=1):
        """Like a provider, sends the notification until it is acknowledged."""
        payment, amount = make_unique_name("pay"), order["amount"] - shortfall
        while copies and not stopped.is_set():
            if self.send_notification(config, node, order, payment, amount) == "202":
                copies -= 1
            else:
                stopped.wait(0.4)
            node = 1 - node

    def pay_with_retries(self, config, node, buyer, order, stopped):
        """Fetches the order until it is stored, then pays it, on alternating nodes.

        It needs a new client: its short timeout keeps one frozen node from using up the window.
        """
        self.timeout_s = RETRY_TIMEOUT_S
        payment, is_unpaid = make_unique_name("pay"), False
        request = self.make_request(config, "GET", "order", buyer)
        while not stopped.is_set():
            started_at = time.time()
            if not is_unpaid:
                [(outcome, shown)] = self.send_to_nodes("poll", config, [node], request)
                if outcome == "200":
                    outcome = shown["state"]
                is_unpaid = outcome == "unpaid"
            if is_unpaid:
                outcome = self.send_notification(config, node, order, payment, order["amount"])
            self.history.payment_tries[order["id"]].append((started_at, outcome))
            if outcome not in (*INDETERMINATE_OUTCOMES, "pending"):
                return
            stopped.wait(RETRY_INTERVAL_S)
            node = 1 - node
