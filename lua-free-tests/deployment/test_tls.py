"""rediss:// and amqps:// on the servers' own TLS listeners, and least-privilege users."""
import re
import shlex

import pytest

from harness import count_outcomes, make_buyers
from harness.epochs import start_rebuild, wait_until_reopened
from harness.probe import format_pipeline
from harness.tls import TlsListeners
from stacklib.settings import HOST, ROOT


@pytest.fixture(scope="module")
def tls(stack, tmp_path_factory):
    listeners = TlsListeners(stack, tmp_path_factory.mktemp("tls"))
    yield listeners
    listeners.close()


@pytest.mark.parametrize("overrides, cause", [
    ({"host": HOST}, "IP address mismatch"),
    ({"trusted_service": "amqp"}, "self-signed certificate"),
])
def test_redis_with_the_wrong_certificate_is_refused(probe, tls, overrides, cause):
    client = probe(tls.format_url("redis", **overrides))
    assert client.run_pipeline("PING").status == "unsent"
    assert "certificate is refused" in client.error and cause in client.error


@pytest.mark.parametrize("overrides", [{"host": "localhost"}, {"trusted_service": "redis"}])
def test_a_broker_with_the_wrong_certificate_is_refused(probe, tls, overrides):
    client = probe(tls.format_url("amqp", **overrides))
    assert not client.ensure_connected()
    assert "certificate is refused" in client.error


def test_without_ca_file_only_the_systems_authorities_are_trusted(probe, tls, monkeypatch):
    redis, amqp = (tls.format_url(service).partition("?")[0] for service in ("redis", "amqp"))
    assert probe(redis).run_pipeline("PING").status == "unsent"
    assert not probe(amqp).ensure_connected()
    monkeypatch.setenv("SSL_CERT_FILE", str(tls.files["redis"][0]))
    assert probe(redis).run_pipeline("PING").reply == "PONG"
    monkeypatch.setenv("SSL_CERT_FILE", str(tls.files["amqp"][0]))
    assert probe(amqp).ensure_connected()


def test_large_pipelines_and_messages_pass_over_tls(probe, tls):
    results = probe(tls.format_url("redis")).run_pipelines(*[format_pipeline("ECHO *100000")] * 200,
                                                           timeout_ms=20000)
    assert {result.reply for result in results} == {"*100000"}
    statuses = probe(tls.format_url("amqp")).publish(*["amq.direct nowhere *100000"] * 100,
                                                     timeout_ms=20000)
    assert set(statuses) == {"unrouted"}


def test_a_whole_sale_runs_over_tls_as_the_documented_users(env, tls):
    page = (ROOT / "docs/deployment.md").read_text()
    rules = re.search(r"^user seckill (.*)$", page, re.MULTILINE)[1]
    password = env.settings.get_secret("redis")
    env.redis.execute_command("ACL SETUSER seckill reset " + rules.replace("PASSWORD", password))
    env.redis.execute_command("ACL LOG RESET")
    redis = tls.format_url("redis").replace("default:", "seckill:")
    env.stack.run_rabbitmqctl("add_user", "limited", env.settings.get_secret("rabbitmq"))
    permissions = re.search(r"^rabbitmqctl set_permissions seckill (.*)$", page, re.MULTILINE)[1]
    env.stack.run_rabbitmqctl("set_permissions", "limited", *shlex.split(permissions))
    amqp = tls.format_url("amqp").replace("//seckill:", "//limited:")
    variables = {"SECKILL_REDIS_URL": redis, "SECKILL_AMQP_URL": amqp}
    env.kill_service("worker")
    worker = env.start_worker(**variables)
    node = env.start_nginx(redis=redis, amqp=amqp, location="seckill_limit zone=all;",
                           http="seckill_limit_zone all zone=all:1m rate=100000r/s cluster=2;")

    sale = env.create_sale(stock=3, gate=5, pay_within="601s").route_via(node)
    paid, cancelled = sale.buy_item("alice"), sale.buy_item("bob")
    node.http.send(env.make_notification(paid)).expect(202)
    sale.cancel_order("bob", cancelled["id"]).expect(202)
    sale.wait_for_status(left=2)
    wait_until_reopened(sale, start_rebuild(sale))

    sale.wait_for_order("alice", state="paid")
    assert count_outcomes(sale.request_tokens(make_buyers(5))) == {"200": 5}
    for command in (["migrate"], ["audit", sale.name], ["doctor"], ["sale", "end", sale.name]):
        env.run_cli(*command, variables=variables)
    assert env.redis.acl_log() == []
    assert "REFUSED" not in env.read_log(worker)
