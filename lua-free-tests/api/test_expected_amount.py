"""The optional `amount` of a purchase, which guards against a price change."""
import pytest

from harness import wait_until

pytestmark = pytest.mark.quick


def set_price(env, sale, price, minor_units):
    env.run_cli("sale", "set", sale.name, "--price", price)
    wait_until(lambda: sale.get_status()["items"][0]["price"] == minor_units)


def test_a_price_change_before_the_click_reserves_nothing_and_costs_no_attempt(env):
    sale = env.create_sale(price="10.50", max_quantity=2, max_attempts=1)
    set_price(env, sale, "99.00", 9900)

    for amount in (2100, 9900, 0, 19801):
        sale.post_order("alice", quantity=2, amount=amount).expect("409 price_changed")
    assert sale.get_units_left() == [10]
    assert sale.post_order("alice", quantity=2, amount=19800).expect(202)["amount"] == 19800


def test_a_repeat_shows_its_order_after_the_price_has_changed(env):
    sale = env.create_sale(price="10.50")
    order = sale.buy_item("alice", amount=1050)
    set_price(env, sale, "99.00", 9900)
    assert sale.post_order("alice", amount=1050).expect(200)["id"] == order["id"]


def test_an_amount_that_is_not_in_minor_units_is_a_bad_request(env):
    sale = env.create_sale(price="10.50")
    for amount in (10.5, "1050", -1, 10**30, True):
        problem = sale.post_order("alice", amount=amount).expect("400 bad_request")
        assert "minor units" in problem["detail"]
    sale.post_order("alice", amount=None).expect(202)
