"""The operator's dashboard, in headless Chromium."""
import pytest
from selenium.webdriver.common.keys import Keys

from harness import make_buyers
from harness.browser import Page
from harness.environment import make_unique_name
from harness.ranked import close_draw

MARKUP = '<img src=x onerror="alert(1)">'


class Dashboard(Page):
    def sign_in_with_key(self, key):
        self.open("/admin/")
        self.find_element("[name=key]").send_keys(key, Keys.ENTER)

    def open_view(self, fragment):
        self.run_script("location.hash = arguments[0]", fragment)

    def fill_form(self, **values):
        for name, value in values.items():
            field = self.find_element(f"input[name={name.replace('item_', 'item-')}]")
            field.clear()
            field.send_keys(value)

    def confirm_action(self, name):
        self.click(f"button[name={name}]")
        self.driver.switch_to.alert.accept()


@pytest.fixture
def dashboard(driver, env):
    page = Dashboard(driver, env.http.url)
    page.sign_in_with_key(env.variables["SECKILL_ADMIN_KEY"])
    page.find_element("#create")
    yield page
    page.run_script("sessionStorage.clear()")
    page.close()


def test_an_operator_creates_edits_watches_and_pauses_a_sale(dashboard, env):
    name = make_unique_name("sale")
    dashboard.click("#create")
    dashboard.fill_form(sale=name, title=MARKUP, starts="now", currency="dollars", gate="off",
                        item_item="M", item_stock="5", item_price="9.90")
    dashboard.click("form .primary")
    dashboard.find_element("[name=currency][aria-invalid]")
    dashboard.fill_form(currency="USD")
    dashboard.click("form .primary")
    dashboard.wait_for_text("#figure-left dd", "5")
    assert dashboard.get_text("h1") == f"{MARKUP} Open"

    sale = env.register_sale(name)
    env.pay_order(sale.buy_item("alice")).expect(202)
    sale.post_orders(make_buyers(2))
    dashboard.wait_for_text("td.unpaid", "2")
    dashboard.wait_for_text("td.paid", "1")
    dashboard.wait_until(lambda: dashboard.run_script("""
        return Chart.getChart("chart-requests").data.datasets.some(
            ({name, data}) => name === "accepted" && Math.max(...data) > 0)"""), "the chart")
    dashboard.click("[name=pause]")
    sale.wait_for_status(state="paused")
    dashboard.click("[name=resume]")
    sale.wait_for_status(state="open")

    dashboard.click("#edit")
    assert dashboard.find_element("[name=item-price]").get_attribute("value") == "9.90"
    dashboard.fill_form(item_stock="8")
    dashboard.click("form .primary")
    dashboard.wait_for_text("#figure-left dd", "5")
    dashboard.click("#report")
    dashboard.wait_for_text("#figure-revenue dd", "$9.90")
    assert dashboard.get_text("#figure-sell_through dd") == "13%"


def test_an_operator_finds_a_buyer_cancels_and_dismisses_the_refund(dashboard, env):
    buyer = make_unique_name(MARKUP)
    sale = env.create_sale()
    env.pay_order(sale.buy_item(buyer), payment=sale.name).expect(202)
    sale.wait_for_order(buyer, state="paid")
    dashboard.open_view("#/orders")
    dashboard.find_element("[name=buyer]").send_keys(buyer, Keys.ENTER)
    dashboard.wait_for_text("tr:only-child td.buyer", buyer)
    dashboard.confirm_action("cancel")
    dashboard.wait_for_text("td.state", "Cancelled")

    dashboard.open_view(f"#/refunds?sale={sale.name}")
    dashboard.wait_for_text("td.payment", sale.name)
    dashboard.confirm_action("dismiss")
    dashboard.wait_for_text("section .empty", "Nothing here.")


def test_an_operator_runs_a_draw_in_chinese(dashboard, env):
    sale = env.create_sale(stock=1, allocation="draw", draw_at="+1h", draw_randomness="external")
    sale.post_orders(make_buyers(3))
    close_draw(sale)
    dashboard.open_view(f"#/sale?sale={sale.name}")
    dashboard.click("#language")
    dashboard.wait_for_text("#figure-waiting", "等候中\n3")
    dashboard.find_element("[name=randomness]").send_keys("ab" * 16, Keys.ENTER)
    dashboard.wait_for_text("#figure-unpaid", "待付款\n1")


def test_a_read_key_is_offered_no_change_and_a_wrong_key_is_told_so(dashboard, env):
    key = env.run_cli("admin-key", "create", make_unique_name("key"), "--scope", "read").stdout
    dashboard.click("[name=signOut]")
    dashboard.sign_in_with_key("wrong")
    dashboard.wait_for_text("#error", "the key is unknown or revoked")
    dashboard.sign_in_with_key(key.strip())
    dashboard.find_element("table")
    assert not dashboard.is_visible("#create")


def test_chinese_has_every_message_and_every_setting_has_a_label(dashboard):
    assert dashboard.run_script("""
        const { en, "zh-CN": zh } = (await import("./messages.js")).default;
        const { data } = await (await import("./api.js")).sendRequest("GET", "settings");
        const listKeys = (texts) => Object.entries(texts).flatMap(([name, value]) =>
            typeof value === "string" ? name : Object.keys(value).map((key) => `${name}.${key}`));
        const expected = [...listKeys(en), ...data.map(({ key }) => `names.${key}`)];
        return expected.filter((key) => !listKeys(zh).includes(key));""") == []
