"""The rules that the invariants depend on, each tested with the race that it prevents.

`make mutations` removes each rule from the product and requires its test to fail.
"""
import contextlib
import socket
import time
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from harness import count_outcomes, make_buyers, make_unique_name, wait_until
from harness.epochs import (get_binding, get_rebuild_state, start_rebuild, wait_for_step,
                            wait_until_reopened)
from harness.queue import encode_message, encode_reservation_part, generate_order_id, open_queue


def deliver_late(env, held):
    """Lets Redis run what a held connection has sent, after its sender has timed out."""
    address = "%s:%d" % held.sockets[1].getsockname()
    disconnect_sender(held)
    held.inject_fault("none")
    wait_until(lambda: address not in {client["addr"] for client in env.redis.client_list()})


def disconnect_sender(held):
    with contextlib.suppress(OSError):
        held.sockets[0].shutdown(socket.SHUT_RDWR)


def encode_set_prefix(key):
    """The start of a SET of that key, as it is on the wire."""
    return f"SET\r\n${len(key)}\r\n{key}".encode()


def list_order_ids(sale):
    return [order["id"] for order in sale.export_orders()]


def overtake_stalled_reservation(env, sale):
    """Alice buys while her earlier request is stalled before it reserves. Returns her order."""
    redis = env.start_proxy("redis")
    node = env.start_nginx(redis=redis.url)
    reserve_trigger = redis.add_trigger(b"COPY", "hold")

    with node.http.connect() as stalled:
        stalled.send(sale.make_order_request("alice"))
        held = reserve_trigger.wait()
        env.redis.delete(sale.format_key("locks"))  # Simulates expiry.
        order = sale.buy_item("alice")
        held.inject_fault("none")
        response = stalled.receive()
    # On a slow machine the request has timed out by now, and the reservation still runs.
    if response.status != 503:
        assert response.expect(200)["id"] == order["id"]
    wait_until(lambda: count_applied_batches(sale) == 2)
    sale.run_audit()
    return order


def count_applied_batches(sale):
    prefix = sale.number.to_bytes(3, "big")
    return sale.env.run_sql("SELECT count(*) FROM batches WHERE substr(id, 1, 3) = %s",
                            prefix)[0][0]


def test_the_hold_is_set_with_nx(env):
    sale = env.create_sale(stock=2)

    order = overtake_stalled_reservation(env, sale)

    assert list_order_ids(sale) == [order["id"]]
    assert sale.poll_order("alice").expect(200)["id"] == order["id"]
    assert sale.get_units_left() == [1]


def test_a_hold_is_freed_only_if_it_names_the_order(env):
    sale = env.create_sale(stock=1)

    order = overtake_stalled_reservation(env, sale)

    assert sale.post_order("alice").expect(200)["id"] == order["id"]


def test_a_reservation_checks_the_counters_marker(env):
    sale = env.create_sale(stock=5)
    redis = env.start_proxy("redis")
    proxied = sale.route_via(env.start_nginx(redis=redis.url))
    counters = sale.format_key("counters")
    intact = env.redis.get(counters)

    def corrupt_counters(_):
        env.redis.delete(counters)
        env.redis.execute_command("BITFIELD", counters, "OVERFLOW", "FAIL", "INCRBY", "u32", 64, -1)

    # With the worker frozen, the test can undo the damage and need not wait for a rebuild.
    with env.freeze_temporarily("worker"):
        reserve_trigger = redis.add_trigger(b"COPY", corrupt_counters)
        response = proxied.post_order("alice")
        reserve_trigger.wait()
        assert set(env.redis.get(counters)) == {0}
        env.redis.set(counters, intact)
        env.redis.delete(sale.format_key("holds"), sale.format_key("journal"),
                         *env.redis.keys(sale.format_key("snapshot:*")))

    response.expect("503 unavailable")


def test_two_relays_release_a_unit_once(env):
    sale = env.create_sale(stock=5)
    order = sale.buy_item("alice")
    redis = env.start_proxy("redis")
    release_trigger = redis.add_trigger(b"BITFIELD", "hold")
    env.kill_service("worker")
    env.start_worker(SECKILL_REDIS_URL=redis.url)

    sale.cancel_order("alice", order["id"]).expect(202)
    first_relay = release_trigger.wait()
    sale.wait_for_order("alice", state="cancelled")  # By the reconciler's relay.
    deliver_late(env, first_relay)

    assert sale.get_units_left() == [5]


def test_a_rebuild_reads_one_snapshot(env):
    sale = env.create_sale(stock=5)
    order = sale.buy_item("alice")
    redis = env.start_proxy("redis")
    load_trigger = redis.add_trigger(
        encode_set_prefix(f"seckill:{{{sale.number}}}:{sale.epoch + 1}:applied"), "hold")
    env.kill_service("worker")
    env.start_worker(SECKILL_REDIS_URL=redis.url)

    epoch = start_rebuild(sale)
    loader = load_trigger.wait()
    env.run_cli("orders", "cancel", order["id"])
    loader.inject_fault("none")

    wait_until_reopened(sale, epoch)
    sale.wait_for_order("alice", state="cancelled")
    sale.run_audit()
    assert sale.get_units_left() == [5]


def test_a_pause_during_a_load_has_reached_redis_when_the_command_returns(env):
    sale = env.create_sale(stock=5)
    redis = env.start_proxy("redis")
    load_trigger = redis.add_trigger(
        encode_set_prefix(f"seckill:{{{sale.number}}}:{sale.epoch + 1}:applied"), "hold")
    env.kill_service("worker")
    env.start_worker(SECKILL_REDIS_URL=redis.url)
    start_rebuild(sale)
    loader = load_trigger.wait()

    with ThreadPoolExecutor() as background:
        pausing = background.submit(env.run_cli, "sale", "pause", sale.name)
        wait_until(lambda: env.run_sql("SELECT paused FROM sales WHERE name = %s", sale.name)[0][0])
        assert not wait([pausing], timeout=0.6).done
        loader.inject_fault("none")
        pausing.result()

    assert sale.wait_for_status()["state"] == "paused"


def test_postgres_refuses_orders_from_before_the_barrier(env):
    sale = env.create_sale(stock=1)
    epoch = start_rebuild(sale)
    wait_until_reopened(sale, epoch)

    # By the queue's own key, which is always bound, as a slow journal recovery would send it.
    with open_queue(sale) as queue:
        queue.publish(
            encode_message(encode_reservation_part(epoch, generate_order_id(sale.number), "late")))
    wait_until(lambda: count_applied_batches(sale) == 1)

    order = sale.buy_item("bob")
    assert list_order_ids(sale) == [order["id"]]


@pytest.fixture
def spare_database(env):
    yield 1
    with env.redis.pipeline(transaction=False) as pipeline:
        pipeline.select(1).flushdb().select(0).execute()


def test_a_stale_redis_primary_yields_no_202(env, spare_database):
    sale = env.create_sale(stock=5)
    # No worker reads this copy, and nothing in it shows that it is out of date.
    for key in env.redis.keys(f"seckill:{{{sale.number}}}:*") + env.redis.keys("*{catalog}*"):
        env.redis.copy(key, key, destination_db=spare_database)
    stale = sale.route_via(env.start_nginx(redis=f"{env.settings.redis_url}/{spare_database}"))

    wait_until_reopened(sale, start_rebuild(sale))

    assert stale.get_status()["left"] == 5
    assert count_outcomes(stale.post_orders(make_buyers(3))) == {"503 unavailable": 3}
    stale.wait_for_status(left=2)
    assert sale.export_orders() == []


def create_sale_with_retried_load(env, kind):
    """A new sale that opened at the second attempt. The first load's SET of key `kind` is held."""
    redis, name = env.start_proxy("redis"), make_unique_name("sale")
    number = env.run_sql("SELECT last_value + is_called::int FROM sales_number_seq")[0][0]
    load_trigger = redis.add_trigger(encode_set_prefix(f"seckill:{{{number}}}:1:{kind}"), "hold")

    with ThreadPoolExecutor() as background:
        with env.freeze_temporarily("worker"):
            creating = background.submit(
                env.run_cli, "sale", "create", name, "--starts", "now", "--price", "1.00",
                "--currency", "USD", "--stock", 5, "--gate", "off",
                variables={"SECKILL_REDIS_URL": redis.url})
            held = load_trigger.wait()
        disconnect_sender(held)
        creating.result()
    sale = env.register_sale(name)
    sale.wait_for_status()
    return sale, held


def test_a_retried_load_uses_a_new_epoch(env):
    sale, first_load = create_sale_with_retried_load(env, "applied")
    sale.cancel_order("alice", sale.buy_item("alice")["id"]).expect(202)
    sale.wait_for_order("alice", state="cancelled")

    deliver_late(env, first_load)

    sale.run_audit()
    assert sale.get_units_left() == [5]


def test_an_older_epoch_never_replaces_a_newer(env):
    sale, first_load = create_sale_with_retried_load(env, "counters")
    sale.buy_item("alice")
    record = env.redis.get(sale.format_key("sale"))

    deliver_late(env, first_load)

    assert env.redis.get(sale.format_key("sale")) == record
    sale.buy_item("bob")


def test_a_failed_message_is_retried_before_the_barrier(env):
    sale = env.create_sale(stock=1)

    with sale.lock_change_log() as holder_pid:
        order = sale.post_order("alice").expect(202)
        epoch = start_rebuild(sale)
        wait_for_step(sale, epoch, "barrier")
        wait_until(
            lambda: env.run_sql("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                                "WHERE %s = ANY (pg_blocking_pids(pid))", holder_pid))

    wait_until_reopened(sale, epoch)
    assert list_order_ids(sale) == [order["id"]]


@pytest.fixture
def set_eviction_policy(env):
    yield lambda policy: env.redis.config_set("maxmemory-policy", policy)
    env.redis.config_set("maxmemory-policy", "noeviction")


def test_nothing_is_sold_on_a_redis_that_may_evict(env, set_eviction_policy):
    sale = env.create_sale(stock=5)

    set_eviction_policy("volatile-lru")
    time.sleep(1.1)  # Each client caches its last check for a second.
    wait_until(lambda: env.http.get(sale.path).status == 503, timeout_s=5)

    assert count_outcomes(sale.post_orders(make_buyers(5))) == {"503 unavailable": 5}
    assert sale.get_units_left() == [5]
    wait_until(lambda: "set maxmemory-policy noeviction" in env.read_log("nginx"))
    set_eviction_policy("noeviction")
    wait_until(lambda: sale.post_order("alice").status == 202)


def test_the_barrier_waits_for_purchases_in_flight(env):
    sale = env.create_sale(stock=1)
    broker = env.start_proxy("amqp")
    node = env.start_nginx(amqp=broker.url)
    publish_trigger = broker.add_trigger(b"alice", "hold")

    with node.http.connect() as connection, env.open_channel() as channel:
        connection.send(sale.make_order_request("alice"))
        held = publish_trigger.wait()
        epoch = start_rebuild(sale)
        wait_for_step(sale, epoch, "waiting", "barrier", "loading", "open")
        # Simulates a broker cluster node to which the unbind has not propagated yet.
        channel.queue_bind(*get_binding(sale, epoch))
        release_at = time.monotonic() + 0.5
        wait_until(lambda: get_rebuild_state(sale)[1] == "open" or time.monotonic() > release_at)
        held.inject_fault("none")
        order = connection.receive().expect(202)
        channel.queue_unbind(*get_binding(sale, epoch))

    wait_until_reopened(sale, epoch)
    assert list_order_ids(sale) == [order["id"]]
