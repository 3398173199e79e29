"""`orders export`, `payments list` and `events`."""
import codecs
import csv
import io
import subprocess

import pytest

from harness import count_outcomes, make_buyers, wait_until
from harness.cli import ExitCode
from stacklib.product import build_product_environment

pytestmark = pytest.mark.quick


def read_csv(env, *arguments):
    content = env.run_cli(*arguments, text=False).stdout
    assert content.startswith(codecs.BOM_UTF8) and content.endswith(b"\r\n")
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def test_csv_is_safe_in_a_spreadsheet_and_jsonl_is_exact(env):
    cells = {"张三": "张三", "=SUM(A1)": "'=SUM(A1)", "+86 138": "'+86 138", 'a,"b"': 'a,"b"',
             "1234567890123456789": "'1234567890123456789", "007": "'007", "42": "42",
             **{text: f"'{text}" for text in ("Mar-1", "1/2", "TRUE", "(5)", "$5", "5%", "5 pm")},
             **{text: text for text in ("EU 42", "user-17", "may1@example.com", "May", "mark1")}}
    sale = env.create_sale(items=["@M=50@1200"], currency="JPY", price=None, max_quantity=2)
    assert read_csv(env, "orders", "export", sale.name) == []
    orders = {buyer: sale.buy_item(buyer, quantity=2) for buyer in cells}

    rows = {row["id"]: row for row in read_csv(env, "orders", "export", sale.name)}
    exact = {row["id"]: row for row in sale.export_orders()}
    assert len(rows) == len(exact) == len(cells)
    for buyer, order in orders.items():
        assert rows[order["id"]].items() >= {
            "buyer": cells[buyer], "item": "'@M", "amount": "2400", "amount_decimal": "2400",
            "pay_by": order["pay_by"], "paid_at": ""}.items()
        shared = {key: order[key] for key in order.keys() - {
            "now", "pay_url", "refund_due", "attempts_used", "position", "units_used",
            "latest_paid_id"}}
        assert exact[order["id"]].items() >= {**shared, "buyer": buyer, "paid_at": None}.items()


def test_output_longer_than_a_page_is_complete_and_a_full_disk_is_an_error(env):
    sale, other_sale = env.create_sale(stock=2100), env.create_sale()
    other_sale.buy_item("ann")
    assert count_outcomes(sale.post_orders(make_buyers(2100))) == {"202": 2100}
    sale.run_audit()
    assert sorted(order["buyer"] for order in sale.export_orders()) == sorted(make_buyers(2100))
    assert [event["seq"] for event in sale.list_events()] == list(range(1, 2101))
    assert [event["seq"] for event in sale.read_cli_rows("events", sale.name, "--after", 2098)] == [
        2099, 2100]

    for command in (["orders", "export", sale.name], ["events", sale.name], ["--version"]):
        with open("/dev/full", "w") as full:
            result = subprocess.run([env.settings.seckill, *command], stdout=full, text=True,
                                    stderr=subprocess.PIPE,
                                    env=build_product_environment(env.settings))
        assert result.returncode == ExitCode.SYSTEM and result.stderr.count("No space left") == 1


def test_payments_are_listed_with_their_reasons(env):
    sale = env.create_sale()
    order = sale.buy_item("ann")
    sale.buy_item("bob")
    first, second, unmatched = (f"{sale.name}-{word}" for word in ("first", "second", "unmatched"))
    env.pay_order(order, payment=first).expect(202)
    env.pay_order(order, payment=second).expect(202)
    env.pay_order({**order, "id": "unknown"}, payment=unmatched).expect(202)

    def list_rows(*flags):
        return {row["payment"]: row
                for row in sale.read_cli_rows("payments", "list", *flags, "--json")
                if sale.name in row["payment"]}

    wait_until(lambda: list_rows("--refund-due").keys() == {second})
    row = wait_until(lambda: list_rows("--status", "unmatched"))[unmatched]
    assert row.items() >= {"reason": "unmatched", "sale": None, "amount": 9900}.items()
    assert unmatched in env.run_cli("events", "--unmatched").stdout
    rows = read_csv(env, "payments", "list", "--sale", sale.name)
    assert [(row["payment"], row["status"], row["buyer"], row["amount_decimal"])
            for row in rows] == [(first, "accepted", "ann", "99.00"),
                                 (second, "refund_due", "ann", "99.00")]
    paid = sale.read_cli_rows("orders", "export", sale.name, "--state", "paid", "--json")
    assert [row["id"] for row in paid] == [order["id"]]
