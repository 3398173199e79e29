"""The HTTP side of queues and draws: entering, gate slots, positions and withdrawing."""
import select

import pytest

from harness import count_outcomes, format_time_from_now, make_buyers, signing, wait_until
from harness.ranked import close_draw, create_draw


def enter_in_order(sale, buyers, **body):
    """Returns the orders, once the last is stored."""
    orders = [sale.post_order(buyer, **body).expect(201) for buyer in buyers]
    wait_until(lambda: sale.poll_order(buyers[-1]).expect(200)["state"] != "pending")
    return orders


def get_positions(sale, buyers):
    return [response.expect(200)["position"] for response in sale.poll_orders(buyers)]


def withdraw_order(sale, buyer, order):
    sale.cancel_order(buyer, order["id"]).expect(202)
    return sale.wait_for_order(buyer, id=order["id"], state="cancelled")


@pytest.mark.quick
def test_a_queue_needs_no_token_and_a_repeat_shows_the_position(env):
    sale = env.create_sale(stock=1, allocation="queue", gate=None)
    sale.wait_for_status(allocation="queue", gated=False, draw=None, left=1)
    first, _, third = enter_in_order(sale, ["ann", "bob", "cat"])
    assert (first["state"], first["position"], first["pay_by"]) == ("pending", None, None)
    sale.wait_for_order("ann", state="unpaid", position=None, attempts_used=1)

    expected = {"id": third["id"], "state": "waiting", "position": 2, "pay_by": None,
                "attempts_used": 0}
    shop_key = signing.make_bearer_header(env.variables["SECKILL_SHOP_KEY"])
    for response in (sale.post_order("cat"), sale.poll_order("cat"),
                     sale.poll_order("cat", "?while=waiting&wait=0"),
                     env.http.get(f"/seckill/orders/{third['id']}", shop_key)):
        assert response.expect(200).items() >= expected.items()
    sale.wait_for_status(state="all_held", left=0, items=[
        {"item": "default", "price": 9900, "stock": 1, "left": 0, "unpaid": 1, "waiting": 2,
         "limit": None, "group": None}])
    sale.request_token("dan").expect(200)
    assert not env.redis.exists(sale.format_key("gate"))


def test_an_entry_is_acknowledged_only_after_the_brokers_confirm(env):
    sale = env.create_sale(allocation="queue")
    with sale.http.connect() as connection:
        with env.freeze_temporarily("rabbitmq"):
            connection.send(sale.make_order_request("ann"))
            wait_until(lambda: env.redis.hexists(sale.format_key("holds"), "ann"))
            assert not select.select([connection.socket], [], [], 0.3)[0]
        connection.receive().expect(201)


def test_each_item_has_its_own_gate_slots_and_positions(env):
    sale = env.create_sale(items=["S=2", "M=1"], allocation="queue", gate=3)
    buyers = make_buyers(40)
    responses = sale.post_orders(buyers, item="S")
    assert count_outcomes(responses) == {"201": 6, "409 gate_full": 34}
    enter_in_order(sale, ["ann", "bob"], item="M")
    assert get_positions(sale, ["ann", "bob"]) == [None, 1]

    admitted = [buyer for buyer, response in zip(buyers, responses) if response.status == 201]
    positions = get_positions(sale, admitted)
    assert sorted(position or 0 for position in positions) == [0, 0, 1, 2, 3, 4]
    front = admitted[positions.index(1)]
    withdraw_order(sale, front, sale.post_order(front, item="S").expect(200))
    enter_in_order(sale, ["cat"], item="S")
    assert get_positions(sale, ["cat", admitted[positions.index(4)]]) == [4, 3]
    sale.post_order("dan", item="S").expect("409 gate_full")


def test_a_buyer_can_withdraw_ten_times_without_using_an_attempt(env):
    sale = env.create_sale(stock=1, allocation="queue", max_attempts=1)
    winner, = enter_in_order(sale, ["winner"])
    for _ in range(10):
        assert withdraw_order(sale, "ann", *enter_in_order(sale, ["ann"]))["attempts_used"] == 0
    order, = enter_in_order(sale, ["ann"])
    problem = sale.cancel_order("ann", order["id"]).expect("409 not_cancellable")
    assert "10 times" in problem["detail"]

    withdraw_order(sale, "winner", winner)
    sale.wait_for_order("ann", state="unpaid", attempts_used=1)
    withdraw_order(sale, "ann", order)
    sale.post_order("ann").expect("409 attempts_exhausted")


def test_an_order_that_could_only_lose_is_refused(env):
    sale = env.create_sale(items=["S=1", "M=1"], allocation="queue", max_quantity=2, max_attempts=1)
    sale.post_order("ann", item="S", quantity=2).expect("409 not_enough_stock")
    small, _ = enter_in_order(sale, ["ann", "bob"], item="S")
    env.pay_order(small).expect(202)
    sale.wait_for_order("bob", state="lost", position=None, attempts_used=0)
    sale.post_order("cat", item="S").expect("409 not_enough_stock")
    env.pay_order(*enter_in_order(sale, ["bob"], item="M")).expect(202)
    sale.wait_for_status(state="sold_out")
    sale.post_order("cat", item="S").expect("409 sold_out")


def test_a_long_poll_returns_for_a_unit_but_not_for_a_new_position(env):
    sale = env.create_sale(stock=1, allocation="queue")
    winner, ahead, _ = enter_in_order(sale, ["winner", "ahead", "ann"])
    with sale.http.connect() as poll:
        poll.send(sale.make_request("GET", "order?while=waiting", "ann"))
        withdraw_order(sale, "ahead", ahead)
        assert not select.select([poll.socket], [], [], 0.4)[0]
        withdraw_order(sale, "winner", winner)
        assert poll.receive().expect(200)["state"] == "unpaid"


def test_a_draw_shows_positions_only_after_it_has_run(env):
    sale = create_draw(env, stock=3, draw_randomness="external")
    buyers = make_buyers(30)
    assert count_outcomes(sale.post_orders(buyers)) == {"201": 30}
    close_draw(sale)
    stage = f'seckill_draw_stage{{sale="{sale.name}"}}'
    wait_until(lambda: env.http.get_metrics()[stage] == 1)
    enter_in_order(sale, ["late"])
    assert set(get_positions(sale, [*buyers, "late"])) == {None}
    assert sale.get_status()["draw"]["seed"] is None

    env.run_cli("sale", "draw", sale.name, "--randomness", "ab" * 32)
    sale.run_audit()
    sale.wait_for_order("late", position=28)
    assert sorted(position or 0 for position in get_positions(sale, buyers)) == [0, 0, *range(28)]
    assert all(sale.get_status()["draw"].values())

    labels = f'{{sale="{sale.name}",item="default"}}'
    expected = {stage: 2, f"seckill_left_units{labels}": 0, f"seckill_waiting_orders{labels}": 28,
                f"seckill_lost_orders{labels}": 0}
    wait_until(lambda: env.http.get_metrics().items() >= expected.items())
    env.run_cli("sale", "end", sale.name)
    wait_until(lambda: env.http.get_metrics()[f"seckill_lost_orders{labels}"] == 28)


def test_a_repeat_shows_the_entry_after_the_start_was_postponed(env):
    sale = create_draw(env, draw_at="+2h")
    order, = enter_in_order(sale, ["ann"])
    env.run_cli("sale", "set", sale.name, "--starts", format_time_from_now(3600))
    sale.wait_for_status(state="upcoming")
    assert sale.post_order("ann").expect(200)["id"] == order["id"]
    sale.post_order("bob").expect("409 not_started")
