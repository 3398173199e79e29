"""The worker's part of a queue: who gets a unit, and when an order is lost."""
import json
import time

import psycopg2
import pytest

from harness import count_outcomes, make_buyers, wait_until
from harness.queue import (drain_queue, encode_cancel_part, encode_message, list_event_types,
                           list_payments, open_queue)
from harness.ranked import get_states, place_order


def create_queue(env, buyers, **flags):
    """Returns a queue and the orders of `buyers`, which is {buyer: quantity} in rank order."""
    sale = env.create_sale(**{"allocation": "queue", "max_quantity": 3, **flags})
    return sale, {buyer: place_order(sale, buyer, quantity=quantity)
                  for buyer, quantity in buyers.items()}


def cancel_order(sale, orders, buyer):
    sale.cancel_order(buyer, orders[buyer]["id"]).expect(202)


@pytest.mark.quick
def test_a_returned_unit_goes_to_the_first_order_that_fits(env):
    sale, orders = create_queue(env, dict(a=1, b=1, large=2, c=1, d=1), stock=2)
    assert [order["state"] for order in orders.values()] == ["unpaid"] * 2 + ["waiting"] * 3
    assert orders["c"]["pay_by"] is None

    cancel_order(sale, orders, "a")
    assert sale.wait_for_order("c", state="unpaid")["pay_by"] > orders["b"]["pay_by"]
    with env.freeze_temporarily("worker"):
        cancel_order(sale, orders, "b")
        cancel_order(sale, orders, "c")
        cancel_order(sale, orders, "d")
    assert get_states(sale)["large"] == "unpaid"
    created = [event["data"]["buyer"] for event in sale.list_events()
               if event["type"] == "order.created"]
    assert created == ["a", "b", "c", "large"]


def test_expiry_serves_the_next_order_with_a_window_of_its_own(env):
    sale, _ = create_queue(env, dict(a=1, b=1, c=1), stock=1, pay_within="400ms", grace="0s")
    sale.wait_for_order("c", state="expired")
    assert list_event_types(sale) == ["order.created", "order.expired"] * 3


def test_nothing_is_allocated_while_paused_and_commands_allocate_without_a_worker(env):
    sale, orders = create_queue(env, dict(a=1, b=1, c=1, d=1), stock=1)
    env.run_cli("sale", "pause", sale.name)
    cancel_order(sale, orders, "a")
    assert get_states(sale)["b"] == "waiting"
    with env.freeze_temporarily("worker"):
        env.run_cli("sale", "resume", sale.name)
        assert sale.poll_order("b").expect(200)["state"] == "unpaid"
        env.run_cli("sale", "set", sale.name, "--stock", 2)
        assert [response.json["state"] for response in sale.poll_orders("cd")] == [
            "unpaid", "waiting"]


def test_an_order_is_lost_once_too_few_units_can_return(env):
    sale, orders = create_queue(env, dict(a=1, b=1, large=2, small=1), stock=2)
    env.pay_order(orders["a"]).expect(202)
    assert get_states(sale) == dict(a="paid", b="unpaid", large="lost", small="waiting")
    env.pay_order(orders["small"]).expect(202)
    env.pay_order(orders["b"]).expect(202)
    sale.wait_for_order("small", state="lost", pay_by=None)
    assert sorted(list_payments(sale).values()) == [("accepted", "in_time")] * 2 + [
        ("refund_due", "early")]
    shown = json.loads(env.run_cli("sale", "show", sale.name, "--json").stdout)
    assert (shown["allocation"], shown["waiting"], shown["lost"]) == ("queue", 0, 2)
    assert len(sale.read_cli_rows("orders", "export", sale.name, "--state", "lost", "--json")) == 2


@pytest.mark.parametrize("by_operator", [True, False])
def test_the_end_loses_every_waiting_order(env, by_operator):
    sale, orders = create_queue(env, dict(a=1, b=1), stock=1)
    if by_operator:
        env.run_cli("sale", "end", sale.name)
    else:
        env.run_cli("sale", "set", sale.name, "--ends",
                    time.strftime("%FT%TZ", time.gmtime(time.time() + 1)))
    sale.wait_for_order("b", state="lost")
    cancel_order(sale, orders, "a")
    assert get_states(sale) == dict(a="cancelled", b="lost")


def test_closed_orders_and_settings_change_the_gate_slots(env):
    sale, orders = create_queue(env, dict(a=1, b=1), stock=1, gate=2)
    sale.post_order("c").expect("409 gate_full")
    cancel_order(sale, orders, "b")
    wait_until(lambda: sale.get_units_left() == [1])
    env.run_cli("sale", "set", sale.name, "--gate", 4, "--stock", 2)
    assert count_outcomes(sale.post_orders(make_buyers(10))) == {"201": 7, "409 gate_full": 3}
    env.run_cli("sale", "set", sale.name, "--gate", 1)
    cancel_order(sale, orders, "a")
    drain_queue(sale)
    assert sale.get_units_left() == [0]


def test_the_worker_ignores_an_eleventh_withdrawal(env):
    sale, _ = create_queue(env, dict(holder=1), stock=1, max_attempts=1)
    with open_queue(sale) as queue:
        for _ in range(11):
            order = place_order(sale, "buyer")
            queue.publish(encode_message(encode_cancel_part(order["id"])))
            drain_queue(sale)
    assert get_states(sale)["buyer"] == "waiting"
    assert list_event_types(sale).count("order.cancelled") == 0


def test_a_rebuild_keeps_ranks_positions_and_withdrawal_counts(env):
    sale, orders = create_queue(env, dict(a=1, b=1, c=1, d=1), stock=1, gate=5)
    cancel_order(sale, orders, "b")
    sale.wait_for_order("b", state="cancelled")
    place_order(sale, "b")
    env.run_cli("sale", "rebuild", sale.name)
    assert [response.json["position"] for response in sale.poll_orders("cdb")] == [1, 2, 3]
    assert sale.get_units_left() == [1]
    cancel_order(sale, orders, "a")
    sale.wait_for_order("c", state="unpaid")


@pytest.mark.parametrize("statement, constraint", [
    ("UPDATE orders SET state = 'unpaid', pay_by = now() WHERE sale = %s", "items_never_oversold"),
    ("UPDATE orders SET buyer = 'a' WHERE sale = %s", "orders_one_live_per_buyer"),
    ("UPDATE orders SET rank = 1 WHERE sale = %s", "waiting_lines_pkey"),
    ("UPDATE orders SET rank = NULL WHERE sale = %s", "orders_have_pay_by_once_served"),
    ("DELETE FROM waiting_lines WHERE sale = %s", "waiting_lines_follow_orders"),
    ("UPDATE items SET waiting = 0 WHERE sale = %s", "items_waiting_counts_follow_orders"),
    ("UPDATE sales SET allocation = 'instant' WHERE number = %s", "sales_allocation_is_fixed"),
])
def test_constraints_refuse_manual_changes(env, statement, constraint):
    sale, _ = create_queue(env, dict(a=1, b=1, c=1), stock=1)
    with pytest.raises(psycopg2.IntegrityError) as error:
        env.run_sql(statement, sale.number)
    assert error.value.diag.constraint_name == constraint


@pytest.mark.parametrize("damage, repair, member", [
    ("UPDATE orders SET rank = rank + 9 WHERE buyer = 'a' AND sale = %s",
     "UPDATE orders SET rank = rank - 9 WHERE buyer = 'a' AND sale = %s", "overtaken_orders"),
    ("UPDATE allocations SET last_rank = last_rank + 2 WHERE sale = %s",
     "UPDATE allocations SET last_rank = last_rank - 2 WHERE sale = %s", "lost_entries"),
], ids=["overtaken_orders", "lost_entries"])
def test_the_audit_counts_lost_entries_and_overtaken_orders(env, damage, repair, member):
    sale, _ = create_queue(env, dict(a=1, b=1, c=1), stock=1)
    env.run_sql(damage, sale.number)
    result = env.run_cli("audit", sale.name, "--json", check=False)
    env.run_sql(repair, sale.number)
    report = json.loads(result.stdout)
    assert result.returncode == 1
    assert {name: report[name] for name in ("overtaken_orders", "lost_entries")} == {
        "overtaken_orders": 0, "lost_entries": 0, member: 2}
