"""Events: the event exchange and `seckill events`."""
import contextlib
import json

import pytest

from harness import count_outcomes, make_buyers, make_unique_name, wait_until
from harness.queue import drain_queue

EVENTS = "seckill.events"


@contextlib.contextmanager
def subscribe(env, sale, key="#", **arguments):
    """Yields receive(count), which returns the sale's next `count` events, with duplicates."""
    with env.open_channel() as channel:
        queue = channel.queue_declare("", exclusive=True, arguments=arguments).method.queue
        channel.queue_bind(queue, EVENTS, key)

        def receive(count):
            events = []
            for method, properties, body in channel.consume(queue, True, inactivity_timeout=20):
                assert method, f"received {len(events)} of {count} events"
                event = json.loads(body)
                assert method.routing_key == event["type"]
                assert properties.content_type == "application/json"
                assert properties.delivery_mode == 2
                events += [event] * (event["sale"] == sale.name)
                if len(events) == count:
                    return events

        yield receive


@pytest.mark.quick
def test_every_kind_of_event_reaches_the_exchange_as_the_command_line_prints_it(env):
    sale, payment, late = env.create_sale(), make_unique_name("pay"), make_unique_name("pay")
    with subscribe(env, sale) as receive, subscribe(env, sale, "order.paid") as receive_paid:
        order = sale.buy_item("payer")
        env.pay_order(order, payment=payment).expect(202)
        env.pay_order(order, payment=payment, type="payment.refunded").expect(202)
        cancelled = sale.buy_item("canceller")
        sale.cancel_order("canceller", cancelled["id"]).expect(202)
        env.pay_order(cancelled, payment=late).expect(202)
        sale.buy_item("expirer")
        env.run_sql("UPDATE expiries SET sweep_at = now() WHERE sale = %s", sale.number)
        events, [paid] = receive(8), receive_paid(1)

    assert events == sale.list_events()
    assert [(event["seq"], event["type"], event["data"]["buyer"]) for event in events] == [
        (1, "order.created", "payer"), (2, "order.paid", "payer"), (3, "order.refunded", "payer"),
        (4, "order.created", "canceller"), (5, "order.cancelled", "canceller"),
        (6, "payment.refund_due", "canceller"),
        (7, "order.created", "expirer"), (8, "order.expired", "expirer")]
    assert len({event["id"] for event in events}) == 8
    for member in ("position", "units_used", "latest_paid_id"):  # Only the buyer is shown these.
        del order[member]
    assert paid["data"] == {
        "order": order | {"state": "paid", "now": paid["timestamp"]}, "buyer": "payer",
        "payment": {"id": payment, "provider": "standard", "order": order["id"], "amount": 9900,
                    "currency": "USD", "status": "accepted", "reason": "in_time", "refunded": 0,
                    "subtotal": 9900, "dispute": None}}
    assert events[5]["data"]["payment"].items() >= {"id": late, "reason": "late"}.items()


def test_a_large_batch_is_published_in_order_and_can_be_read_from_any_seq(env):
    count = 2500
    sale = env.create_sale(stock=count)
    with subscribe(env, sale) as receive:
        assert count_outcomes(sale.post_orders(make_buyers(count))) == {"202": count}
        events = receive(count)
    assert [event["seq"] for event in events] == list(range(1, count + 1))
    assert {event["data"]["buyer"] for event in events} == set(make_buyers(count))
    for after in (1, 1234, count - 1, count):
        assert sale.read_cli_rows("events", sale.name, "--after", after) == events[after:]


def test_events_that_were_not_confirmed_are_published_again_after_a_crash(env):
    sale, proxy = env.create_sale(), env.start_proxy("amqp")
    with subscribe(env, sale) as receive:
        with env.kill_temporarily("worker"):
            worker = env.start_worker(SECKILL_AMQP_URL=proxy.url)
            publish_trigger = proxy.add_trigger(f'"sale":"{sale.name}"'.encode(), "drop_replies")
            sale.buy_item("first")
            publish_trigger.wait()
            [first] = receive(1)
            worker.kill()
        assert receive(1) == [first]


def test_a_subscriber_queue_that_nacks_events_cannot_stall_the_sale(env):
    def get_published_count():
        return env.run_sql("SELECT event FROM event_cursors WHERE sale = %s", sale.number)[0][0]

    sale = env.create_sale(stock=50)
    with subscribe(env, sale, **{"x-max-length": 0, "x-overflow": "reject-publish"}):
        for order in [response.expect(202) for response in sale.post_orders(make_buyers(50))]:
            env.pay_order(order).expect(202)
        sale.wait_for_status(state="sold_out")
        drain_queue(sale)
        assert get_published_count() == 0
    wait_until(lambda: get_published_count() == 100)


def test_the_queues_are_durable_bounded_and_keep_their_order(env):
    listed = env.stack.run_rabbitmqctl("list_queues", "--formatter=json", "name", "type",
                                       "arguments")
    queues = {row["name"]: row | {name: value for name, _, value in row["arguments"]}
              for row in json.loads(listed)}
    assert queues[EVENTS].items() >= {"type": "quorum", "x-overflow": "drop-head"}.items()
    assert queues[EVENTS]["x-max-length"] > 0
    for number in range(4):
        queue = queues[f"seckill.queue.{number}"]
        assert queue.items() >= {"type": "quorum", "x-single-active-consumer": True,
                                 "x-overflow": "reject-publish",
                                 "x-dead-letter-routing-key": "seckill.parked"}.items()
        assert queue["x-delivery-limit"] > 10 ** 6 and queue["x-max-length-bytes"] > 0
