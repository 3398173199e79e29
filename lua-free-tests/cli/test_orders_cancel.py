"""`orders cancel`."""
import contextlib
import json

import pytest

from harness.cli import ExitCode, expect_failure, run_json, start_command


@pytest.mark.quick
def test_the_operator_cancels_unpaid_and_paid_orders(env):
    sale = env.create_sale(stock=3)
    unpaid, shipped, returned = (sale.buy_item(buyer) for buyer in ("ann", "bob", "cat"))
    for buyer, order in (("bob", shipped), ("cat", returned)):
        env.pay_order(order).expect(202)
        sale.wait_for_order(buyer, state="paid")

    assert "back on sale" in env.run_cli("orders", "cancel", unpaid["id"].upper()).stdout
    assert run_json(env, "orders", "cancel", shipped["id"]) == {
        "id": shipped["id"], "state": "cancelled", "restocked": False, "refund_due": True}
    with env.kill_temporarily("worker"):
        assert "queued" in expect_failure(env, ExitCode.PENDING, "orders", "cancel", returned["id"],
                                          "--restock", "--wait=100ms")
    sale.wait_for_status(stock=2, left=2)
    assert "already cancelled" in expect_failure(env, ExitCode.REFUSED, "orders", "cancel",
                                                 unpaid["id"])
    expect_failure(env, ExitCode.NOT_FOUND, "orders", "cancel", "0" * 32)


def test_a_cancel_preceded_by_another_reports_the_first_ones_result(env):
    sale = env.create_sale(stock=2)
    shipped, returned = (sale.buy_item(buyer) for buyer in ("ann", "bob"))
    for buyer, order in (("ann", shipped), ("bob", returned)):
        env.pay_order(order).expect(202)
        sale.wait_for_order(buyer, state="paid")

    with contextlib.ExitStack() as children:
        with env.freeze_temporarily("worker"):
            late = {}
            for order, first, second in ((shipped, [], ["--restock"]),
                                         (returned, ["--restock"], [])):
                cancel = ["orders", "cancel", order["id"]]
                expect_failure(env, ExitCode.PENDING, *cancel, *first, "--wait=0")
                late[children.enter_context(
                    start_command(env, *cancel, *second, "--json"))] = bool(first)
            assert all("waiting" in child.stderr.readline() for child in late)
        for child, restocked in late.items():
            assert json.loads(child.stdout.read())["restocked"] == restocked
            assert child.wait() == ExitCode.REFUSED and "earlier cancel" in child.stderr.read()
    sale.wait_for_status(stock=1, left=1)
