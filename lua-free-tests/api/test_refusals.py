"""A buyer who has an order sees it, even when the sale refuses other buyers."""
import pytest

from harness import wait_until

pytestmark = pytest.mark.quick


def close_sale(env, sale, order, state):
    if state == "sold_out":
        env.pay_order(order).expect(202)
    elif state != "all_held":
        env.run_cli("sale", {"paused": "pause", "ended": "end"}[state], sale.name)
    sale.wait_for_status(state=state)


@pytest.mark.parametrize("state", ["all_held", "sold_out", "paused", "ended"])
def test_the_hold_is_looked_up_before_a_refusal(env, state):
    sale = env.create_sale(stock=1, gate=5)
    tokens = {buyer: sale.request_token(buyer).expect(200)["token"] for buyer in ("alice", "bob")}
    order = sale.buy_item("alice")

    close_sale(env, sale, order, state)

    sale.post_order("bob", token=tokens["bob"]).expect(f"409 {state}")
    assert sale.post_order("alice", token=tokens["alice"]).expect(200)["id"] == order["id"]
    # The gate does not know who has an order, so a client that it refuses must poll.
    wait_until(lambda: sale.request_token("alice").outcome == f"409 {state}")
    assert sale.poll_order("alice").expect(200)["id"] == order["id"]


def test_a_reservation_that_fails_for_its_item_or_quantity_leaves_the_sale_open(env):
    sale = env.create_sale(items=["S=2", "M=1"], max_quantity=2)
    redis = env.start_proxy("redis")
    proxied = sale.route_via(env.start_nginx(redis=redis.url))

    for buyer, item, quantity in (("alice", "M", 1), ("bob", "S", 2)):
        reserve_trigger = redis.add_trigger(
            b"COPY", lambda _: sale.post_order(f"{buyer}-rival", item=item).expect(202))
        proxied.post_order(buyer, item=item, quantity=quantity).expect("409 not_enough_stock")
        reserve_trigger.wait()
        assert proxied.get_status()["state"] == "open"

    proxied.buy_item("carol", item="S")


def test_a_refusal_delayed_by_the_broker_is_not_sent_once_units_are_available(env):
    sale = env.create_sale(stock=1)
    redis, broker = env.start_proxy("redis"), env.start_proxy("amqp")
    node = env.start_nginx(redis=redis.url, amqp=broker.url, workers=1)
    redis.add_trigger(b"COPY", lambda _: sale.post_order("rival").expect(202))
    publish_trigger = broker.add_trigger(b"alice", "hold_replies")

    with node.http.connect() as connection:
        connection.send(sale.make_order_request("alice"))
        publish_trigger.wait()
        env.run_cli("sale", "set", sale.name, "--stock", 2)
        sale.route_via(node).wait_for_status(stock=2, left=1)
        broker.clear_faults()
        connection.receive().expect("503 busy", "503 unavailable")
