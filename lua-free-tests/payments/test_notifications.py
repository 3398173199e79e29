"""Every payment is a row with a status and a reason, whatever order its notifications arrive in."""
import itertools
import json

import pytest

from harness import count_outcomes, make_buyers, make_unique_name, signing, wait_until
from harness.queue import (drain_queue, encode_message, encode_reservation_part, generate_order_id,
                           list_event_types, list_payments, open_queue)

PAID = ("accepted", "in_time")
PAID_LATE = ("accepted", "paid_late")


def get_order_state(sale, buyer):
    drain_queue(sale)
    return sale.poll_order(buyer).expect(200)["state"]


@pytest.mark.quick
def test_a_payment_pays_its_order_and_the_last_one_sells_the_sale_out(env):
    sale, payment = env.create_sale(stock=2, max_quantity=2), make_unique_name("pay")
    order = sale.buy_item("buyer", quantity=2)
    env.pay_order(order, payment=payment, currency="usd").expect(202)
    sale.wait_for_order("buyer", state="paid")
    sale.wait_for_status(state="sold_out")
    assert list_payments(sale) == {payment: PAID}
    assert sale.post_order("buyer").expect(200)["state"] == "paid"


@pytest.mark.parametrize("one_transaction", [False, True])
@pytest.mark.parametrize("payment_first", [True, False])
def test_a_payment_and_the_expiry_of_its_order_arrive_together(env, payment_first, one_transaction):
    sale, payment = env.create_sale(stock=1), make_unique_name("pay")
    order = sale.buy_item("buyer")
    with open_queue(sale) as queue:
        expire = encode_message(queue.encode_expire_part(order["id"]))
        steps = [lambda: env.pay_order(order, payment=payment).expect(202),
                 lambda: queue.publish(expire)]
        with env.freeze_temporarily(*["worker"] * one_transaction):
            for step in steps if payment_first else steps[::-1]:
                step()

    assert list_payments(sale) == {payment: PAID if payment_first else PAID_LATE}
    assert sale.get_units_left() == [0]
    assert list_event_types(sale)[1:] == (["order.paid"] if payment_first
                                          else ["order.expired", "order.paid"])


def test_one_payment_ten_times_at_once_and_then_another_for_the_same_order(env):
    sale, first, second = env.create_sale(), make_unique_name("pay"), make_unique_name("pay")
    order = sale.buy_item("buyer")
    assert count_outcomes(env.http.send_concurrently(env.make_notification(order, payment=first)
                                                     for _ in range(10))) == {"202": 10}
    for payment in (second, second, first):
        env.pay_order(order, payment=payment).expect(202)

    assert list_payments(sale) == {first: PAID, second: ("refund_due", "second")}
    assert list_event_types(sale) == ["order.created", "order.paid", "payment.refund_due"]


@pytest.mark.quick
def test_failed_and_wrong_payments_leave_the_order_payable(env):
    sale = env.create_sale()
    order = sale.buy_item("buyer")
    attempts = {
        make_unique_name("pay"): (data, outcome) for data, outcome in [
            ({"type": "payment.failed"}, ("failed", "declined")),
            ({"amount": order["amount"] - 1}, ("refund_due", "wrong_amount")),
            ({"amount": order["amount"] + 1}, ("refund_due", "wrong_amount")),
            ({"amount": order["amount"] + 0.5}, ("refund_due", "wrong_amount")),
            ({"amount": 10 ** 40}, ("refund_due", "wrong_amount")),
            ({"amount": "9900"}, ("refund_due", "wrong_amount")),
            ({"currency": "EUR"}, ("refund_due", "wrong_currency")),
            ({"currency": None}, ("refund_due", "wrong_currency")),
        ]}
    for payment, (data, _) in attempts.items():
        env.pay_order(order, payment=payment, **data).expect(202)
    assert list_payments(sale) == {payment: outcome for payment, (_, outcome) in attempts.items()}
    assert get_order_state(sale, "buyer") == "unpaid"

    env.pay_order(order, amount=float(order["amount"])).expect(202)
    assert get_order_state(sale, "buyer") == "paid"


def test_a_notification_that_contradicts_its_payment_leaves_the_orders_as_they_are(env):
    sale, payment = env.create_sale(), make_unique_name("pay")
    paid, other = sale.buy_item("one"), sale.buy_item("two")
    env.pay_order(paid, payment=payment).expect(202)
    for _ in range(2):
        env.pay_order(other, payment=payment).expect(202)
        drain_queue(sale)
    env.pay_order(paid, payment=payment, type="payment.refunded", currency="JPY").expect(202)
    env.pay_order(paid, payment="x" * 256, type="payment.refunded").expect("400 bad_request")

    assert (get_order_state(sale, "one"), get_order_state(sale, "two")) == ("paid", "unpaid")
    assert list_payments(sale) == {payment: PAID,
                                   f"{payment}#{other['id']}": ("unmatched", "duplicate_id")}
    assert list_event_types(sale).count("payment.unmatched") == 1
    assert f"{payment}: its currency is JPY" in env.read_log("worker")


def test_failure_success_and_refund_of_one_payment_in_every_order(env):
    sale = env.create_sale()
    expected = {}
    for number, types in enumerate(itertools.permutations(["failed", "succeeded", "refunded"])):
        order, payment = sale.buy_item(f"buyer-{number}"), make_unique_name("pay")
        for type in types * 2:
            env.pay_order(order, payment=payment, type=f"payment.{type}").expect(202)
            if number % 2:
                drain_queue(sale)
        was_paid = types.index("succeeded") < types.index("refunded")
        assert get_order_state(sale,
                               f"buyer-{number}") == ("refunded" if was_paid else "unpaid"), types
        expected[payment] = ("refunded", "in_time" if was_paid else "refunded_first")
    assert list_payments(sale) == expected


@pytest.mark.quick
def test_only_a_full_refund_closes_the_order_and_its_unit_is_written_off(env):
    sale, payment = env.create_sale(stock=3), make_unique_name("pay")
    order = sale.buy_item("buyer")
    refund = {"payment": payment, "type": "payment.refunded"}
    env.pay_order(order, amount=100, **refund).expect(202)
    env.pay_order(order, payment=payment).expect(202)
    for total in (9899, 5000):
        env.pay_order(order, amount=total, **refund).expect(202)
    assert get_order_state(sale, "buyer") == "paid"
    assert env.run_sql("SELECT refunded FROM payments WHERE id = %s", payment) == [(9899,)]

    env.pay_order(order, **refund).expect(202)
    assert get_order_state(sale, "buyer") == "refunded"
    sale.wait_for_status(stock=2, left=2)
    assert list_event_types(sale) == ["order.created", "order.paid",
                                      *["payment.partially_refunded"] * 2, "order.refunded"]


def test_a_refund_clears_what_was_due_and_leaves_the_order_paid(env):
    sale, first, second = env.create_sale(), make_unique_name("pay"), make_unique_name("pay")
    order = sale.buy_item("buyer")
    for payment in (first, second):
        env.pay_order(order, payment=payment).expect(202)
    drain_queue(sale)
    assert second in env.run_cli("payments", "list", "--refund-due").stdout

    env.pay_order(order, payment=second, type="payment.refunded").expect(202)
    assert list_payments(sale) == {first: PAID, second: ("refunded", "second")}
    assert second not in env.run_cli("payments", "list", "--refund-due").stdout
    assert get_order_state(sale, "buyer") == "paid"


def test_refunds_without_an_order_race_their_payments_on_another_queue(env):
    sale = env.create_sale(stock=100)
    if sale.number % 4 == 0:
        sale = env.create_sale(stock=100)
    orders = [response.expect(202) for response in sale.post_orders(make_buyers(100))]
    notifications = [notification for order in orders for notification in (
        env.make_notification(order, payment=order["id"]),
        env.make_notification(order | {"id": None}, "payment.refunded", payment=order["id"]))]
    assert count_outcomes(env.http.send_concurrently(notifications, connections=8)) == {"202": 200}

    wait_until(lambda: env.run_sql("SELECT count(*) FROM payments WHERE sale = %s "
                                   "AND status = 'refunded'", sale.number) == [(100,)])
    payments = list_payments(sale)
    for row in sale.export_orders():
        assert (row["state"], payments[row["id"]][1]) in [("refunded", "in_time"),
                                                          ("unpaid", "refunded_first")]


@pytest.mark.parametrize("one_transaction", [False, True])
def test_a_notification_that_precedes_its_order_is_matched_when_the_order_is_stored(
        env, one_transaction):
    sale, first, second = env.create_sale(), make_unique_name("pay"), make_unique_name("pay")
    with open_queue(sale) as queue, env.freeze_temporarily(*["worker"] * one_transaction):
        order = {"id": generate_order_id(queue.number), "amount": 9900, "currency": "USD"}
        for payment in (first, second):
            env.pay_order(order, payment=payment).expect(202)
        if not one_transaction:
            assert set(list_payments(sale).values()) == {("unmatched", "unmatched")}
        decrement_counter(env, sale)
        queue.publish(encode_message(encode_reservation_part(sale.epoch, order["id"], "buyer")))
    assert list_payments(sale) == {first: PAID, second: ("refund_due", "second")}
    assert get_order_state(sale, "buyer") == "paid"


def decrement_counter(env, sale):
    env.redis.execute_command("BITFIELD", sale.format_key("counters"), "INCRBY", "u32", "#2", -1)


def test_a_hold_lost_from_redis_causes_a_rejection_and_a_rebuild(env):
    sale, payment = env.create_sale(), make_unique_name("pay")
    first, epoch = sale.buy_item("twice"), sale.epoch
    env.redis.hdel(sale.format_key("holds"), "twice")
    with env.freeze_temporarily("worker"):
        second = sale.post_order("twice").expect(202)
        other = sale.post_order("other").expect(202)
        env.pay_order(second, payment=payment).expect(202)
    wait_until(lambda: env.run_sql("SELECT 1 FROM sales WHERE name = %s AND step = 'open' "
                                   "AND epoch > %s", sale.name, epoch))
    assert {row["id"]: row["state"] for row in sale.export_orders()} == {
        first["id"]: "unpaid", second["id"]: "rejected", other["id"]: "unpaid"}
    assert list_payments(sale) == {payment: ("refund_due", "late")}
    sale.wait_for_order("twice", id=first["id"])


@pytest.mark.parametrize("order_id", [None, "not an id", generate_order_id(0xfffff1)])
def test_a_payment_for_no_sale_is_recorded_as_unmatched(env, order_id):
    payment = make_unique_name("pay")
    env.pay_order({"id": order_id, "amount": 5, "currency": "USD"}, payment=payment).expect(202)
    row = wait_until(lambda: env.run_sql(
        "SELECT sale, status::text, reason::text, amount FROM payments WHERE id = %s", payment))
    assert row == [(0, "unmatched", "unmatched", 5)]
    event = json.loads(env.run_cli("events", "--unmatched").stdout.splitlines()[-1])
    assert (event["type"], event["data"]["payment"]["id"]) == ("payment.unmatched", payment)
    assert event["sale"] is event["data"]["order"] is None


def test_no_bytes_in_a_notification_can_fail_a_transaction(env):
    sale = env.create_sale()
    order = sale.buy_item("buyer")
    template = ('{"type": "payment.succeeded", "data": {"order": "%s", "payment": @1, "amount": @2,'
                ' "currency": @3}, "note": "%s"}' % (order["id"], "x" * 60000)).encode()
    bodies = [template.replace(b"@1", payment).replace(b"@2", amount).replace(b"@3", currency)
              for payment, amount, currency in [
                  (b'"nul\\u0000"', b"1e999", b'"\\u0000"'),
                  (b'"\xff\xc0\x80"', b"-1", b'"\xed\xa0\x80"'),
                  (b'"' + b"long" * 500 + b'"', b"9" * 400, b"[]"),
                  (b'"\'); --\\\\,{} ' + sale.name.encode() + b'"', b"0.5", b'"\\udc00"')]]
    for body in bodies:
        env.http.send(signing.sign_standard_notification(env.variables["SECKILL_WEBHOOK_SECRET"],
                                                         body)).expect(202)
    assert [status for status, _ in list_payments(sale).values()] == ["refund_due"] * len(bodies)
    assert env.run_sql("SELECT count(body) FROM payments WHERE order_id = %s",
                       order["id"]) == [(0,)]


def test_payments_are_accepted_while_a_sale_is_paused_or_ended(env):
    for command in ("pause", "end"):
        sale = env.create_sale()
        order = sale.buy_item("buyer")
        env.run_cli("sale", command, sale.name)
        env.pay_order(order).expect(202)
        sale.wait_for_order("buyer", state="paid")


def test_a_notification_gets_2xx_only_after_the_broker_confirms_it(env):
    sale, proxy = env.create_sale(), env.start_proxy("amqp")
    node = env.start_nginx(amqp=proxy.url)
    notification = env.make_notification(sale.buy_item("buyer"))
    proxy.inject_fault("half_open")
    node.http.send(notification).expect("503 unavailable")
    assert list_payments(sale) == {}

    proxy.inject_fault("cut")
    proxy.clear_faults()
    wait_until(lambda: node.http.send(notification).status == 202)
    assert list(list_payments(sale).values()) == [PAID]
