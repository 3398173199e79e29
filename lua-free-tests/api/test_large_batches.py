"""Orders stored in one large transaction can be polled, fetched, cancelled, paid and expired."""
import json
from collections import Counter

import pytest

from harness import Request, count_outcomes, make_buyers, signing, wait_until
from harness.cli import ExitCode
from harness.queue import (EXPIRE, ORDERS, RESERVED, drain_queue, encode_message,
                           encode_pending_order, encode_varint, generate_order_id, open_queue)

pytestmark = pytest.mark.quick

BATCH_SIZE = 100
STORED_MEMBERS = ("id", "state", "item", "quantity", "amount", "created_at", "pay_by")


def fetch_orders(env, order_ids):
    key = signing.make_bearer_header(env.variables["SECKILL_SHOP_KEY"])
    return env.http.send_concurrently(Request("GET", f"/seckill/orders/{order_id}", key)
                                      for order_id in order_ids)


def get_stored_members(order):
    return {member: order[member] for member in STORED_MEMBERS}


def count_states(orders):
    return Counter(order["state"] for order in orders)


def create_sale_with_batch(env, names, **flags):
    """Queues an order for each buyer with the worker down, so that one transaction stores them."""
    sale = env.create_sale(stock=len(names) + 1, **flags)
    with env.kill_temporarily("worker"):
        assert count_outcomes(sale.post_orders(names)) == {"202": len(names)}
    drain_queue(sale)
    return sale


@pytest.fixture
def names():
    return [*make_buyers(2 * BATCH_SIZE), "é" * 64, 'a "quoted" buyer']


def test_orders_match_postgres_before_and_after_they_change(env, names):
    sale = create_sale_with_batch(env, names, pay_url="https://shop.example/pay/{id}")

    def check_orders(states):
        rows = {row["buyer"]: get_stored_members(row) for row in sale.export_orders()}
        expected = [rows[name] for name in names]
        assert count_states(expected) == states
        fetched = fetch_orders(env, (order["id"] for order in expected))
        for responses in (sale.poll_orders(names), fetched):
            assert [get_stored_members(response.expect(200)) for response in responses] == expected
        assert [response.json["buyer"] for response in fetched] == names
        return expected

    orders = check_orders({"unpaid": len(names)})
    repeats = [response.expect(200) for response in sale.post_orders(names)]
    assert [get_stored_members(order) for order in repeats] == orders
    assert all(order["pay_url"].endswith(order["id"]) for order in repeats)

    for name, order in list(zip(names, repeats))[:BATCH_SIZE:5]:
        sale.cancel_order(name, order["id"]).expect(202)
    for order in repeats[BATCH_SIZE:2 * BATCH_SIZE:4]:
        env.pay_order(order).expect(202)
    drain_queue(sale)
    check_orders({"unpaid": len(names) - 45, "cancelled": 20, "paid": 25})


def test_orders_expire_and_their_buyers_can_retry(env, names):
    sale = create_sale_with_batch(env, names)

    with open_queue(sale) as queue:
        expiries = env.run_sql("SELECT id FROM expiries WHERE sale = %s", sale.number)
        queue.publish(encode_message(*(encode_varint(EXPIRE) + encode_varint(sale.number)
                                       + encode_varint(expiry) for expiry, in expiries)))
    sale.wait_for_status(left=len(names) + 1)

    assert count_states(response.json
                        for response in sale.poll_orders(names)) == {"expired": len(names)}
    assert count_outcomes(sale.post_orders(names)) == {"202": len(names)}
    drain_queue(sale)
    assert count_states(response.json
                        for response in sale.poll_orders(names)) == {"unpaid": len(names)}


def reserve_directly(sale, names, base_id):
    """Reserves in Redis, with ids that share `base_id`'s prefix. Returns them and the message."""
    ids = [base_id[:20] + generate_order_id(0)[20:] for _ in names]
    values, redis = list(map(encode_pending_order, ids, names)), sale.env.redis
    redis.hset(sale.format_key("holds"), mapping=dict(zip(names, values)))
    redis.execute_command("BITFIELD", sale.format_key("counters"), "INCRBY", "u32", "#2", -len(ids))
    return ids, encode_message(encode_varint(ORDERS), encode_varint(sale.epoch),
                               encode_varint(len(ids)),
                               *(value + encode_varint(RESERVED) for value in values))


def test_orders_with_a_common_id_prefix_are_visible_only_once_stored(env):
    sale = env.create_sale(stock=2 * BATCH_SIZE)
    early, late = make_buyers(BATCH_SIZE, "early"), make_buyers(BATCH_SIZE, "late")
    base_id = generate_order_id(sale.number)
    early_ids, early_batch = reserve_directly(sale, early, base_id)
    late_ids, late_batch = reserve_directly(sale, late, base_id)

    def poll_states(names):
        return [(response.json["id"], response.json["state"])
                for response in sale.poll_orders(names)]

    with open_queue(sale) as queue:
        queue.publish(early_batch)
        drain_queue(sale)
        assert poll_states(late) == [(order_id, "pending") for order_id in late_ids]
        assert count_outcomes(fetch_orders(env, late_ids)) == {"404 no_order": BATCH_SIZE}
        queue.publish(late_batch)
        drain_queue(sale)

    assert poll_states(early + late) == [(order_id, "unpaid") for order_id in early_ids + late_ids]


def test_an_order_that_cannot_be_read_is_a_503_and_fails_the_audit(env):
    sale, redis = env.create_sale(), env.start_proxy("redis")
    proxied = sale.route_via(env.start_nginx(redis=redis.url))
    sale.buy_item("alice")
    holds, counters = sale.format_key("holds"), sale.format_key("counters")

    redis.add_trigger(holds.encode(), "cut")
    proxied.poll_order("alice").expect("503 unavailable")

    wait_until(lambda: proxied.poll_order("alice").status == 200)
    with env.freeze_temporarily("worker"):
        redis.add_trigger(holds.encode(),
                          lambda _: env.redis.rename(counters, f"{counters}-saved"))
        response = proxied.poll_order("alice")
        env.redis.rename(f"{counters}-saved", counters)
    response.expect("503 unavailable")

    env.redis.rename(holds, f"{holds}-saved")
    result = env.run_cli("audit", sale.name, "--json", check=False)
    env.redis.rename(f"{holds}-saved", holds)
    assert result.returncode == ExitCode.FAULT
    assert {fault["kind"] for fault in json.loads(result.stdout)["faults"]} == {"missing_hold"}
