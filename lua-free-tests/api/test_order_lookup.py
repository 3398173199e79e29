"""`seckill_orders`: the shop's lookup of an order by its id."""
import pytest

from harness import signing
from harness.queue import generate_order_id

pytestmark = pytest.mark.quick


def test_the_shop_looks_up_any_stored_order_with_its_key(env):
    def fetch_order(order_id, key=env.variables["SECKILL_SHOP_KEY"]):
        return env.http.get(f"/seckill/orders/{order_id}", signing.make_bearer_header(key))

    sale = env.create_sale()
    first = sale.buy_item("买家 <1>")
    sale.cancel_order("买家 <1>", first["id"]).expect(202)
    sale.wait_for_order("买家 <1>", state="cancelled")
    second = sale.buy_item("买家 <1>")

    found = fetch_order(second["id"]).expect(200)
    del second["units_used"], second["latest_paid_id"]  # Only the buyer is shown these.
    assert found == second | {"buyer": "买家 <1>", "stripe_amount": 9900, "now": found["now"]}
    assert fetch_order(first["id"].upper()).expect(200)["state"] == "cancelled"
    fetch_order(generate_order_id(sale.number)).expect("404 no_order")
    fetch_order(second["id"], env.sign_jwt("买家 <1>")).expect("401 unauthorized")
    env.http.get(f"/seckill/orders/{second['id']}").expect("401 unauthorized")
