"""Webhooks: delivery to loopback receivers, and the commands and routes that manage endpoints."""
import contextlib
import json
import ssl
import threading

import pytest

from harness import make_buyers, wait_until
from harness.admin import AdminClient
from harness.cli import ExitCode, expect_failure, run_json
from harness.tls import create_certificate
from harness.webhooks import Receiver, verify_with_npm


@pytest.fixture
def start_receiver(env):
    with contextlib.ExitStack() as opened:
        yield lambda *options: opened.enter_context(contextlib.closing(Receiver(*options)))
        env.run_sql("DELETE FROM webhook_endpoints")


@pytest.fixture
def add_endpoint(env, start_receiver):
    """A function that starts a Receiver and sets its `endpoint`. It takes the command's flags."""
    def create_endpoint(*flags, tls_context=None):
        receiver = start_receiver(tls_context)
        receiver.endpoint = run_json(env, "webhooks", "create", receiver.url, *flags)
        return receiver

    return create_endpoint


def wait_for_endpoint(env, receiver, **expected):
    def get_matching_endpoint():
        endpoint = AdminClient(env).get(f"webhooks/{receiver.endpoint['id']}").expect(200)
        return expected.items() <= endpoint.items() and endpoint

    return wait_until(get_matching_endpoint, interval_s=0.1)


def replay_events(env, receiver, *flags):
    env.run_cli("webhooks", "replay", receiver.endpoint["id"], *flags)


def block_responses(receiver):
    """Returns a threading.Event. Until it is set, the receiver responds to no request."""
    resumed = threading.Event()
    receiver.respond = lambda _: (200 if resumed.wait(60) else 500, {})
    return resumed


def test_new_events_arrive_in_order_and_the_npm_library_verifies_them(env, add_endpoint):
    sale = env.create_sale()
    order = sale.buy_item("买家")
    receiver, paid_receiver = add_endpoint(), add_endpoint("--events", "order.paid, sale.drawn")
    sale.buy_item("bob")
    env.pay_order(order).expect(202)
    assert receiver.wait_for_seq(sale, 3) == [2, 3]
    assert paid_receiver.wait_for_seq(sale, 3) == [3]

    deliveries = receiver.get_deliveries(sale)
    verified = verify_with_npm(receiver.endpoint["secret"], deliveries)
    assert verified.returncode == 0, verified.stderr
    assert json.loads(verified.stdout) == sale.list_events()[1:]
    assert deliveries[0].headers["webhook-id"] == deliveries[0].event["id"]
    assert "No matching signature" in verify_with_npm(paid_receiver.endpoint["secret"],
                                                      deliveries).stderr
    assert paid_receiver.endpoint["events"] == ["order.paid", "sale.drawn"]


def test_a_failing_event_is_retried_and_delays_only_its_own_sale(env, add_endpoint):
    receiver, failing, healthy = add_endpoint(), env.create_sale(), env.create_sale()
    receiver.respond = lambda event: (
        (503, {"Retry-After": 2}) if (event["sale"], event["seq"]) == (failing.name, 2)
        else (204, {}))
    for buyer in make_buyers(3):
        failing.buy_item(buyer)
    wait_until(lambda: receiver.get_seqs(failing).count(2) >= 2)
    healthy.buy_item("ann")
    receiver.wait_for_seq(healthy, 1)
    failure = wait_for_endpoint(env, receiver, failing_sales=1, stopped_sales=0)["failure"]
    assert failure.items() >= {"sale": failing.name, "after": 1, "error": "HTTP status 503"}.items()
    wait_until(lambda: env.http.get_metrics()["seckill_webhook_lag_seconds"] > 1)

    receiver.set_response(200)
    seqs = receiver.wait_for_seq(failing, 3)
    assert seqs == [1, *[2] * (len(seqs) - 2), 3]
    first, second = receiver.get_deliveries(failing)[1:3]
    assert second.received_at - first.received_at >= 2
    assert first.headers["webhook-id"] == second.headers["webhook-id"]
    wait_for_endpoint(env, receiver, failure=None, lag_ms=0)
    wait_until(lambda: env.http.get_metrics()["seckill_webhook_lag_seconds"] == 0)


def test_retries_stop_after_three_days_until_a_replay(env, add_endpoint):
    receiver, sale = add_endpoint(), env.create_sale()
    receiver.set_response(500)
    sale.buy_item("ann")
    wait_for_endpoint(env, receiver, failing_sales=1)
    env.run_sql("UPDATE webhook_cursors SET failing_since = failing_since - interval '72 hours'")
    assert wait_for_endpoint(env, receiver, stopped_sales=1)["failure"]["retry_at"] is None
    assert "stopped" in env.run_cli("webhooks", "list").stdout

    receiver.set_response(200)
    receiver.deliveries.clear()
    sale.buy_item("bob")
    replay_events(env, receiver)
    assert receiver.wait_for_seq(sale, 2) == [1, 2]


def test_a_replay_moves_the_cursor_even_during_a_request(env, add_endpoint):
    sale = env.create_sale()
    for buyer in make_buyers(3):
        sale.buy_item(buyer)
    receiver = add_endpoint()
    resumed = block_responses(receiver)
    replay_events(env, receiver, "--sale", sale.name, "--after", 2)
    assert receiver.wait_for_seq(sale, 3) == [3]
    AdminClient(env).post(f"webhooks/{receiver.endpoint['id']}/replay",
                          {"sale": sale.name}).expect(200)
    resumed.set()
    wait_for_endpoint(env, receiver, lag_ms=0)
    assert receiver.get_seqs(sale) == [3, 1, 2, 3]
    assert "latest event" in expect_failure(env, ExitCode.USAGE, "webhooks", "replay",
                                            receiver.endpoint["id"], "--sale", sale.name,
                                            "--after", 4)


def test_an_endpoint_that_never_responds_delays_no_other(env, add_endpoint):
    sales = [env.create_sale() for _ in range(9)]
    for sale in sales:
        sale.buy_item("ann")
    silent, healthy = add_endpoint(), add_endpoint()
    resumed = block_responses(silent)
    for receiver in (silent, healthy):
        env.run_sql("DELETE FROM webhook_cursors WHERE endpoint = %s AND sale = ANY (%s)",
                    receiver.endpoint["id"], [sale.number for sale in sales])
        wait_until(lambda: len(receiver.deliveries) >= 8)
    for sale in sales:
        healthy.wait_for_seq(sale, 1)
    assert len(silent.deliveries) == 8
    assert wait_for_endpoint(env, silent)["failure"] is None  # No request has timed out yet.
    resumed.set()
    assert [silent.wait_for_seq(sale, 1) for sale in sales] == [[1]] * 9


def test_workers_share_the_deliveries_without_duplicates_and_use_no_proxy(env, add_endpoint,
                                                                          start_receiver):
    proxy, receiver = start_receiver(), add_endpoint()
    proxy_url = proxy.url.removesuffix("/hooks")
    variables = {"http_proxy": proxy_url, "all_proxy": proxy_url, "no_proxy": "", "NO_PROXY": ""}
    sales = [env.create_sale(stock=400) for _ in range(2)]
    with env.kill_temporarily("worker"):
        workers = [env.start_worker(**variables) for _ in range(2)]
        for sale in sales:
            sale.wait_for_status()
            sale.post_orders(make_buyers(300))
        for sale in sales:
            assert receiver.wait_for_seq(sale, 300) == list(range(1, 301))

        # A worker that stops stores its progress, so the other repeats nothing.
        replay_events(env, receiver, "--sale", sales[0].name)
        wait_until(lambda: len(receiver.get_seqs(sales[0])) > 300)
        workers[0].stop()
        wait_for_endpoint(env, receiver, lag_ms=0)
        assert receiver.get_seqs(sales[0]) == list(range(1, 301)) * 2
    assert not proxy.deliveries


def test_a_redirect_and_an_untrusted_certificate_are_failures(env, add_endpoint, start_receiver):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*create_certificate(env.directory, "shop", "IP:127.0.0.1"))
    target, redirecting, untrusted = start_receiver(), add_endpoint(), add_endpoint(
        tls_context=context)
    redirecting.set_response(307, {"Location": target.url})
    env.create_sale().buy_item("ann")
    assert "redirect" in wait_for_endpoint(env, redirecting, failing_sales=1)["failure"]["error"]
    assert "certificate" in wait_for_endpoint(env, untrusted, failing_sales=1)["failure"]["error"]
    assert not target.deliveries and not untrusted.deliveries


def test_with_amqp_events_off_only_webhooks_are_delivered(env, add_endpoint):
    receiver, sale = add_endpoint(), env.create_sale()

    def get_published_seq():
        return env.run_sql("SELECT event FROM event_cursors WHERE sale = %s", sale.number)[0][0]

    with env.kill_temporarily("worker"):
        env.start_worker(SECKILL_AMQP_EVENTS="off")
        sale.buy_item("ann")
        receiver.set_response(500)
        sale.buy_item("bob")
        metrics = wait_until(lambda: (values := env.http.get_metrics())[
            "seckill_webhook_lag_seconds"] > 2 and values)
        assert metrics["seckill_event_lag_seconds"] == 0
        assert get_published_seq() == 0 and 1 in receiver.get_seqs(sale)
        env.extra_servers[-1].stop()
    wait_until(lambda: get_published_seq() == 2)
    env.run_cli("webhooks", "list", variables={"SECKILL_AMQP_EVENTS": "off"})
    assert "neither" in expect_failure(env, ExitCode.USAGE, "worker", "--amqp-events", "no")


def test_the_admin_api_manages_endpoints_and_shows_each_secret_once(env, start_receiver):
    admin, url = AdminClient(env), start_receiver().url
    created = admin.post("webhooks", {"url": f"{url}?t=private", "events": ["order.paid"]})
    created = created.expect(201)
    assert created.pop("secret").startswith("whsec_")
    assert admin.post("webhooks", {"url": created["url"]}).status == 409
    for number in range(15):
        admin.post("webhooks", {"url": f"{url}/{number}"}).expect(201)
    assert "at most 16" in admin.post("webhooks", {"url": url}).expect("409 conflict")["detail"]
    listed = admin.list_all("webhooks", limit=7)
    assert len(listed) == 16 and listed[0] == created
    assert listed == run_json(env, "webhooks", "list")
    assert "private" not in json.dumps(admin.list_all("changes"))

    admin.send("DELETE", f"webhooks/{created['id']}").expect(200)
    env.run_cli("webhooks", "delete", listed[1]["id"])
    assert admin.list_all("webhooks") == listed[2:]
    for unknown in (created["id"], "first", 2 ** 40):
        admin.get(f"webhooks/{unknown}").expect("404 not_found")
    expect_failure(env, ExitCode.NOT_FOUND, "webhooks", "delete", created["id"])


def test_invalid_input_names_its_field_and_changes_nothing(env, add_endpoint):
    admin, receiver = AdminClient(env), add_endpoint()
    url, replay = f"{receiver.url}/2", f"webhooks/{receiver.endpoint['id']}/replay"
    for path, body, field in [
            *(("webhooks", {"url": invalid}, "url") for invalid in (
                "", "http://", url.removeprefix("http://"), url.replace("http", "ftp"),
                url.replace("//", "//ann:password@"), f"{url} 3", url + "x" * 255)),
            *(("webhooks", {"url": url, "events": invalid}, "events") for invalid in (
                [], ["order.payed"], [1], "order.paid")),
            (replay, {"after": 1}, "after"), (replay, {"unmatched": True, "after": -1}, "after"),
            (replay, {"sale": "any", "unmatched": True}, "unmatched")]:
        assert admin.post(path, body).expect("400 bad_request")["field"] == field, body
    admin.post(replay, {"sale": "unknown"}).expect("404 not_found")
    assert "--events" in expect_failure(env, ExitCode.USAGE, "webhooks", "create", url,
                                        "--events", "")
    assert len(admin.list_all("webhooks")) == 1
