"""The buyer's page in a queue and in a draw."""
import json

from selenium.webdriver.common.keys import Keys

from harness import format_time_from_now, make_buyers
from harness.ranked import close_draw, place_order


def test_a_buyer_joins_a_queue_moves_up_and_gets_a_returned_unit(page):
    sale = page.create_sale(stock=1, allocation="queue")
    holder = place_order(sale, "bob")
    ahead = sale.post_order("cat").expect(201)
    page.open_sale(sale)
    page.shorten_long_polls()
    page.wait_for_text("#buy", "Join the line · $99.00")
    page.click_buy("waiting")
    page.wait_for_text("#position", "2")
    assert "paid for: 1." in page.get_text("#may-return")

    sale.cancel_order("cat", ahead["id"]).expect(202)
    page.wait_for_text("#position", "1")
    sale.cancel_order("bob", holder["id"]).expect(202)
    page.wait_for_phase("unpaid")


def test_the_keyboard_withdraws_and_a_buyer_who_joins_again_can_lose(page, env):
    sale = page.create_sale(stock=1, allocation="queue", max_attempts=1)
    holder = place_order(sale, "bob")
    with page.emulate_phone():
        page.open_sale(sale)
        page.find_element("#buy").send_keys(Keys.ENTER)
        page.wait_for_phase("waiting")
        assert page.run_script("return document.documentElement.scrollWidth") <= 320
    page.press_keys(Keys.TAB, Keys.ENTER)
    page.wait_for_text("#cancel-yes", "Yes, withdraw")
    page.find_element("#cancel-yes").send_keys(Keys.ENTER)
    page.wait_for_phase("cancelled")

    page.click_buy("waiting")
    env.pay_order(holder).expect(202)
    page.wait_for_phase("lost")


def test_a_buyer_wins_a_draw_and_checks_it(page, env, tmp_path):
    sale = page.create_sale(stock=20, allocation="draw", draw_at="+1h", gate=None,
                            draw_randomness="external")
    sale.post_orders(make_buyers(9))
    page.open_sale(sale)
    page.wait_for_text("#buy", "Enter the draw · $99.00")
    page.click_buy("entered")
    assert page.get_text(".countdown .caption").lower() == "draw in"
    close_draw(sale)
    page.wait_for_phase("drawing")
    page.wait_until(lambda: sale.wait_for_status()["draw"]["entries_digest"], "the close")
    env.run_cli("sale", "draw", sale.name, "--randomness", "0f" * 16)
    page.wait_for_text("#notice-heading", "You won")

    report = json.loads(env.run_cli("sale", "draw-report", sale.name).stdout)
    own_entry = page.run_script("""
        const id = new TextEncoder().encode(arguments[0]);
        const digest = await crypto.subtle.digest("SHA-256", id);
        return new Uint8Array(digest).toHex();""", page.get_text("#order-id"))
    entries = report["entries"]
    rank = 1 + [row["entry"] for row in entries].index(own_entry)
    page.click("#draw summary")
    page.click("#draw-fetch")
    page.wait_for_text("#draw-result", f"The draw is correct. Your rank is {rank} of 10.")

    for index, (change, expected) in enumerate([
            ({"entries": entries[::-1]}, "The entries are not in the order that the seed gives."),
            ({"entries": entries[1:]}, "The entries do not match their digest."),
            ({"seed": "00" * 32}, "The report does not match this draw’s published values."),
            ({"entries": None}, "This is not a draw report.")]):
        path = tmp_path / f"report-{index}.json"
        path.write_text(json.dumps(report | change))
        page.find_element("#draw-file").send_keys(str(path))
        page.wait_for_text("#draw-result", expected)


def test_a_buyer_is_told_of_eligibility_and_early_access(page, env):
    page.open_sale(page.create_sale(eligible="tier=gold"))
    page.click_buy("not_eligible")
    assert page.find_element("#buy").get_attribute("aria-disabled") == "true"

    sale = page.create_sale(starts=format_time_from_now(600), early_access="tier=gold",
                            early_starts="now")
    page.open_sale(sale, "upcoming")
    page.click_buy("not_started")
    page.sign_in(env.sign_jwt("bob", tier="gold"))
    page.open_sale(sale, "upcoming", buyer=None)
    page.click_buy()


def test_polls_slow_down_far_from_the_front_and_spread_out_at_the_draw(page):
    page.open("/icon.svg")
    near, far, small_draw, large_draw = page.run_script("""
        const { getPollDelayMs } = await import("/seckill.js");
        const sample = (position, waiting) => Array.from({length: 500}, () => getPollDelayMs(
            {state: "waiting", position}, {items: [{waiting}], draw: {at: new Date(5000)}}, 0));
        return [sample(3, 500000), sample(400000, 500000), sample(null, 10), sample(null, 500000)];
        """)
    assert set(near) == {0} and set(small_draw) == {5000}
    assert 15000 <= min(far) and max(far) <= 30000
    assert 5000 <= min(large_draw) < 10000 and 30000 < max(large_draw) <= 35000
