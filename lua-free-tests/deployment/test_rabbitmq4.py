"""A cluster of three RabbitMQ 4 nodes, from conda-forge."""
import os
import subprocess
import time

import pytest

from harness import start_private_stack, wait_until
from harness.broker import create_sale_on_each_queue
from stacklib.settings import ROOT


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with start_private_stack(tmp_path_factory, brokers=3, rabbitmq4=True) as started:
        yield started


def test_orders_are_paid_expire_and_survive_a_rebuild(env):
    wait_until(lambda: env.run_cli("doctor", check=False).returncode == 0)
    assert "RabbitMQ    version: 4." in env.run_cli("doctor").stdout
    expiring = env.create_sale(pay_within="1s", grace="0s")
    expiring.post_order("slow").expect(202)
    sale = env.create_sale()
    order = sale.buy_item("alice")
    env.run_cli("sale", "rebuild", sale.name)
    env.pay_order(order).expect(202)
    sale.wait_for_order("alice", state="paid")
    expiring.wait_for_order("slow", state="expired")


def test_consumers_leave_a_node_that_is_cut_off_from_its_peers(env):
    sales = create_sale_on_each_queue(env)
    orders = [sale.buy_item("alice") for sale in sales]
    isolated = env.stack.brokers[0]
    on_isolated = env.start_nginx(workers=1)
    on_majority = env.start_nginx(workers=1, amqp=env.settings.amqp_url.replace(
        f"{env.settings.get_address('amqp')},", ""))

    isolated.isolate()
    isolated_at = time.monotonic()
    for order in orders:
        wait_until(lambda: on_majority.http.send(env.make_notification(
            order, payment=order["id"])).status == 202)
    wait_until(lambda: env.http.get_metrics()["seckill_backlog_age_seconds"] > 1)
    for sale in sales:
        sale.wait_for_order("alice", state="paid")
    print(f"consumers moved within {time.monotonic() - isolated_at:.1f} s")
    for queue in range(4):
        assert (f"resubscribing to queue {queue}: RabbitMQ {env.settings.get_address('amqp')}"
                in env.read_log("worker"))
    for sale in sales:
        sale.route_via(on_isolated).retry_order("bob")
        sale.wait_for_order("bob", state="unpaid")

    isolated.rejoin()
    for sale in sales:
        sale.retry_order("carol")
        sale.wait_for_order("carol", state="unpaid")


def test_installing_without_micromamba_says_what_is_missing(tmp_path):
    result = subprocess.run(["/usr/bin/make", "-f", ROOT / "mk/rabbitmq4.mk", "rabbitmq4"],
                            cwd=tmp_path, env={**os.environ, "PATH": str(tmp_path)},
                            capture_output=True, text=True)
    assert result.returncode != 0 and "Install micromamba" in result.stderr
