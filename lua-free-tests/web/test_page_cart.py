"""The buyer's page with a cart, item groups and further orders."""
from selenium.webdriver.common.keys import Keys


def select_item(page, name):
    page.click(f".item:has([value={name}])")


def test_a_buyer_fills_a_cart_pays_and_orders_more_up_to_the_limit(page, env):
    sale = page.create_sale(items=["adult=9@20", "child=9@5", "senior=9@10"], max_lines=2,
                            max_quantity=3, max_units=4, item_limit="child=1")
    page.open_sale(sale)
    select_item(page, "adult")
    page.click("#more")
    page.click("#add")
    select_item(page, "senior")
    page.click("#add")
    select_item(page, "child")
    page.wait_for_text("#add", "Your cart is full")
    page.find_element("#cart [value=senior]").send_keys(Keys.ENTER)
    assert page.find_element("#more").get_attribute("aria-disabled") == "true"
    page.press_keys(Keys.ENTER)
    page.driver.refresh()
    page.wait_for_text("#buy", "Buy now · $45.00")
    page.click_buy()
    assert page.get_text("#order-item") == "adult × 2\nchild × 1"

    env.pay_order(sale.wait_for_order("alice", state="unpaid")).expect(202)
    page.wait_for_text("#buy", "Order more · $5.00")
    page.click_buy()
    env.pay_order(sale.wait_for_order("alice", state="unpaid")).expect(202)
    page.wait_for_phase("paid")
    assert not page.is_visible("#buy")
    assert [order["quantity"] for order in sale.export_orders()] == [3, 1]


def test_items_stand_under_their_groups(page, env):
    sale = page.create_sale(items=["a=1", "b=1", "c=1"])
    env.run_cli("sale", "set", sale.name, *(
        word for pair in ("a=Red", "b=Blue", "c=Red") for word in ("--item-group", pair)))
    page.open_sale(sale)
    page.wait_until(lambda: page.run_script("""
        return [...document.querySelectorAll(".item-group, .item bdi")].map(
            (element) => element.textContent)""") == ["Red", "a", "c", "Blue", "b"], "the groups")
