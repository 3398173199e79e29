"""A payment for an expired order takes free units, and is otherwise due a refund."""
import pytest

from harness import make_buyers, make_unique_name, wait_until
from harness.epochs import wait_until_reopened
from harness.queue import (drain_queue, encode_message, list_event_types, list_payments,
                           open_queue)

PAID_LATE = ("accepted", "paid_late")
REFUND_DUE = ("refund_due", "late")
ALLOCATIONS = {"instant": {}, "queue": {"allocation": "queue", "gate": "2"},
               "draw": {"allocation": "draw", "gate": None, "draw_at": "+1s"}}


def get_unpaid_order(sale, buyer, **body):
    sale.post_order(buyer, **body).expect(201, 202)
    return sale.wait_for_order(buyer, state="unpaid")


def expire_orders(sale, *orders):
    with open_queue(sale) as queue:
        queue.publish(encode_message(*(queue.encode_expire_part(order["id"]) for order in orders)))
    drain_queue(sale)


def get_expired_order(sale, buyer, **body):
    order = get_unpaid_order(sale, buyer, **body)
    expire_orders(sale, order)
    return order


def pay_order(env, order):
    payment = make_unique_name("pay")
    env.pay_order(order, payment=payment).expect(202)
    return payment


@pytest.mark.parametrize("allocation", ALLOCATIONS)
def test_a_late_payment_takes_free_units(env, allocation):
    sale = env.create_sale(stock=50, max_quantity=2, **ALLOCATIONS[allocation])
    order = get_expired_order(sale, "buyer", quantity=2)
    payment = pay_order(env, order)

    sale.wait_for_order("buyer", id=order["id"], state="paid", refund_due=False)
    sale.wait_for_status(left=48)
    assert list_payments(sale) == {payment: PAID_LATE}
    assert [row["id"] for row in sale.export_orders()] == [order["id"]]
    assert list_event_types(sale)[-3:] == ["order.created", "order.expired", "order.paid"]


@pytest.mark.parametrize("allocation", ALLOCATIONS)
def test_a_late_payment_never_takes_another_buyers_unit_or_a_second_order(env, allocation):
    sale = env.create_sale(items=["S=1", "M=5"], **ALLOCATIONS[allocation])
    taken, replaced = get_expired_order(sale, "a", item="S"), get_expired_order(sale, "b", item="M")
    get_unpaid_order(sale, "c", item="S")
    newer = get_unpaid_order(sale, "b", item="M")
    payments = [pay_order(env, order) for order in (taken, replaced)]

    assert list_payments(sale) == dict.fromkeys(payments, REFUND_DUE)
    sale.wait_for_order("a", id=taken["id"], state="expired", refund_due=True)
    sale.wait_for_order("b", id=newer["id"], state="unpaid", refund_due=False)
    assert list_event_types(sale).count("payment.refund_due") == 2


def test_a_late_payment_does_not_overtake_a_waiting_order(env):
    sale = env.create_sale(stock=2, max_quantity=2, allocation="queue")
    late = get_unpaid_order(sale, "late")
    get_unpaid_order(sale, "holder")
    sale.post_order("waiter", quantity=2).expect(201)
    sale.wait_for_order("waiter", state="waiting")
    expire_orders(sale, late)
    sale.wait_for_status(left=1)

    payment = pay_order(env, late)
    assert list_payments(sale) == {payment: REFUND_DUE}
    sale.wait_for_order("waiter", state="waiting")


@pytest.mark.parametrize("command", ["pause", "end"])
def test_a_sale_that_is_not_selling_gives_no_unit(env, command):
    sale = env.create_sale()
    order = get_expired_order(sale, "buyer")
    env.run_cli("sale", command, sale.name)
    payment = pay_order(env, order)
    assert list_payments(sale) == {payment: REFUND_DUE}


def test_late_payments_compete_for_the_last_units(env):
    sale, buyers = env.create_sale(stock=6), make_buyers(6)
    orders = [sale.buy_item(buyer) for buyer in buyers]
    expire_orders(sale, *orders)
    sale.buy_item("newcomer", quantity=1)

    with env.freeze_temporarily("worker"):
        payments = [pay_order(env, order) for order in orders]
    results = [*map(list_payments(sale).get, payments)]
    assert results.count(REFUND_DUE) == 1
    assert results.count(PAID_LATE) == 5 and sale.get_units_left() == [0]


def test_only_one_of_two_late_payments_pays_an_order(env):
    sale = env.create_sale()
    order = get_expired_order(sale, "buyer")
    with env.freeze_temporarily("worker"):
        for _ in range(2):
            pay_order(env, order)
    assert sorted(list_payments(sale).values()) == [PAID_LATE, ("refund_due", "second")]


def test_a_reservation_that_a_crash_left_in_the_journal_still_pays(env):
    sale = env.create_sale(stock=1)
    order = get_expired_order(sale, "buyer")
    with env.kill_temporarily("worker"):
        payment = pay_order(env, order)
        # The alarm lets the worker consume and reserve, but not publish the result.
        with env.raise_broker_alarm():
            worker = env.start_worker()
            wait_until(lambda: env.redis.hlen(sale.format_key("journal")) == 1)
            worker.kill()
            assert sale.get_units_left() == [0]
            assert env.run_sql("SELECT status FROM payments WHERE id = %s",
                               payment) == [("pending",)]
    env.stack.wait_until_selling()

    assert list_payments(sale) == {payment: PAID_LATE}
    assert list_event_types(sale) == ["order.created", "order.expired", "order.paid"]


def test_a_pending_payment_is_retried_after_redis_loses_the_sale(env):
    sale = env.create_sale(stock=1)
    order, epoch = get_expired_order(sale, "buyer"), sale.epoch
    with env.freeze_temporarily("worker"):
        env.redis.delete(sale.format_key("counters"))
        payment = pay_order(env, order)
    wait_until_reopened(sale, epoch)

    assert list_payments(sale) == {payment: PAID_LATE}
    sale.wait_for_order("buyer", id=order["id"], state="paid")


def test_reopening_an_older_order_does_not_restore_attempts(env):
    sale = env.create_sale(max_attempts=2)
    first, _ = (get_expired_order(sale, "buyer") for _ in range(2))
    pay_order(env, first)
    sale.wait_for_order("buyer", id=first["id"], state="paid")
    env.run_cli("orders", "cancel", first["id"])
    drain_queue(sale)
    sale.post_order("buyer").expect("409 attempts_exhausted")
