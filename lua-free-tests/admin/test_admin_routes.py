"""The admin API's routes for sales, orders and payments."""
import json
from urllib.parse import quote

import pytest

from harness import make_buyers, wait_until
from harness.environment import make_unique_name
from harness.ranked import close_draw

pytestmark = pytest.mark.quick

RANDOMNESS = "ab" * 16


def make_sale_body(**members):
    return {"sale": make_unique_name("sale"), "starts": "now", "currency": "USD", "gate": "off",
            "items": [{"item": "M", "stock": 2, "price": "9.90"}], **members}


def test_a_sale_is_created_changed_paused_and_ended(admin, env):
    body = make_sale_body(title="Café")
    assert admin.post("sales", body).expect(201)["title"] == "Café"
    sale, path = env.register_sale(body["sale"]), f"sales/{body['sale']}"
    assert sale.buy_item("alice")["amount"] == 990
    admin.post("sales", body).expect("409 conflict")

    change = {"pay_within": "1h", "items": [{"item": "M", "stock": 5}]}
    assert admin.send("PATCH", path, change).expect(200)["left"] == 4
    settings = {row["key"]: row for row in admin.list_all("settings", sale=sale.name)}
    assert (settings["pay_within"]["value"], settings["pay_url"]["value"]) == ("1h", None)
    assert admin.post(f"{path}/pause", {"hold_expiry": True}).expect(200)["expiry_held"]
    sale.post_order("bob").expect("409 paused")
    assert admin.post(f"{path}/resume").expect(200)["state"] == "open"
    assert admin.get(path).expect(200)["unpaid"] == 1
    assert admin.get(f"{path}/audit").expect(200)["ok"]
    assert admin.post(f"{path}/end").expect(200)["state"] == "ended"
    assert sale.name in [row["sale"] for row in admin.list_all("sales", limit=50)]


@pytest.mark.parametrize("change, field", [
    ({"currency": "dollars"}, "currency"), ({"starts": None}, "starts"), ({"price": 9.9}, "price"),
    ({"items": [{"item": "M", "stock": -1, "price": "1"}]}, "items[0]"), ({"sale": "a b"}, "sale"),
    ({"stok": 1}, None)])
def test_an_invalid_sale_names_its_field_and_is_not_created(admin, change, field):
    body = make_sale_body(**change)
    assert admin.post("sales", body).expect("400 bad_request")["field"] == field
    admin.get(f"sales/{quote(body['sale'])}").expect("404 not_found")


def test_a_change_is_applied_only_if_its_whole_body_is_valid(admin, env):
    sale = env.create_sale(title="before")
    path = f"sales/{sale.name}"
    for body in (b'{"title": "after"} x', b'[{"title": "after"}]', b'{"title": "\xff"}', b"",
                 {"title": "after", "sale": "other"}, {"title": "after", "currency": "EUR"}):
        admin.send("PATCH", path, body).expect("400 bad_request")
    problem = admin.post(f"{path}/pause", {"hold_expiry": "yes"}).expect("400 bad_request")
    assert problem["field"] == "hold_expiry"
    admin.post(f"{path}/end", {"force": True}).expect("400 bad_request")
    status = admin.get(path).expect(200)
    assert (status["title"], status["state"]) == ("before", "open")
    admin.send("PATCH", path, b'\xef\xbb\xbf{"title": "after"}\r\n').expect(200)


def test_orders_are_filtered_and_paged(admin, env):
    buyer = make_unique_name("张三 &=+/")
    first, second = env.create_sale(), env.create_sale()
    cancelled = first.buy_item(buyer)
    assert admin.post(f"orders/{cancelled['id']}/cancel").expect(200)["state"] == "cancelled"
    first.wait_for_order(buyer, state="cancelled")
    orders = [cancelled, first.buy_item(buyer), second.buy_item(buyer)]
    for other in make_buyers(3):
        first.buy_item(other)

    def list_ids(**query):
        return [order["id"] for order in admin.list_all("orders", limit=2, **query)]

    assert list_ids(buyer=buyer) == [order["id"] for order in orders]
    assert list_ids(buyer=buyer, sale=first.name, state="unpaid") == [orders[1]["id"]]
    assert list_ids(sale=first.name) == [order["id"] for order in first.export_orders()]
    assert admin.get(f"orders/{cancelled['id'].upper()}").expect(200)["buyer"] == buyer
    admin.get(f"orders/{'0' * 32}").expect("404 not_found")
    for query in ({"stat": "paid"}, {"state": "payed"}, {"cursor": "!"}, {"cursor": "eA"},
                  {"limit": 1001}, {"buyer": "a\0b"}):
        admin.get("orders", **query).expect("400 bad_request")


def test_finding_a_buyers_orders_reads_only_indexes(env):
    env.create_sale().buy_item("alice")
    with env.connect_postgres() as connection, connection.cursor() as cursor:
        counts = """SELECT seq_scan, idx_tup_fetch FROM pg_stat_xact_user_tables
                    WHERE relname = 'orders'"""
        cursor.execute("SELECT find_buyer_orders('nobody')")
        cursor.execute(counts)
        assert cursor.fetchone() == (0, 0)


def test_payments_are_settled_and_the_report_adds_up(admin, env):
    sale = env.create_sale(stock=2, price="10.00")
    cash, card = sale.buy_item("alice"), sale.buy_item("bob")
    path = f"sales/{sale.name}"
    assert admin.get(f"{path}/report").expect(200)["time_to_sell_out_ms"] is None
    admin.post(f"orders/{cash['id']}/pay").expect(200)
    paying, second = make_unique_name("pay"), make_unique_name("pay/二 #")
    env.pay_order(card, payment=paying).expect(202)
    env.pay_order(card, payment=second).expect(202)
    env.http.send(env.make_notification(card, "payment.refunded", payment=paying, amount=300))
    sale.wait_for_order("bob", refunded=300)

    report = admin.get(f"{path}/report").expect(200)
    assert {"revenue": 2000, "refunds": 300, "refunds_due": 1000, "net_revenue": 1700,
            "paid": 2}.items() <= report.items()
    assert report["orders"]["paid"] == 2 and 0 < report["time_to_sell_out_ms"] < 60000
    assert len(admin.list_all("payments", sale=sale.name, limit=1)) == 3
    [due] = admin.list_all("payments", sale=sale.name, status="refund_due")
    admin.post(f"payments/standard/{quote(due['payment'], safe='')}/dismiss").expect(200)
    assert admin.list_all("payments", sale=sale.name, status="refund_due") == []

    events = admin.list_all(f"{path}/events", limit=2)
    assert events == sale.list_events()
    assert admin.list_all(f"{path}/events", after=2) == events[2:]


def test_a_draw_takes_its_randomness_and_gives_its_report(admin, env):
    sale = env.create_sale(allocation="draw", draw_at="+1h", draw_randomness="external")
    path = f"sales/{sale.name}"
    sale.post_orders(make_buyers(3))
    admin.get(f"{path}/draw-report").expect("409 conflict")
    close_draw(sale)
    wait_until(lambda: admin.get(path).expect(200)["draw"]["entries_digest"])
    problem = admin.post(f"{path}/draw", {"randomness": "xyz"}).expect("400 bad_request")
    assert problem["field"] == "randomness"
    admin.post(f"{path}/draw", {"randomness": RANDOMNESS}).expect(200)
    report = admin.get(f"{path}/draw-report").expect(200)
    assert report == json.loads(env.run_cli("sale", "draw-report", sale.name).stdout)
    assert report["randomness"] == RANDOMNESS
