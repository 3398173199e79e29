"""Many buyers and few units, on two nginx instances: never oversold, one order a buyer."""
import random

import pytest

from harness import count_outcomes, make_buyers, send_concurrently, wait_until


def retry_until_final(sale, nodes, names):
    """Orders concurrently, and retries until each buyer has a stored order or a 409."""
    final_responses = {}

    def retry_remaining():
        remaining = [name for name in names if name not in final_responses]
        for name, response in zip(
                remaining, send_concurrently(nodes, map(sale.make_order_request, remaining))):
            response.expect(200, 202, "409 all_held", "503 unavailable", "503 busy")
            if response.status == 409 or response.json.get("state") == "unpaid":
                final_responses[name] = response
        return len(final_responses) == len(names)

    wait_until(retry_remaining, timeout_s=40, interval_s=0.1)
    return final_responses


def get_live_order_ids(sale):
    sale.run_audit()
    return {row["buyer"]: row["id"] for row in sale.export_live_orders()}


def get_order_ids(names, responses, status=202):
    return {name: response.json["id"] for name, response in zip(names, responses)
            if response.status == status}


@pytest.mark.quick
def test_200_buyers_on_two_nodes_get_exactly_5_units(env):
    sale, names = env.create_sale(stock=5), make_buyers(200)
    responses = send_concurrently([env.http, env.start_nginx().http],
                                  map(sale.make_order_request, names))

    assert count_outcomes(responses) == {"202": 5, "409 all_held": 195}
    assert get_live_order_ids(sale) == get_order_ids(names, responses)


def test_postgres_prevents_overselling_when_the_redis_counter_is_too_high(env):
    sale, names = env.create_sale(stock=5), make_buyers(200)
    nodes = [env.http, env.start_nginx().http]
    env.redis.execute_command("BITFIELD", sale.format_key("counters"), "SET", "u32", "#2", 10)

    first = send_concurrently(nodes, map(sale.make_order_request, names))
    final_responses = retry_until_final(sale, nodes, names)

    assert count_outcomes(first)["202"] > 5
    assert count_outcomes(final_responses.values()) == {"200": 5, "409 all_held": 195}
    held = get_live_order_ids(sale)
    assert held == get_order_ids(final_responses, final_responses.values(), status=200)
    for name in get_order_ids(names, first).keys() - held.keys():
        sale.wait_for_order(name, state="rejected")


@pytest.mark.quick
def test_150_concurrent_requests_of_one_buyer_reserve_one_unit_without_a_worker(env):
    sale = env.create_sale(stock=100)
    with env.kill_temporarily("worker"):
        responses = sale.post_orders(["alice"] * 150)
        assert set(count_outcomes(responses)) <= {"200", "202", "503 busy"}
        assert count_outcomes(responses)["202"] == 1
        assert len({response.json["id"] for response in responses if response.status < 300}) == 1

        assert count_outcomes(sale.post_orders(make_buyers(99))) == {"202": 99}
        sale.post_order("one too many").expect("409 all_held")
        assert sale.poll_order("alice").expect(200)["state"] == "pending"
    assert len(get_live_order_ids(sale)) == 100


def test_a_buyer_lock_blocks_only_that_buyer_on_another_node(env):
    sale = env.create_sale(stock=10)
    first, second = env.start_proxy("redis"), env.start_proxy("redis")
    stalling_node, other = (sale.route_via(env.start_nginx(redis=proxy.url))
                            for proxy in (first, second))
    locks, reserve_trigger = sale.format_key("locks"), first.add_trigger(b"COPY", "hold")
    second.recording = True

    with stalling_node.http.connect() as stalled, other.http.connect() as repeat:
        stalled.send(sale.make_order_request("alice"))
        connection = reserve_trigger.wait()
        assert env.redis.pexpire(locks, 60_000)
        repeat.send(sale.make_order_request("alice"))
        wait_until(
            lambda: sum(captured.sent.count(b"SMEMBERS") for captured in second.connections) >= 3)
        assert sale.get_units_left() == [10]
        other.post_order("alice2").expect(202)
        connection.inject_fault("none")
        assert repeat.receive().expect(200)["id"] == sale.wait_for_order(
            "alice", state="unpaid")["id"]

    assert sale.get_units_left() == [8] and not env.redis.exists(locks)


def test_a_buyer_whose_connection_dropped_finds_the_same_order_on_another_node(env):
    sale = env.create_sale(stock=1)
    second = sale.route_via(env.start_nginx())
    with env.kill_temporarily("worker"):
        connection = env.http.connect().send(sale.make_order_request("alice"))
        raw_response = connection.stream.peek()
        connection.close(reset=True)
        assert raw_response.startswith(b"HTTP/1.1 202")

        pending = second.post_order("alice").expect(200)
        assert pending["id"].encode() in raw_response
    sale.wait_for_order("alice", id=pending["id"], state="unpaid")
    assert second.post_order("alice").expect(200)["id"] == pending["id"]
    assert get_live_order_ids(sale) == {"alice": pending["id"]}


def test_mixed_sales_items_quantities_and_repeats_sell_exactly_the_stock(env):
    rng = random.Random(2)
    stock = {"S": 150, "M": 301, "L": 7}
    sales = [env.create_sale(items=[f"{item}={units}" for item, units in stock.items()],
                             max_quantity=3) for _ in range(3)]
    purchases = [(rng.choice(sales), f"buyer-{rng.randrange(800)}", rng.choice(list(stock)),
                  rng.randint(1, 3)) for _ in range(5000)]

    responses = send_concurrently([env.http, env.start_nginx().http], (
        sale.make_order_request(buyer, item=item, quantity=quantity)
        for sale, buyer, item, quantity in purchases))

    assert set(count_outcomes(responses)) <= {"200", "202", "409 all_held", "409 not_enough_stock",
                                              "503 busy"}
    for sale in sales:
        accepted = {response.json["id"]: purchase[1:]
                    for purchase, response in zip(purchases, responses)
                    if purchase[0] is sale and response.status == 202}
        sale.run_audit()
        assert accepted == {row["id"]: (row["buyer"], row["item"], row["quantity"])
                            for row in sale.export_live_orders()}
        for item, units in stock.items():
            assert sum(purchase[2]
                       for purchase in accepted.values() if purchase[1] == item) == units
