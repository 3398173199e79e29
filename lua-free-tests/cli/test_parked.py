"""`parked list`, `replay` and `discard`."""
import base64

import pytest

from harness import wait_until
from harness.cli import ExitCode, expect_failure, run_json
from harness.queue import PARKED_QUEUE, encode_order_id

pytestmark = pytest.mark.quick

GARBAGE = b"\x1b[2J\xff not a message"


@pytest.fixture(autouse=True)
def empty_parked_queue(env):
    def purge_queue():
        with env.open_channel() as channel:
            channel.queue_purge(PARKED_QUEUE)

    purge_queue()
    yield
    purge_queue()


def wait_for_parked(env, count):
    """Waits until the broker has requeued what the last command read. Returns `env`."""
    wait_until(lambda: env.get_queue_length(PARKED_QUEUE) == count)
    return env


def park_payment(env, sale, order):
    """Moves a real notification from its sale's queue to the parking queue."""
    with env.kill_temporarily("worker"), env.open_channel() as channel:
        queue = sale.queue_name
        wait_until(lambda: channel.queue_declare(queue, passive=True).method.consumer_count == 0)
        env.pay_order(order).expect(202)
        for method, _, body in channel.consume(queue, inactivity_timeout=10):
            if encode_order_id(order["id"]) in body and b"standard" in body:
                channel.basic_publish("", PARKED_QUEUE, body)
                channel.basic_ack(method.delivery_tag)
                break


def test_a_malformed_message_stays_until_it_is_discarded(env):
    assert run_json(env, "parked", "list", variables={"SECKILL_DATABASE_URL": ""}) == []
    with env.open_channel() as channel:
        for body in (GARBAGE, b""):
            channel.basic_publish("seckill", "seckill.queue.0", body)

    output = wait_for_parked(env, 2).run_cli("parked", "list").stdout
    assert r'unreadable; starts "\x1b[2J\xff not' in output
    assert "1 of 2" in wait_for_parked(env, 2).run_cli("parked", "list", "--limit", 1).stderr
    assert "cannot read 2" in expect_failure(wait_for_parked(env, 2), ExitCode.FAULT, "parked",
                                             "replay")
    ids = {base64.urlsafe_b64decode(message["body"] + "=="): message["id"]
           for message in run_json(wait_for_parked(env, 2), "parked", "list")}
    assert ids.keys() == {GARBAGE, b""} and ids[GARBAGE] in output

    assert run_json(wait_for_parked(env, 2), "parked", "discard", ids[GARBAGE]) == {
        "discarded": 1, "parked": 1}
    expect_failure(wait_for_parked(env, 1), ExitCode.NOT_FOUND, "parked", "discard", ids[GARBAGE])
    assert [remaining["id"]
            for remaining in run_json(wait_for_parked(env, 1), "parked", "list")] == [ids[b""]]


def test_a_payment_is_replayed_to_its_queue_and_kept_until_that_is_confirmed(env):
    sale = env.create_sale()
    park_payment(env, sale, sale.buy_item("ann"))
    message, = run_json(wait_for_parked(env, 1), "parked", "list")
    assert (message["kind"], message["sale_number"]) == ("payment", sale.number)
    wait_for_parked(env, 1)

    queue = sale.queue_name
    with env.freeze_temporarily("worker"), env.open_channel() as channel:
        channel.queue_unbind(queue, "seckill", queue)
        try:
            assert queue in expect_failure(env, ExitCode.UNAVAILABLE, "parked", "replay")
        finally:
            channel.queue_bind(queue, "seckill", queue)
    wait_for_parked(env, 1)
    assert sale.poll_order("ann").expect(200)["state"] == "unpaid"

    assert run_json(env, "parked", "replay") == {"replayed": 1, "parked": 0}
    sale.wait_for_order("ann", state="paid")
    assert run_json(env, "parked", "list") == []
