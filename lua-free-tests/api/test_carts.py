"""Orders of several lines in an instant sale: all of the lines or none."""
import csv
import io
import json
import random
from collections import Counter

import psycopg2
import pytest

from harness import wait_until
from harness.client import count_outcomes
from harness.queue import drain_queue, encode_message, generate_order_id, open_queue
from harness.sale import make_buyers, make_lines

CART = make_lines(child=1, adult=2)
PRICED_CART = [{"item": "child", "quantity": 1, "amount": 1000},
               {"item": "adult", "quantity": 2, "amount": 4000}]


def create_ticket_sale(env, **flags):
    return env.create_sale(items=["adult=4@20.00", "child=2@10.00", "senior=1"], max_lines=2,
                           max_quantity=4, max_attempts=9, item_limit="child=1", **flags)


def assert_units_left(sale, expected):
    drain_queue(sale)
    assert sale.get_units_left() == expected
    sale.run_audit()


@pytest.mark.quick
def test_orders_exports_and_events_show_lines(env):
    sale = create_ticket_sale(env)
    order = sale.buy_item("ann", lines=CART, amount=5000)
    single = sale.buy_item("bob", lines=make_lines(senior=1))

    assert (order["item"], order["quantity"], order["amount"]) == (None, 3, 5000)
    assert (order["lines"], order["units_used"]) == (PRICED_CART, 3)
    assert single["item"] == "senior"
    assert sale.post_order("ann", item="senior").expect(200)["lines"] == PRICED_CART
    assert [(row["item"], row["lines"]) for row in sale.export_orders()] == [
        (None, PRICED_CART), ("senior", single["lines"])]
    rows = csv.DictReader(io.StringIO(env.run_cli("orders", "export", sale.name).stdout))
    assert json.loads(next(rows)["lines"]) == PRICED_CART
    assert sale.list_events()[0]["data"]["order"]["lines"] == PRICED_CART
    assert_units_left(sale, [2, 1, 0])


def test_an_invalid_cart_names_its_line_and_reserves_nothing(env):
    sale = create_ticket_sale(env)
    for lines, expected in [
            ([], "lines[0]: is missing"),
            (make_lines(adult=1) * 2, 'lines[1]: item "adult" is already in line 0'),
            (make_lines(adult=1, ADULT=1), "lines[1]: item"),
            (make_lines(adult=1, child=1, senior=1), "lines[2]: there are 3 lines"),
            (make_lines(adult=1, child=1) + [{}] * 40, "lines[2]: there are 42 lines"),
            (make_lines(adult=4, child=1), "lines[1]: the total quantity reaches 5"),
            (make_lines(adult=1, senior=2**32), 'lines[1]: "quantity" is 4294967296'),
            (make_lines(adult=1, child=2), 'lines[1]: "quantity" is 2'),
            (make_lines(adult=0), 'lines[0]: "quantity" is 0'),
            (make_lines(adult=1, dog=1), 'lines[1]: "item" is "dog"'),
            ([{"item": "adult", "qty": 2}], 'lines[0]: the JSON has an unknown key: "qty"'),
            ([{"item": "adult"}, "child"], "lines[1]: must be an object"),
            ([[{"item": "adult"}]], "lines[0]: must be an object"),
            ("adult", "must be an array")]:
        problem = sale.post_order("ann", lines=lines).expect("400 bad_request")
        assert expected in problem["detail"]
    sale.post_order("ann", lines=CART, item="adult").expect("400 bad_request")
    sale.post_order("ann", item="child", quantity=2).expect("400 bad_request")
    sale.post_order("ann", lines=CART, amount=4999).expect("409 price_changed")
    assert_units_left(sale, [4, 2, 1])


def test_not_enough_stock_names_the_item(env):
    sale = create_ticket_sale(env)
    refusal = sale.post_order("ann", lines=make_lines(adult=1, senior=2))
    assert refusal.expect("409 not_enough_stock")["item"] == "senior"
    assert_units_left(sale, [4, 2, 1])


def test_cancel_expiry_late_payment_refund_and_restock_move_every_line(env):
    sale = create_ticket_sale(env)
    sale.cancel_order("ann", sale.buy_item("ann", lines=CART)["id"]).expect(202)
    assert_units_left(sale, [4, 2, 1])
    order = sale.buy_item("ann", lines=CART)
    with open_queue(sale) as queue:
        queue.publish(encode_message(queue.encode_expire_part(order["id"])))
    assert_units_left(sale, [4, 2, 1])
    env.pay_order(order, payment=order["id"]).expect(202)
    sale.wait_for_order("ann", state="paid")
    assert_units_left(sale, [2, 1, 1])
    env.pay_order(order, type="payment.refunded", payment=order["id"]).expect(202)
    sale.wait_for_status(stock=4)
    env.run_cli("orders", "restock", order["id"])
    assert_units_left(sale, [4, 2, 1])


def test_a_late_payment_that_lacks_one_line_returns_the_other(env):
    sale = create_ticket_sale(env)
    order = sale.buy_item("ann", lines=make_lines(adult=2, senior=1))
    with open_queue(sale) as queue:
        queue.publish(encode_message(queue.encode_expire_part(order["id"])))
    drain_queue(sale)
    # PostgreSQL has not seen this reservation of the last unit, so only Redis can refuse.
    counter = ("BITFIELD", sale.format_key("counters"), "INCRBY", "u32", "#12")
    env.redis.execute_command(*counter, -1)
    env.pay_order(order).expect(202)
    sale.wait_for_order("ann", state="expired", refund_due=True)
    env.redis.execute_command(*counter, 1)
    assert_units_left(sale, [4, 2, 1])


def test_2000_buyers_race_with_overlapping_carts(env):
    stock = {"a": 150, "b": 200, "c": 250, "d": 900}
    sale = env.create_sale(items=[f"{item}={units}" for item, units in stock.items()],
                           max_lines=3, max_quantity=6)
    generator = random.Random(1)
    carts = {buyer: {item: generator.randint(1, 2) for item in generator.sample(list(stock), 3)}
             for buyer in make_buyers(2000)}
    responses = sale.http.send_concurrently(
        sale.make_order_request(buyer, lines=make_lines(**cart)) for buyer, cart in carts.items())
    assert {"202", "409 not_enough_stock"} <= set(count_outcomes(responses)) <= {
        "202", "409 not_enough_stock", "503 busy"}

    sale.run_audit()
    stored = {order["buyer"]: {line["item"]: line["quantity"] for line in order["lines"]}
              for order in sale.export_live_orders()}
    accepted = {buyer for buyer, response in zip(carts, responses) if response.status == 202}
    assert accepted <= stored.keys() and stored.items() <= carts.items()
    sold = sum(map(Counter, stored.values()), Counter())
    assert sale.get_units_left() == [units - sold[item] for item, units in stock.items()]


def test_a_rebuild_keeps_lines(env):
    sale = create_ticket_sale(env)
    sale.buy_item("ann", lines=CART)
    env.run_cli("sale", "rebuild", sale.name)
    wait_until(lambda: sale.poll_order("ann").status == 200)
    assert sale.poll_order("ann").expect(200)["lines"] == PRICED_CART
    assert_units_left(sale, [2, 1, 1])


def test_constraints_cover_every_line(env):
    sale = create_ticket_sale(env)
    for items, quantities, expected in [([0, 2], [1, 2], "items_never_oversold"),
                                        ([0, 3], [1, 2], "orders_name_an_item"),
                                        ([0, 0], [1, 2], "orders_have_valid_lines"),
                                        ([0, 1], [4, -1], "orders_have_valid_lines"),
                                        ([0, 1], [1, 1], "orders_have_valid_lines"),
                                        ([0, None], [1, 2], "orders_have_valid_lines"),
                                        (None, None, "orders_have_valid_lines")]:
        with pytest.raises(psycopg2.IntegrityError) as raised:
            env.run_sql("""
                INSERT INTO orders (id, sale, buyer, state, quantity, attempt, amount, created_at,
                                    pay_by, line_items, line_quantities, line_amounts)
                VALUES (%s, %s, 'ann', 'unpaid', 3, 1, 0, now(), now(), %s, %s, '{0,0}')""",
                        generate_order_id(sale.number), sale.number, items, quantities)
        assert raised.value.diag.constraint_name == expected
