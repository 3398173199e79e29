"""An order that nobody pays goes back on sale."""
import time

import pytest

from harness import count_outcomes, make_buyers, parse_time, wait_until
from harness.queue import drain_queue, encode_message, list_event_types, list_payments, open_queue
from harness.timing import assert_within_three_attempts


def get_closed_time(env, order):
    [(timestamp,)] = env.run_sql("SELECT closed_at FROM orders WHERE id = %s", order["id"])
    return timestamp.timestamp()


def sleep_until(timestamp):
    time.sleep(max(0, timestamp - time.time()))


def test_the_unit_is_on_sale_on_every_node_within_a_second_of_the_end_of_grace(env):
    node = env.start_nginx()

    def is_released_in_time():
        sale = env.create_sale(stock=1, pay_within="1500ms", grace="500ms")
        order = sale.buy_item("slow")
        grace_ends = parse_time(order["pay_by"]) + 0.5
        for sale_on_node in (sale, sale.route_via(node)):
            sale_on_node.wait_for_status(state="all_held")
        for sale_on_node in (sale, sale.route_via(node)):
            sale_on_node.wait_for_status(state="open", left=1)
        late_s = time.time() - grace_ends
        assert grace_ends <= get_closed_time(env, order)

        assert sale.poll_order("slow").expect(200)["state"] == "expired"
        sale.route_via(node).post_order("next").expect(202)
        assert [row["state"]
                for row in sale.export_orders() if row["buyer"] == "slow"] == ["expired"]
        return late_s < 1

    assert_within_three_attempts(is_released_in_time)


def test_the_delay_queue_alone_expires_a_short_timeout_queued_after_a_long_one(env):
    long_sale = env.create_sale(pay_within="1h")
    short_sale = env.create_sale(pay_within="2100ms", grace="0s")
    long_sale.buy_item("long")
    wait_until(lambda: env.run_sql("SELECT 1 FROM expiries WHERE sale = %s", long_sale.number))
    short_sale.buy_item("short")
    assert env.run_sql("UPDATE expiries SET sweep_at = now() + interval '1 day' WHERE sale = %s "
                       "RETURNING id", short_sale.number)
    short_sale.wait_for_order("short", state="expired", timeout_s=10)
    assert long_sale.poll_order("long").expect(200)["state"] == "unpaid"


def test_the_sweep_alone_expires_an_order_whose_delay_message_is_lost(env):
    def expires_in_time():
        sale = env.create_sale(pay_within="1300ms", grace="0s")
        sale.post_order("first").expect(202)
        sale.wait_for_order("first", state="expired")
        with env.open_channel() as channel:
            channel.queue_unbind("seckill.delay.1300", "seckill.delay.1300", "")
        sale.post_order("second").expect(202)
        order = sale.wait_for_order("second", state="expired")
        late_s = get_closed_time(env, order) - parse_time(order["pay_by"])
        assert late_s >= 0
        return late_s < 1

    assert_within_three_attempts(expires_in_time)


@pytest.mark.quick
def test_a_buyer_may_try_again_up_to_the_limit(env):
    sale = env.create_sale(pay_within="200ms", grace="0s", max_attempts=2)
    for _ in range(2):
        order = sale.post_order("retrying").expect(202)
        sale.wait_for_order("retrying", id=order["id"], state="expired")
    sale.post_order("retrying").expect("409 attempts_exhausted")
    assert list_event_types(sale) == ["order.created", "order.expired"] * 2


def test_a_payment_in_grace_counts_and_one_after_it_is_late(env):
    sale = env.create_sale(pay_within="100ms", grace="2500ms")
    in_grace, late = sale.buy_item("in-grace"), sale.buy_item("late")
    sleep_until(parse_time(in_grace["pay_by"]))
    env.pay_order(in_grace, payment=f"{sale.name}-a").expect(202)
    sale.wait_for_order("late", state="expired")
    env.pay_order(late, payment=f"{sale.name}-b").expect(202)

    assert list_payments(sale) == {f"{sale.name}-a": ("accepted", "in_time"),
                                   f"{sale.name}-b": ("accepted", "paid_late")}
    assert list_event_types(sale).count("order.expired") == 1


def test_a_payment_acknowledged_in_time_precedes_expiry_despite_a_backlog(env):
    sale = env.create_sale(pay_within="2500ms", grace="0s")
    paid, unpaid = sale.buy_item("paid"), sale.buy_item("unpaid")
    with env.kill_temporarily("worker"):
        env.pay_order(paid).expect(202)
        assert time.time() < parse_time(paid["pay_by"])
        sleep_until(parse_time(unpaid["pay_by"]) + 0.5)
    sale.wait_for_order("unpaid", state="expired")
    assert sale.poll_order("paid").expect(200)["state"] == "paid"


def test_pay_within_starts_when_the_order_is_stored(env):
    sale = env.create_sale(pay_within="1m")
    with env.freeze_temporarily("worker"):
        sale.post_order("early").expect(202)
        time.sleep(0.5)
        thawed = time.time()
    assert parse_time(sale.wait_for_order("early", state="unpaid")["pay_by"]) >= thawed + 59.99


def test_orders_expire_while_the_sale_is_paused_or_ended(env):
    sales = {command: env.create_sale(pay_within="1s", grace="0s") for command in ("pause", "end")}
    for command, sale in sales.items():
        sale.post_order("buyer").expect(202)
        env.run_cli("sale", command, sale.name)
    for sale in sales.values():
        sale.wait_for_order("buyer", state="expired")
        sale.wait_for_status(left=10)


def test_an_expire_message_from_before_hold_expiry_is_ignored(env):
    sale = env.create_sale(pay_within="1h")
    order = sale.buy_item("waiting")
    with open_queue(sale) as queue:
        expire = encode_message(queue.encode_expire_part(order["id"]))
        env.run_cli("sale", "pause", sale.name, "--hold-expiry")
        queue.publish(expire)
        drain_queue(sale)
        env.run_cli("sale", "resume", sale.name)
        queue.publish(expire)
        drain_queue(sale)
        extended = sale.poll_order("waiting").expect(200)
        assert extended["state"] == "unpaid" and extended["pay_by"] > order["pay_by"]

        queue.publish(encode_message(queue.encode_expire_part(order["id"])))
        sale.wait_for_order("waiting", state="expired")


def test_thousands_of_orders_that_expire_together_all_release_their_units(env):
    count = 6000
    sale = env.create_sale(stock=count, pay_within="1h")
    assert count_outcomes(sale.post_orders(make_buyers(count))) == {"202": count}
    drain_queue(sale)
    env.run_sql("UPDATE expiries SET due_at = now(), sweep_at = now() WHERE sale = %s", sale.number)
    sale.wait_for_status(left=count)
    assert env.redis.hlen(sale.format_key("holds")) == 0
    assert not env.run_sql("SELECT 1 FROM expiries WHERE sale = %s", sale.number)
