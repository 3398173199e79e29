"""A change wakes the long polls of its own order, and only those."""
import contextlib

import pytest

from harness import count_outcomes, make_buyers, wait_until
from harness.epochs import start_rebuild, wait_until_reopened
from harness.redis_monitor import record_redis_commands

RETAINED_MEMBERS = 1024


def open_long_polls(opened, sale, buyers):
    """Returns the connections, once nginx has looked up their orders."""
    polls = [opened.enter_context(sale.http.connect()).send(
        sale.make_request("GET", "order?while=unpaid&wait=60", buyer)) for buyer in buyers]
    # These queue behind the long polls in every nginx worker's accept and Redis job queues.
    assert count_outcomes(sale.poll_orders([buyers[-1]] * 32)) == {"200": 32}
    return polls


def pay_and_wait_for_relay(sale, order):
    sale.env.pay_order(order).expect(202)
    sale.wait_for_order(order["buyer"], state="paid")


def buy_items(sale, buyers):
    orders = [response.expect(202) for response in sale.post_orders(buyers)]
    sale.run_audit()
    return [{**order, "buyer": buyer} for order, buyer in zip(orders, buyers)]


@pytest.mark.quick
def test_a_payment_causes_no_lookup_for_other_buyers(env):
    sale = env.create_sale(stock=50)
    buyers = make_buyers(50, "watched")
    orders = buy_items(sale, buyers)
    with contextlib.ExitStack() as opened:
        polls = open_long_polls(opened, sale, buyers)
        with record_redis_commands(env) as commands:
            for order, poll in zip(orders[:5], polls):
                env.pay_order(order).expect(202)
                assert poll.receive().expect(200)["state"] == "paid"
    lookups = "".join(command for command in commands if '"HMGET"' in command)
    assert [buyer for buyer in buyers if f'"{buyer}"' in lookups] == buyers[:5]


def test_a_poll_returns_when_its_order_changes_within_one_state(env):
    sale = env.create_sale()
    order = sale.buy_item("watched")
    with contextlib.ExitStack() as opened:
        poll, = open_long_polls(opened, sale, ["watched"])
        env.run_cli("sale", "pause", sale.name, "--hold-expiry")
        env.run_cli("sale", "resume", sale.name)
        changed = poll.receive().expect(200)
    assert changed["state"] == "unpaid" and changed["pay_by"] > order["pay_by"]


def test_every_poll_wakes_on_every_node_and_worker(env):
    sale = env.create_sale(stock=200)
    buyers = make_buyers(200)
    orders = buy_items(sale, buyers)
    with contextlib.ExitStack() as opened:
        polls = open_long_polls(opened, sale, buyers)
        polls += open_long_polls(opened, sale.route_via(env.start_nginx(workers=3)), buyers)
        for order in orders:
            env.pay_order(order).expect(202)
        assert {poll.receive().expect(200)["state"] for poll in polls} == {"paid"}


@pytest.mark.parametrize("has_later_change", [False, True])
def test_a_poll_wakes_although_redis_has_discarded_its_change(env, has_later_change):
    sale = env.create_sale()
    own_order, other_order = buy_items(sale, ["watched", "other"])
    node = env.start_nginx()
    with contextlib.ExitStack() as opened:
        poll, = open_long_polls(opened, sale.route_via(node), ["watched"])
        node.freeze()
        opened.callback(node.thaw)
        pay_and_wait_for_relay(sale, own_order)
        assert env.redis.delete(sale.format_key("changed")) == 1
        if has_later_change:
            pay_and_wait_for_relay(sale, other_order)
        node.thaw()
        assert poll.receive().expect(200)["state"] == "paid"


def test_the_list_of_changes_is_bounded(env):
    sale = env.create_sale()
    key = sale.format_key("changed")
    env.redis.zadd(key, {f"old-{index}": -index for index in range(1, 2 * RETAINED_MEMBERS)})
    sale.buy_item("buyer")
    assert env.redis.zcard(key) == RETAINED_MEMBERS
    assert env.redis.zcount(key, 1, "+inf") > 0


def test_a_poll_wakes_for_a_change_that_a_rebuild_loads(env):
    sale = env.create_sale()
    order, = buy_items(sale, ["watched"])
    node = env.start_nginx()
    with contextlib.ExitStack() as opened:
        poll, = open_long_polls(opened, sale.route_via(node), ["watched"])
        node.freeze()
        opened.callback(node.thaw)
        epoch = start_rebuild(sale)
        env.pay_order(order).expect(202)
        wait_until_reopened(sale, epoch)
        sale.wait_for_order("watched", state="paid")
        node.thaw()
        # The frozen node's cache is too old to use until its first refresh ends.
        response = poll.receive()
        assert response.outcome == "503 unavailable" or response.json["state"] == "paid"
    wait_until(lambda: not env.redis.exists(f"seckill:{{{sale.number}}}:{epoch}:changed"))
