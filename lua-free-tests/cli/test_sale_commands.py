"""The commands that change or show an existing sale."""
import json
import re

import pytest

from harness import count_outcomes, format_time_from_now, make_buyers, parse_time, wait_until
from harness.cli import (ExitCode, expect_failure, make_sale_name, make_unreachable, run_json,
                         start_command)
from harness.timing import assert_within_three_attempts


def test_a_change_that_cannot_reach_redis_is_reported_and_a_worker_relays_it(env):
    sale = env.create_sale()
    without_redis = make_unreachable(env, "redis")
    error = expect_failure(env, ExitCode.PENDING, "sale", "pause", sale.name,
                           variables=without_redis)
    assert "saved in PostgreSQL" in error
    sale.wait_for_status(state="paused")
    assert "Redis" in run_json(env, "sale", "show", sale.name, variables=without_redis)["trouble"]
    expect_failure(env, ExitCode.UNAVAILABLE, "sale", "resume", sale.name,
                   variables=make_unreachable(env, "postgres"))
    expect_failure(env, ExitCode.NOT_FOUND, "sale", "resume", make_sale_name())


def test_pause_resume_set_and_end_take_effect_without_a_worker(env):
    sale = env.create_sale(stock=1)
    first = sale.buy_item("ann")

    def order_after(command):
        env.run_cli("sale", command, sale.name)
        return sale.post_order("bob").outcome

    with env.kill_temporarily("worker"):
        assert_within_three_attempts(lambda: (order_after("pause"), order_after("resume"))
                                     == ("409 paused", "409 all_held"))
        ends = format_time_from_now(3600)
        env.run_cli("sale", "set", sale.name, "--stock", 4, "--price", "5", "--title", "New",
                    "--ends", ends, "--max-quantity", 2)
        sale.wait_for_status(title="New", left=3, ends_at=ends)
        assert sale.post_order("bob", quantity=2).expect(202)["amount"] == 1000
        assert sale.poll_order("ann").expect(200)["amount"] == first["amount"]
        env.run_cli("sale", "end", sale.name)
        sale.wait_for_status(state="ended")
        sale.post_order("cat").expect("409 ended")
    assert "ended permanently" in expect_failure(env, ExitCode.REFUSED, "sale", "resume", sale.name)
    env.pay_order(first).expect(202)
    sale.wait_for_order("ann", state="paid")


@pytest.mark.quick
def test_set_changes_one_item_and_adds_another(env):
    sale = env.create_sale(items=["S=1", "M=1"])
    assert "each item" in expect_failure(env, ExitCode.USAGE, "sale", "set", sale.name, "--stock",
                                         5)
    assert "not an item" in expect_failure(env, ExitCode.USAGE, "sale", "set", sale.name, "--item",
                                           "XL=5")
    env.run_cli("sale", "set", sale.name, "--item=S=@1", "--item=M=3", "--item=L=2@7")
    sale.wait_for_status(stock=6)
    assert [(item["item"], item["left"], item["price"]) for item in sale.get_status()["items"]] == [
        ("S", 1, 100), ("M", 3, 9900), ("L", 2, 700)]
    assert sale.buy_item("ann", item="L")["amount"] == 700


def test_only_a_default_grace_scales_with_pay_within(env):
    sale = env.create_sale(pay_within="3s")
    for flags, grace_ms in ((["--pay-within=1h"], 1_200_000),
                            (["--pay-within=2h", "--grace=5s"], 5000), (["--pay-within=3h"], 5000)):
        assert run_json(env, "sale", "set", sale.name, *flags)["grace_ms"] == grace_ms


def test_stock_is_never_lowered_below_the_held_units(env):
    sale = env.create_sale(items=["S=9", "M=9"])
    for buyer in ("ann", "bob"):
        sale.buy_item(buyer, item="S")
    assert "2 units that are held" in expect_failure(
        env, ExitCode.REFUSED, "sale", "set", sale.name, "--item=S=1", "--title=Changed")
    assert sale.get_status()["title"] == sale.name

    # These three orders are not in PostgreSQL yet when the stock is lowered.
    env.kill_service("worker")
    assert count_outcomes(sale.post_orders(make_buyers(3), item="M")) == {"202": 3}
    with start_command(env, "sale", "set", sale.name, "--item=S=4", "--item=M=1") as lowering:
        assert "rebuilding" in lowering.stderr.readline()
        env.start_service("worker")
        errors = lowering.stderr.read()
        assert lowering.wait() == ExitCode.REFUSED
    assert 'the stock of "M" is 3, not 1' in errors and "still building" in errors
    sale.wait_for_status(stock=7)
    assert [(item["stock"], item["left"])
            for item in sale.get_status()["items"]] == [(4, 2), (3, 0)]


def test_a_sale_that_waits_for_its_rebuild_is_not_reported_as_selling(env):
    sale = env.create_sale(stock=10)
    with env.kill_temporarily("worker"):
        for command, *flags in (["set", "--stock=5"], ["set", "--stock=20"], ["resume"]):
            expect_failure(env, ExitCode.PENDING, "sale", command, sale.name, *flags,
                           "--wait=100ms")
        assert re.search(f"^{sale.name} +building ", env.run_cli("sale", "list").stdout, re.M)
        assert run_json(env, "sale", "pause", sale.name)["state"] == "paused"
    assert "open, 20 of 20" in env.run_cli("sale", "resume", sale.name).stdout
    sale.wait_for_status(state="open", left=20)


@pytest.mark.quick
def test_rebuild_returns_with_the_sale_open_in_a_new_epoch(env):
    sale = env.create_sale()
    order, epoch = sale.buy_item("ann"), sale.epoch
    assert run_json(env, "sale", "rebuild", sale.name)["epoch"] > epoch
    sale.wait_for_order("ann")
    assert sale.post_order("ann").expect(200)["id"] == order["id"]
    sale.post_order("bob").expect(202)


def test_hold_expiry_keeps_an_order_unpaid_until_resume(env):
    sale, control = (env.create_sale(pay_within="2500ms", grace="0") for _ in range(2))
    order = sale.buy_item("ann")
    assert run_json(env, "sale", "pause", sale.name, "--hold-expiry")["expiry_held"]
    control.buy_item("ann")
    control.wait_for_order("ann", state="expired")
    assert sale.poll_order("ann").expect(200)["state"] == "unpaid"
    env.run_cli("sale", "resume", sale.name)
    expired = sale.wait_for_order("ann", state="expired")
    assert parse_time(expired["pay_by"]) > parse_time(order["pay_by"])


def test_watch_streams_updates_and_exits_when_stdout_closes(env):
    sale = env.create_sale(stock=20)
    with start_command(env, "sale", "show", sale.name, "--watch", "--json") as watch:
        assert json.loads(watch.stdout.readline())["left"] == 20
        sale.post_orders(make_buyers(10))
        report = wait_until(lambda: (line := json.loads(watch.stdout.readline()))["unpaid"] == 10
                            and line)
        assert report["left"] == 10 and report["orders_per_second"] > 0 and report["workers"] > 0
        watch.stdout.close()
        assert watch.wait(10) == ExitCode.SYSTEM
