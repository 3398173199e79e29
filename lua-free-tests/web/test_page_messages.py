"""Each message and control of the buyer's page is true of the present state."""
from selenium.webdriver.common.keys import Keys

from harness import Request


def test_a_reload_shows_a_cancel_that_the_worker_has_not_applied(page, env):
    page.open_sale(page.create_sale())
    page.click_buy()
    with env.freeze_temporarily("worker"):
        page.click("#cancel")
        page.click("#cancel-yes")
        page.wait_until(lambda: page.run_script("return localStorage.length"), "the 202")
        page.driver.refresh()
        page.wait_for_phase("cancelling")
        assert not page.is_visible("#pay")
    page.wait_for_phase("cancelled")


def test_a_payment_that_the_worker_has_not_applied_is_not_offered_again(page, env):
    sale = page.create_sale()
    page.sign_in(env.sign_jwt("alice"))
    page.open(f"/?sale={sale.name}&lang=zh")
    page.click_buy()
    page.click("#pay")
    page.click("main > a")
    page.wait_for_phase("checking_payment")
    page.click("#not-paid")

    with env.freeze_temporarily("worker"):
        page.click("#pay")
        page.click("#pay-now")
        page.wait_for_phase("confirming_payment")
        page.open(f"/?sale={sale.name}")
        page.wait_for_text("#notice-heading", "正在确认付款")
        assert not page.is_visible("#pay")
    page.wait_for_phase("paid")


def test_an_old_order_does_not_hide_that_the_sale_is_sold_out(page, env):
    sale = page.create_sale(items=["S=1", "M=1"])
    sale.cancel_order("alice", sale.buy_item("alice", item="S")["id"]).expect(202)
    sale.wait_for_order("alice", state="cancelled")
    small = sale.buy_item("bob", item="S")
    page.open_sale(sale, "cancelled")
    page.shorten_timers()
    page.wait_for_text(".item small", "All reserved")
    env.pay_order(small).expect(202)
    page.wait_for_text(".item small", "Sold out")

    env.pay_order(sale.buy_item("cat", item="M")).expect(202)
    page.wait_for_phase("sold_out")
    assert page.get_text("#notice-detail") == "Your earlier order was cancelled."


def test_item_names_stay_whole_and_the_quantity_shown_is_ordered(page):
    sale = page.create_sale(items=["Aquamarine=5", "Ultraviolet=5", "Champagne=5", "Red=5"],
                            max_quantity=2)
    with page.emulate_phone():
        page.open_sale(sale)
        assert page.get_text("#items legend").lower() == "choose one"
        assert page.run_script("""
            return [...document.querySelectorAll(".item bdi")].map((name) => {
                const range = new Range();
                range.selectNodeContents(name);
                return range.getClientRects().length;
            });""") == [1, 1, 1, 1]
    page.click(".item")
    quantity = page.find_element("#quantity")
    quantity.send_keys(Keys.END, Keys.BACKSPACE, "5")
    assert quantity.get_attribute("value") == "2"
    page.click_buy()
    assert page.get_text("#order-item") == "Aquamarine × 2"


def test_the_page_names_the_buyer_and_explains_a_refusal_by_the_shop(page):
    page.nginx.reload(location="if ($request_method = POST) { return 403; }")
    page.open_sale(page.create_sale(), buyer="张三")
    page.wait_for_text("#account", "Signed in as 张三")
    page.click_buy("forbidden")
    assert page.find_element("#buy").get_attribute("aria-disabled") == "true"


def test_a_late_payment_and_an_operators_cancel_show_that_a_refund_is_due(page, env):
    sale = page.create_sale(stock=1, pay_within="1s", grace="0s")
    late = sale.buy_item("alice")
    page.open_sale(sale, "expired")
    page.shorten_timers()
    env.run_cli("sale", "set", sale.name, "--pay-within", "10m")
    paid = sale.buy_item("bob")
    env.pay_order(paid).expect(202)
    env.pay_order(late).expect(202)
    page.wait_for_phase("refund_due")
    assert page.get_text("#order-id") == late["id"] and not page.is_visible("#buy")

    env.run_cli("orders", "cancel", paid["id"])
    page.open_sale(sale, "refund_due", buyer="bob")
    assert page.get_text("#order-id") == paid["id"]


def test_the_link_and_the_qr_code_follow_the_pay_url_that_the_shop_sets(page, env):
    page.open_sale(page.create_sale(pay_url=None))
    page.click_buy()
    page.find_element("#pay-at-shop")
    path = f"/seckill/orders/{page.get_text('#order-id')}/pay_url"
    headers = {"Authorization": f"Bearer {env.variables['SECKILL_SHOP_KEY']}"}
    for url in ("weixin://wxpay/bizpayurl?pr=first", "https://shop.example/second"):
        env.http.send(Request("PUT", path, headers, {"pay_url": url})).expect(202)
        page.wait_until(lambda: page.find_element("#pay").get_attribute("href") == url, url)
        page.wait_until(lambda: page.scan_qr_code() == url, f"a QR code of {url}")


def test_the_client_buys_from_another_origin_with_its_cookie(page, env):
    api = env.start_nginx(buyer=f"jwt key=@buyer@ cookie=seckill_buyer origin={page.origin}")
    sale = page.create_sale()
    sale.route_via(api).wait_for_status()
    page.sign_in(env.sign_jwt("alice"))
    page.open("/icon.svg")
    assert page.run_script("""
        const { Seckill } = await import("/seckill.js");
        const client = new Seckill({ base: arguments[0] });
        return (await client.buy(await client.sale(arguments[1]))).state;""",
                           f"{api.http.url}/seckill/", sale.name) == "pending"
