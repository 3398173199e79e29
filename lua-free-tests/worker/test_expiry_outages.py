"""The payment window runs only while paying is possible."""
import time

import pytest

from harness import count_outcomes, make_buyers, parse_time, wait_until
from harness.epochs import start_rebuild, wait_until_reopened
from harness.queue import drain_queue, encode_message, open_queue

WINDOW_S = 3
GRACE_S = 2
BUYERS = make_buyers(20)


def sleep_until(timestamp):
    time.sleep(max(0, timestamp - time.time()))


def create_unpaid_orders(env, window_s=WINDOW_S):
    """Returns a new sale, and the latest pay_by of the orders of BUYERS in it."""
    sale = env.create_sale(stock=len(BUYERS), pay_within=f"{window_s}s", grace=f"{GRACE_S}s")
    assert count_outcomes(sale.post_orders(BUYERS)) == {"202": len(BUYERS)}
    return sale, max(parse_time(sale.wait_for_order(buyer, state="unpaid")["pay_by"])
                     for buyer in BUYERS)


def assert_orders_can_be_paid(sale, outage_ended_at):
    """Pays every order but the first, which must then expire a whole grace period later."""
    for buyer in BUYERS[1:]:
        order = wait_until(lambda: (response := sale.poll_order(buyer)).status == 200
                           and response.json)
        wait_until(lambda: sale.env.pay_order(order, payment=order["id"]).status == 202)
    for buyer in BUYERS[1:]:
        sale.wait_for_order(buyer, state="paid")
    expired = sale.wait_for_order(BUYERS[0], state="expired")
    [(closed_at,)] = sale.env.run_sql("SELECT closed_at FROM orders WHERE id = %s", expired["id"])
    assert parse_time(expired["pay_by"]) >= outage_ended_at
    assert closed_at.timestamp() >= parse_time(expired["pay_by"]) + GRACE_S


@pytest.mark.parametrize("fault, service", [
    pytest.param("freeze", "rabbitmq", marks=pytest.mark.heavy),
    pytest.param("kill", "nginx", marks=pytest.mark.heavy),
    pytest.param("kill", "redis", marks=pytest.mark.heavy),
    pytest.param("freeze", "redis", marks=pytest.mark.heavy),
    pytest.param("kill", "rabbitmq", marks=pytest.mark.heavy),
    pytest.param("alarm", "rabbitmq", marks=pytest.mark.heavy),
])
def test_an_outage_longer_than_the_window_expires_nothing(env, fault, service):
    sale, pay_by = create_unpaid_orders(env, window_s=8 if fault == "alarm" else WINDOW_S)
    inject_fault = {"kill": env.kill_temporarily, "freeze": env.freeze_temporarily,
                    "alarm": lambda _: env.raise_broker_alarm()}[fault]
    with inject_fault(service):
        sleep_until(pay_by + GRACE_S + 1)
        ended_at = time.time()
    assert_orders_can_be_paid(sale, ended_at)


@pytest.mark.parametrize("service", ["nginx", pytest.param("redis", marks=pytest.mark.heavy),
                                     pytest.param("rabbitmq", marks=pytest.mark.heavy)])
def test_an_outage_that_no_worker_saw_expires_nothing(env, service):
    """The delayed `expire` is already in the queue when the worker returns."""
    sale, pay_by = create_unpaid_orders(env)
    time.sleep(0.3)  # For the worker to publish to the delay queue.
    with env.kill_temporarily("worker"), env.kill_temporarily(service):
        sleep_until(pay_by + GRACE_S + 1)
        ended_at = time.time()
    assert_orders_can_be_paid(sale, ended_at)


@pytest.mark.heavy
def test_a_rebuild_gives_its_time_back(env):
    sale, pay_by = create_unpaid_orders(env, window_s=20)
    unaffected, unaffected_pay_by = create_unpaid_orders(env, window_s=20)
    long_sale, long_pay_by = create_unpaid_orders(env, window_s=3600)
    for rebuilt, epoch in [(rebuilt, start_rebuild(rebuilt)) for rebuilt in (sale, long_sale)]:
        wait_until_reopened(rebuilt, epoch)

    def get_pay_by(of_sale):
        return max(parse_time(response.json["pay_by"]) for response in of_sale.poll_orders(BUYERS))

    wait_until(lambda: get_pay_by(sale) >= pay_by + 3.5)
    assert get_pay_by(sale) <= time.time() + 20
    assert get_pay_by(unaffected) == unaffected_pay_by
    assert get_pay_by(long_sale) == long_pay_by  # Less than a tenth of its window.


def test_an_outage_of_the_workers_alone_extends_nothing(env):
    sale, pay_by = create_unpaid_orders(env, window_s=1)
    with env.kill_temporarily("worker"):
        sleep_until(pay_by + GRACE_S + 0.5)
    assert max(parse_time(sale.wait_for_order(buyer, state="expired")["pay_by"])
               for buyer in BUYERS) == pay_by


@pytest.mark.heavy
def test_an_order_that_was_stored_but_not_relayed_keeps_its_window(env):
    sale = env.create_sale(stock=len(BUYERS), pay_within=f"{WINDOW_S}s", grace=f"{GRACE_S}s")
    proxy = env.start_proxy("redis")
    env.kill_service("worker")
    worker = env.start_worker(SECKILL_REDIS_URL=proxy.url)
    proxy.inject_fault("cut")
    assert count_outcomes(sale.post_orders(BUYERS)) == {"202": len(BUYERS)}
    wait_until(lambda: len(sale.export_orders()) == len(BUYERS))
    worker.kill()
    time.sleep(WINDOW_S + GRACE_S + 1)
    ended_at = time.time()
    env.start_service("worker")
    sale.wait_for_order(BUYERS[-1], state="unpaid")
    assert_orders_can_be_paid(sale, ended_at)


@pytest.mark.heavy
def test_expiry_is_held_while_nginx_cannot_read_the_sale_record(env):
    """As when the worker is upgraded before nginx. No worker may repair the record meanwhile."""
    sale = env.create_sale(pay_within="1h")
    order = sale.buy_item("waiting")
    heartbeat, record_key = sale.format_key("heartbeat"), sale.format_key("sale")
    wait_until(lambda: env.redis.exists(heartbeat))
    with open_queue(sale) as queue, env.kill_temporarily("worker"):
        expire = encode_message(queue.encode_expire_part(order["id"]))
        env.redis.setrange(record_key, 0, b"\x7f")
        wait_until(lambda: not env.redis.exists(heartbeat))
        time.sleep(1)
        queue.publish(expire)
    sale.wait_for_order("waiting", state="unpaid")
    drain_queue(sale)
    assert sale.poll_order("waiting").expect(200)["state"] == "unpaid"
