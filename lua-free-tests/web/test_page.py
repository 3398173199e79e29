"""The buyer's page, its client module and the demo shop, in headless Chromium."""
import re
from urllib.parse import urlencode

from selenium.webdriver.common.keys import Keys

from harness import format_time_from_now, wait_until

MARKUP = '<img src=x onerror="alert(1)">&amp;'


def get_order_states(sale):
    return {order["buyer"]: order["state"] for order in sale.export_orders()}


def test_a_new_buyer_signs_in_buys_and_pays(page):
    sale = page.create_sale(items=["S=3", "M=3@120.50"], max_quantity=2, gate=5)
    page.open_sale(sale, buyer=None)
    assert page.get_text(".price") == "From $99.00"
    page.click(".item:nth-child(2)")
    page.click("#more")
    page.wait_for_text("#buy", "Sign in to buy")
    page.click("#buy")
    page.find_element("#buyer").clear()
    page.find_element("#buyer").send_keys("张三", Keys.ENTER)

    page.wait_for_text("#buy", "Buy now · $241.00")
    page.click_buy()
    order_id = page.get_text("#order-id")
    page.driver.refresh()
    page.wait_for_phase("unpaid")
    assert page.get_text("#order-id") == order_id
    assert page.get_text("#pay-clock")[:3] in ("15:", "14:")
    assert page.scan_qr_code() == f"{page.origin}/demo/pay?order={order_id}"

    page.click("#pay")
    page.wait_for_text("#amount", "$241.00")
    page.click("#pay-now")
    page.wait_for_phase("paid")
    [order] = sale.export_orders()
    assert {"id": order_id, "buyer": "张三", "item": "M", "quantity": 2, "amount": 24100,
            "state": "paid"}.items() <= order.items()


def test_an_order_expires_and_the_buyer_exhausts_the_attempts(page, env):
    sale = page.create_sale(stock=1, pay_within="2s", grace="2s", max_attempts=1)
    page.open_sale(sale)
    page.run_script("""
        const sale = document.getElementById("sale"), link = document.getElementById("pay");
        window.canPay = {};
        new MutationObserver(() => canPay[sale.dataset.phase] = link.checkVisibility())
            .observe(sale, {attributes: true});""")
    page.find_element("#last-attempt")
    page.click_buy("attempts_exhausted")
    can_pay = page.run_script("return canPay")
    assert (can_pay["unpaid"], can_pay["overdue"]) == (True, False)
    assert page.get_text("#notice-detail") == "Your earlier order expired."
    assert get_order_states(sale) == {"alice": "expired"}
    assert page.find_element("#buy").get_attribute("aria-disabled") == "true"
    env.run_cli("sale", "set", sale.name, "--max-attempts", "2")
    page.click_buy()


def test_a_held_order_gets_its_new_deadline_when_the_sale_resumes(page, env):
    sale = page.create_sale(pay_within="2s", grace="60s")
    page.open_sale(sale)
    page.shorten_timers()
    page.click_buy("overdue")
    env.run_cli("sale", "pause", sale.name, "--hold-expiry")
    page.wait_for_phase("overdue_paused")
    # As if the hold had lasted an hour.
    env.run_sql("UPDATE sales SET expiry_held_at = expiry_held_at - interval '1 hour'"
                " WHERE number = %s", sale.number)
    env.run_cli("sale", "resume", sale.name)
    wait_until(lambda: page.find_element("#sale").get_attribute("data-phase") == "unpaid",
               timeout_s=10)
    page.find_element("#pay")


def test_an_order_stays_visible_after_sign_out_and_the_end_of_the_sale(page, env):
    sale = page.create_sale()
    page.open_sale(sale)
    page.click_buy()
    page.sign_out()
    page.show_tab()
    page.find_element("#login-expired")
    page.find_element("#pay")

    env.run_cli("sale", "end", sale.name)
    page.driver.refresh()
    page.wait_for_text("#buy", "Sign in to see your order")
    page.click("#buy")
    page.find_element("#buyer").clear()
    page.find_element("#buyer").send_keys("alice", Keys.ENTER)
    page.wait_for_phase("unpaid")


def test_another_login_does_not_make_an_unpaid_order_look_lost(page, env):
    sale = page.create_sale()
    page.open_sale(sale)
    # The long polls end at once, so that the next one carries the new cookie.
    page.run_script("const send = fetch; window.fetch = (url, how) => send(url.split('?')[0], how)")
    page.shorten_timers()
    page.click_buy()
    page.sign_in(env.sign_jwt("bob"))
    page.find_element("#login-expired")
    page.wait_for_phase("unpaid")


def test_a_refocused_tab_finds_the_order_made_in_another(page):
    sale = page.create_sale(stock=1, pay_url=None)
    page.open_sale(sale)
    order = sale.buy_item("alice")
    page.show_tab()
    assert page.get_text("#order-id") == order["id"]
    page.find_element("#pay-at-shop")


def test_retries_continue_through_a_pause_but_stop_at_a_price_change(page, env):
    sale = page.create_sale(stock=1, gate=1)
    page.open_sale(sale)
    page.shorten_timers()
    page.hide_tab()
    sale.request_token("bob").expect(200)
    page.click_buy("retrying")
    env.run_cli("sale", "pause", sale.name)
    attempt_count = len(page.list_posts("/token"))
    page.wait_until(lambda: len(page.list_posts("/token")) >= attempt_count + 2,
                    "two more token requests")
    env.run_cli("sale", "set", sale.name, "--price", "500", "--stock", "2")
    env.run_cli("sale", "resume", sale.name)
    page.wait_for_phase("price_changed")
    assert page.get_text("#notice-detail") == "We have stopped trying for you."
    assert get_order_states(sale) == {}
    page.show_tab()
    page.wait_for_text("#buy", "Buy now · $500.00")
    page.click_buy()


def test_a_refusal_is_cleared_by_a_new_choice_a_restock_or_the_end(page, env):
    sale = page.create_sale(items=["S=1", "M=1", "L=1"])
    page.open_sale(sale)
    page.shorten_timers()
    # The page keeps receiving its first status until `stale` is unset.
    page.run_script("""
        const send = fetch, path = arguments[0];
        window.stale = await send(path);
        window.fetch = (url, how) => url === path && stale ? stale.clone() : send(url, how);""",
                    sale.path)
    sale.buy_item("bob", item="S")
    sale.buy_item("cat", item="M")
    page.click(".item")
    page.click_buy("not_enough_stock")
    page.click(".item:nth-child(2)")
    page.wait_for_phase("open")

    page.click_buy("not_enough_stock")
    env.run_cli("sale", "set", sale.name, "--item", "M=5")
    page.run_script("window.first = stale; stale = null")
    page.wait_for_phase("open")

    page.run_script("stale = first")
    page.wait_for_text(".item small", "1 left")
    page.click(".item")
    page.click_buy("not_enough_stock")
    env.run_cli("sale", "end", sale.name)
    page.run_script("stale = null")
    page.wait_for_phase("ended")


def test_a_slower_buyer_sees_all_held_and_then_sold_out(page, env):
    sale = page.create_sale(stock=1, gate=5)
    page.open_sale(sale)
    page.hide_tab()
    winner = sale.buy_item("bob")
    page.click_buy("all_held")
    assert page.find_element("#buy").get_attribute("aria-disabled") == "true"

    env.pay_order(winner).expect(202)
    page.show_tab()
    page.wait_for_phase("sold_out")
    assert get_order_states(sale) == {"bob": "paid"}


def test_an_order_that_postgres_rejects_is_shown_as_lost(page, env):
    sale = page.create_sale(stock=1)
    sale.buy_item("bob")
    env.redis.execute_command("BITFIELD", sale.format_key("counters"), "SET", "u32", "#2", 1)
    sale.route_via(page.nginx).wait_for_status(left=1)
    page.open_sale(sale)
    page.click_buy("rejected")
    assert page.get_text("#notice-heading") == "Someone was quicker"
    assert get_order_states(sale) == {"alice": "rejected", "bob": "unpaid"}


def test_the_keyboard_alone_buys_and_cancels(page):
    sale = page.create_sale(items=["S=1", "M=1"])
    page.open_sale(sale)
    page.press_keys(*[Keys.TAB] * 5)
    assert page.focused_id == "buy"
    page.press_keys(Keys.ENTER)
    assert page.get_text("#item-error") == "Choose one first."
    page.press_keys(Keys.ARROW_RIGHT, Keys.TAB, Keys.ENTER)
    page.wait_for_phase("unpaid")
    assert (page.focused_id, page.get_text("#order-item")) == ("notice", "M × 1")

    page.press_keys(Keys.TAB, Keys.TAB, Keys.ENTER)
    assert page.focused_id == "cancel-no"
    page.find_element("#cancel-yes").send_keys(Keys.ENTER)
    page.wait_for_phase("cancelled")
    assert get_order_states(sale) == {"alice": "cancelled"}


def test_the_button_is_enabled_by_the_server_clock_and_submits_once(page):
    skew = page.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {
        "source": "{ const now = Date.now; Date.now = () => now() + 3600000; }"})
    try:
        page.open_sale(page.create_sale(starts=format_time_from_now(600)), "upcoming")
        assert page.get_text("[data-unit=minutes] b") in ("09", "10")
        page.click("#buy")
        page.open(f"/?sale={page.create_sale(starts=format_time_from_now(2)).name}")
        page.wait_for_phase("open")
    finally:
        page.driver.execute_cdp_cmd("Page.removeScriptToEvaluateOnNewDocument", skew)
    page.run_script("for (let i = 0; i < 5; i++) document.getElementById('buy').click()")
    page.wait_for_phase("unpaid")
    assert [request.status
            for request in page.list_posts("/order") if request.status != "409"] == ["202"]


def test_a_buyer_keeps_waiting_at_a_full_gate_across_a_reload(page):
    sale = page.create_sale(stock=1, gate=1)
    page.open_sale(sale)
    sale.request_token("bob").expect(200)
    page.click_buy("retrying")
    page.find_element("#next-try")
    assert not re.search(r"\bline\b", page.get_text("main"))
    page.driver.refresh()
    page.wait_for_phase("retrying")
    wait_until(lambda: len(page.list_posts("/token")) >= 2)

    page.click("#stop-retrying")
    page.wait_for_phase("open")
    page.driver.refresh()
    page.wait_for_phase("open")
    assert get_order_states(sale) == {}


def test_a_buyer_whose_item_is_out_of_stock_buys_another_through_the_gate(page):
    sale = page.create_sale(items=["S=1", "M=1"], gate=1)
    page.open_sale(sale)
    page.hide_tab()
    sale.buy_item("bob", item="S")
    page.click(".item")
    page.click_buy("not_enough_stock")
    page.open_sale(sale)
    page.click(".item:nth-child(2)")
    page.click_buy()
    assert get_order_states(sale) == {"alice": "unpaid", "bob": "unpaid"}


def test_a_purchase_whose_reply_is_lost_is_repeated_after_retry_after(page, env):
    proxy = env.start_proxy("redis")
    page.nginx.reload(redis=proxy.url)
    page.nginx.wait_until_selling()
    sale = page.create_sale(stock=2)
    page.open_sale(sale)
    reserve_trigger = proxy.add_trigger(b"COPY", lambda _: proxy.inject_fault("drop_replies"))
    page.click_buy("retrying")
    reserve_trigger.wait()
    page.find_element("#next-try")
    proxy.clear_faults()
    page.wait_for_phase("unpaid")
    refused, repeat, *_ = page.list_posts("/order")
    assert refused.status == "503"
    assert float(repeat.time_s) - float(refused.time_s) >= int(refused.retry_after)
    assert [order["id"] for order in sale.export_orders()] == [page.get_text("#order-id")]


def test_markup_is_escaped_in_chinese_on_a_narrow_screen(page):
    sale = page.create_sale(title=MARKUP + "W" * 80, items=[f"{MARKUP.replace('=', '')}=1", "均码=1"],
                            currency="CNY")
    with page.emulate_phone():
        page.open_sale(sale, buyer=MARKUP)
        page.click("#language")
        assert page.get_text("#buy") == "立即抢购 · ¥99.00"
        page.click(".item")
        page.click_buy()
        page.driver.refresh()
        page.wait_for_text("#notice-heading", "抢到了！")
        assert page.get_text("h1.title") == MARKUP + "W" * 80
        assert page.get_text("#order-item") == f"{MARKUP.replace('=', '')} × 1"
        assert page.run_script("return document.documentElement.scrollWidth") <= 320
        page.click("#pay")
        assert page.get_text("#buyer") == MARKUP


def test_the_list_prices_each_sale_in_its_currencys_decimals(page):
    prices = {"JPY": ("1500", "¥1,500"), "IQD": ("1.250", "IQD 1.250"),
              "IDR": ("10.50", "IDR 10.50"), "USD": ("90000000000.00", "$90,000,000,000.00")}
    sales = {page.create_sale(currency=currency, price=price).name: expected
             for currency, (price, expected) in prices.items()}
    page.open("/")
    for name, expected in sales.items():
        assert page.get_text(f"[data-sale={name}] .price") == expected
    page.click(f"[data-sale={name}] a")
    page.wait_for_phase("open")
    page.open("/?sale=never-was")
    page.wait_for_text("#banner", "This drop doesn’t exist, or is over.")


def test_every_language_has_every_message(page):
    page.open("/icon.svg")
    english, *others = page.run_script("""
        const shape = (value) => typeof value === "string" ? value.match(/{\\w+}/g)?.sort() ?? []
            : Object.fromEntries(Object.entries(value).map(([key, part]) => [key, shape(part)]));
        return Object.values((await import("/messages.js")).default).map(shape);""")
    assert others and all(other == english for other in others)


def test_the_client_alone_finds_its_order_behind_a_closed_gate(page, env):
    sale = page.create_sale(stock=1, gate=1)
    order = sale.buy_item("alice")
    sale.route_via(page.nginx).wait_for_status(state="all_held")
    page.open("/icon.svg")
    seen = page.run_script("""
        const { Seckill } = await import("/seckill.js");
        const client = new Seckill({ bearer: async () => arguments[1] });
        const bought = await client.buy(await client.sale(arguments[0]));
        const seen = [];
        for await (const order of client.follow(bought)) {
            seen.push([order.id, order.state]);
            if (order.state === "unpaid") await client.cancel(order);
        }
        return seen;""", sale.name, env.sign_jwt("alice"))
    assert seen == [[order["id"], "unpaid"], [order["id"], "cancelled"]]
    assert [request.status for request in page.list_posts("/token")] == ["409"]


def test_the_demo_login_redirects_only_to_this_site(page):
    for target in ("//example.org", "/\\example.org", "https://example.org", "/\r\nX: y"):
        form = urlencode({"buyer": "alice", "next": target}).encode()
        assert page.nginx.http.post("/demo/login", form).headers["location"] == "/"
