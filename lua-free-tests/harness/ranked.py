"""Steps in a queue or a draw."""
import json

from .queue import drain_queue
from .timing import wait_until


def place_order(sale, buyer, **body):
    """Orders, and returns the order once it is stored."""
    order_id = sale.post_order(buyer, **body).expect(201)["id"]

    def get_stored_order():
        order = sale.poll_order(buyer).expect(200)
        return order["id"] == order_id and order["state"] != "pending" and order

    return wait_until(get_stored_order)


def create_draw(env, **flags):
    """A draw that stays open until close_draw."""
    return env.create_sale(**{"allocation": "draw", "draw_at": "+1h", "gate": None, **flags})


def close_draw(sale):
    sale.env.run_cli("sale", "set", sale.name, "--draw-at", "now")


def read_draw_report(sale):
    wait_until(lambda: sale.env.run_sql(
        "SELECT 1 FROM sales WHERE name = %s AND draw_at <= now()", sale.name))
    return json.loads(sale.env.run_cli("sale", "draw-report", sale.name).stdout)


def get_states(sale):
    """{buyer: the state of their latest order}, once the sale is at rest."""
    drain_queue(sale)
    sale.run_audit()
    return {order["buyer"]: order["state"] for order in sale.export_orders()}
