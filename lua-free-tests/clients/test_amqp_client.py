"""The AMQP client in isolation, against a real RabbitMQ: each message gets the right status."""
import re
import socket

import pytest

from harness import make_unique_name, wait_until
from harness.ports import find_free_port
from stacklib.settings import HOST

FRAME_PAYLOAD_MAX = 131072 - 8


@pytest.fixture
def declare_queue(env):
    """A function that declares a queue, and returns the "EXCHANGE KEY" that routes to it."""
    names = []

    def declare(**arguments):
        names.append(make_unique_name("probe"))
        with env.open_channel() as channel:
            channel.queue_declare(names[-1], durable=True, arguments={
                f"x-{name.replace('_', '-')}": value for name, value in arguments.items()})
            channel.queue_bind(names[-1], "amq.direct")
        return f"amq.direct {names[-1]}"

    yield declare
    with env.open_channel() as channel:
        for name in names:
            channel.queue_delete(name)


def test_confirms_returns_and_nacks_are_matched_to_their_messages(env, probe, declare_queue):
    routes = {"confirmed": declare_queue(queue_type="quorum"), "unrouted": "amq.direct nowhere",
              "refused": declare_queue(max_length=0, overflow="reject-publish")}
    client = probe(f"{env.settings.amqp_url}/")
    expected = list(routes) * 100
    for _ in range(2):
        assert client.publish(*(f"{routes[status]} same" for status in expected)) == expected
    assert env.get_queue_length(routes["confirmed"].split()[1]) == 200


@pytest.mark.parametrize("size", [0, 1, FRAME_PAYLOAD_MAX, FRAME_PAYLOAD_MAX + 1, 3_000_000])
def test_a_body_arrives_intact_and_persistent(env, probe, declare_queue, size):
    client, route = probe(env.settings.amqp_url), declare_queue()
    # Once on a new connection, and once on an established one.
    for _ in range(2):
        assert client.publish(f"{route} *{size}") == ["confirmed"]
        with env.open_channel() as channel:
            _, properties, body = channel.basic_get(route.split()[1], auto_ack=True)
        assert (body, properties.delivery_mode) == (b"x" * size, 2)


def test_a_message_past_its_deadline_is_not_sent_and_keeps_the_connection(
        env, probe, declare_queue):
    broker, route = env.start_proxy("amqp"), declare_queue()
    client = probe(broker.url)
    assert client.ensure_connected()
    assert client.publish(f"{route} late", timeout_ms=0) == ["unknown"]
    assert "the deadline passed before publishing" in client.error
    assert client.publish(f"{route} body") == ["confirmed"]
    assert (len(broker.connections), env.get_queue_length(route.split()[1])) == (1, 1)


def test_a_closed_channel_is_reported_and_reopened(env, probe, declare_queue):
    client, route = probe(env.settings.amqp_url), declare_queue()
    assert client.publish("missing key body") == ["unknown"]
    assert "NOT_FOUND" in client.error
    wait_until(client.ensure_connected)
    assert client.publish(f"{route} body") == ["confirmed"]


def test_unreachable_and_unresponsive_nodes_are_skipped(env, probe, declare_queue):
    route = declare_queue()
    with socket.create_server((HOST, 0)) as unresponsive:
        bad_hosts = f"{HOST}:{find_free_port()},{HOST}:{unresponsive.getsockname()[1]}"
        client = probe(env.settings.amqp_url.replace(f"@{HOST}", f"@{bad_hosts},localhost"))
        assert client.ensure_connected(), client.error
    assert client.publish(f"{route} body") == ["confirmed"]


@pytest.mark.parametrize("size", [10, 16_000_000])
def test_a_frozen_broker_cannot_block_a_publisher_past_its_deadline(
        env, probe, declare_queue, size):
    client, route = probe(env.settings.amqp_url), declare_queue()
    assert client.ensure_connected()
    with env.freeze_temporarily("rabbitmq"):
        assert client.publish(*[f"{route} *{size}"] * 3, timeout_ms=300) == ["unknown"] * 3
        assert client.elapsed_s < 2
        assert re.match(r"RabbitMQ \S+:\d+: .* within \d+ ms", client.error)
    wait_until(client.ensure_connected)
    assert client.publish(f"{route} body") == ["confirmed"]


def test_the_client_is_unavailable_during_a_broker_alarm(env, probe, declare_queue):
    client, route = probe(env.settings.amqp_url), declare_queue()
    assert client.ensure_connected()
    with env.raise_broker_alarm():
        wait_until(lambda: client.publish(f"{route} body", timeout_ms=600000) == ["unknown"])
        assert not client.ensure_connected()
        assert "low on memory" in client.error
    wait_until(client.ensure_connected)
    assert client.publish("amq.direct nowhere body", f"{route} body") == ["unrouted", "confirmed"]


def test_an_authentication_error_omits_the_password(env, probe):
    client = probe(f"amqp://seckill:hunter2@{env.settings.get_address('amqp')}")
    assert not client.ensure_connected()
    assert "ACCESS_REFUSED" in client.error and "hunter2" not in client.error


def test_a_batch_that_cannot_be_encoded_sends_nothing(env, probe, declare_queue):
    client, route = probe(env.settings.amqp_url), declare_queue()
    assert client.publish(f"{route} first", f"amq.direct {'k' * 256} second") == ["unknown"] * 2
    assert "over 255 bytes" in client.error
    assert client.publish(f"{route} third") == ["confirmed"]
    assert env.get_queue_length(route.split()[1]) == 1
