"""`seckill_metrics` and the alert rules, validated by promtool."""
import json
import re
import subprocess

import pytest

from harness import make_buyers, wait_until
from harness.queue import PARKED_QUEUE
from stacklib.settings import ROOT

RULES = ROOT / "conf/alerts.yml"
REPORT_AGE = "seckill_worker_report_age_seconds"
WITHOUT_ORDER = "seckill_refunds_due_without_order"
UNMATCHED = "seckill_payments_unmatched"


def run_promtool(*arguments, **options):
    result = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def wait_for_metric(client, name, value):
    wait_until(lambda: client.get_metrics().get(name) == value)


@pytest.mark.quick
def test_the_endpoint_passes_promtool_and_matches_the_docs_and_rules(env):
    env.create_sale(items=['尺码 "M" \\=1']).buy_item("ann")
    wait_until(lambda: REPORT_AGE in env.http.get_metrics())
    text = env.http.get("/metrics").body.decode()
    run_promtool("check", "metrics", input=text)
    assert r'item="尺码 \"M\" \\"} 1' in text

    served = dict(re.findall(r"^# TYPE (\w+) (\w+)", text, re.MULTILINE))
    docs, rules = (ROOT / "docs/metrics.md").read_text(), RULES.read_text()
    assert dict(re.findall(r"^\| `(seckill_\w+)` \| (\w+)", docs, re.MULTILINE)) == served
    assert set(re.findall(r"seckill_\w+", rules)) <= served.keys()
    assert re.findall(r"alert: (\w+)", rules) == re.findall(r"^\| `(Seckill\w+)", docs, re.M)


@pytest.mark.quick
def test_counts_follow_requests_and_stock(env):
    sale = env.create_sale(stock=30)
    sale.wait_for_status()
    before = env.http.get_metrics()
    sale.post_orders(make_buyers(30))
    sale.wait_for_status(left=0)
    sale.post_orders(make_buyers(50))
    after = env.http.get_metrics()

    def get_increase(name):
        return after[f"seckill_{name}"] - before.get(f"seckill_{name}", 0)

    for result, count in (("accepted", 30), ("repeat", 30), ("all_held", 20)):
        assert get_increase(f'requests_total{{route="order",result="{result}"}}') == count
    assert get_increase('request_duration_seconds_count{route="order"}') == 80
    assert get_increase('request_duration_seconds_sum{route="order"}') > 0
    assert get_increase("batch_size_sum") == 30 and 1 <= get_increase("batch_size_count") <= 30
    item = f'{{sale="{sale.name}",item="default"}}'
    assert (before[f"seckill_left_units{item}"], after[f"seckill_stock_units{item}"]) == (30, 30)
    wait_for_metric(env.http, f"seckill_left_units{item}", 0)
    wait_for_metric(env.http, "seckill_window_in_flight", 0)


def test_the_window_and_connection_gauges_show_an_outage(env):
    sale, redis, amqp = env.create_sale(), env.start_proxy("redis"), env.start_proxy("amqp")
    node = env.start_nginx(redis=redis.url, amqp=amqp.url, http="seckill_window 1;").http
    available = f'seckill_sale_available{{sale="{sale.name}"}}'
    wait_for_metric(node, available, 1)
    assert node.get_metrics()["seckill_window_size"] == 1

    amqp.inject_fault("hold")
    sent = [node.connect().send(sale.make_order_request(buyer)) for buyer in make_buyers(3)]
    wait_for_metric(node, "seckill_window_waiting", 2)
    assert node.get_metrics()["seckill_window_in_flight"] == 1
    amqp.clear_faults()
    for connection in sent:
        connection.receive()
        connection.close()

    for backend, proxy in (("amqp", amqp), ("redis", redis)):
        wait_for_metric(node, f'seckill_link_up{{link="{backend}"}}', 1)
        proxy.inject_fault("cut")
        wait_for_metric(node, f'seckill_link_up{{link="{backend}"}}', 0)
    wait_for_metric(node, available, 0)
    redis.clear_faults()
    wait_for_metric(node, available, 1)


def test_workers_report_refunds_parked_messages_and_the_report_ages_without_them(env):
    sale = env.create_sale()
    order = sale.buy_item("ann")
    (due,), = env.run_sql("SELECT count(*) FROM payments WHERE status = 'refund_due'")
    env.pay_order(order, payment=sale.name, amount=1).expect(202)
    with env.open_channel() as channel:
        channel.queue_purge(PARKED_QUEUE)
        channel.basic_publish("seckill", "seckill.queue.0", b"not a message")
        wait_for_metric(env.http, "seckill_refunds_due", due + 1)
        wait_for_metric(env.http, "seckill_parked_messages", 1)
        channel.queue_purge(PARKED_QUEUE)
    env.http.send(env.make_notification(order, "payment.refunded", payment=sale.name,
                                        amount=1)).expect(202)
    wait_for_metric(env.http, "seckill_refunds_due", due)
    wait_for_metric(env.http, "seckill_parked_messages", 0)

    with env.kill_temporarily("worker"):
        sale.post_order("bob").expect(202)
        wait_until(lambda: env.http.get_metrics()[REPORT_AGE] > 2)
    wait_until(lambda: env.http.get_metrics()[REPORT_AGE] < 2)


def test_unmatched_and_disputed_payments_are_counted_apart_from_refunds(env):
    sale = env.create_sale()
    order = sale.buy_item("ann")
    (due, unmatched, disputed), = env.run_sql(
        "SELECT count(*) FILTER (WHERE status = 'refund_due'), count(*) FILTER "
        "(WHERE status = 'unmatched'), count(*) FILTER (WHERE dispute = 'open') FROM payments")
    env.pay_order({**order, "id": "unknown"}).expect(202)
    for type in ("payment.succeeded", "payment.disputed"):
        env.pay_order(order, payment=sale.name, type=type).expect(202)
    wait_for_metric(env.http, UNMATCHED, unmatched + 1)
    wait_for_metric(env.http, "seckill_payments_disputed", disputed + 1)
    assert env.http.get_metrics()["seckill_refunds_due"] == due


def test_a_stalled_worker_shows_as_an_ageing_backlog(env):
    sale = env.create_sale()
    with sale.lock_change_log():
        sale.post_order("ann").expect(202)
        wait_until(lambda: env.http.get_metrics()["seckill_backlog_age_seconds"] > 0.5)
        assert env.http.get_metrics()["seckill_backlog_messages"] >= 1
    wait_for_metric(env.http, "seckill_backlog_messages", 0)


def test_each_alert_fires_for_its_own_fault_alone(tmp_path):
    healthy = {REPORT_AGE: 1, "seckill_backlog_age_seconds": 0, "seckill_parked_messages": 0,
               "seckill_refunds_due": 0, WITHOUT_ORDER: 0, 'seckill_link_up{link="redis"}': 1,
               'seckill_link_up{link="amqp"}': 1, 'seckill_sale_available{sale="a"}': 1}
    cases = [(None, {}),
             ("SeckillWorkerSilent", {REPORT_AGE: 60}),
             ("SeckillWorkerSilent", {REPORT_AGE: "_"}),
             ("SeckillWorkerStalled", {"seckill_backlog_age_seconds": 45}),
             ("SeckillEventsLagging", {"seckill_event_lag_seconds": 400}),
             (None, {"seckill_event_lag_seconds": 200}),
             ("SeckillWebhooksLagging", {"seckill_webhook_lag_seconds": 400}),
             ("SeckillLinkDown", {'seckill_link_up{link="amqp"}': 0}),
             ("SeckillSaleUnavailable", {'seckill_sale_available{sale="a"}': 0}),
             ("SeckillMessagesParked", {"seckill_parked_messages": 1}),
             ("SeckillRefundsDue", {"seckill_refunds_due": 2}),
             ("SeckillRefundsDue", {"seckill_refunds_due": 8, WITHOUT_ORDER: 7}),
             (None, {"seckill_refunds_due": 7, WITHOUT_ORDER: 7}),
             (None, {UNMATCHED: "7 6x9"}),
             ("SeckillPaymentsWithoutOrder",
              {UNMATCHED: "7 8x9"})]
    tests = [{
        "interval": "1m",
        "input_series": [{"series": series, "values": f"{value} " * 10}
                         for series, value in {**healthy, **overrides}.items()],
        "promql_expr_test": [{
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "8m",
            "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else []}],
    } for alert, overrides in cases]

    run_promtool("check", "rules", RULES)
    (tmp_path / "cases.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))
    run_promtool("test", "rules", tmp_path / "cases.yml")
