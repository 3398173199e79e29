"""The Redis client in isolation, against one real server: pipelines, retries and timeouts."""
import signal
import threading

import pytest

from harness import Proxy, wait_until
from harness.ports import find_free_port
from harness.probe import format_pipeline
from stacklib.redis import Redis
from stacklib.server import configure_and_launch
from stacklib.settings import HOST, Settings


@pytest.fixture
def server(tmp_path):
    redis = Redis(Settings(tmp_path, base_port=find_free_port() - 2), 0)
    configure_and_launch([redis])
    redis.wait_until_ready()
    redis.url = redis.settings.redis_url
    yield redis
    redis.kill()


@pytest.fixture
def proxy(server):
    opened = Proxy(server.ports[0], server.url)
    yield opened
    opened.close()


def retry_until_replied(client, *commands):
    return wait_until(lambda: (result := client.run_pipeline(*commands)).status == "succeeded"
                      and result)


def test_pipelines_run_in_order_and_fail_independently(probe, server):
    results = probe(server.url).run_pipelines(
        format_pipeline("INCR a"), format_pipeline("MULTI", "INCR a", "HSET a b c", "EXEC"),
        format_pipeline("GET a"), format_pipeline())
    assert [result.status for result in results] == [
        "succeeded", "rejected", "succeeded", "succeeded"]
    assert results[2].reply == "2"


def test_replies_of_mixed_types_are_parsed_at_any_depth(probe, server):
    client = probe(server.url)
    commands = ["MULTI", "SET word QUEUED", "MGET none word", "DEL bits",
                "BITFIELD bits GET i8 0 INCRBY i8 0 1 INCRBY i8 0 1 INCRBY i8 0 -3", "EXEC"]
    assert client.run_pipeline(*commands).reply == "OK QUEUED 0 0 1 2 -1"
    assert client.run_pipeline(*commands).reply == "OK QUEUED 1 0 1 2 -1"


def test_a_pipeline_far_larger_than_the_socket_buffers_completes(probe, server):
    results = probe(server.url).run_pipelines(*[format_pipeline("ECHO *200000")] * 300,
                                              timeout_ms=20000)
    assert {result.reply for result in results} == {"*200000"}


def test_the_database_and_the_password_file_of_the_url_are_used(probe, server):
    password = server.home / "password"
    password.write_text(f"\ufeff{server.settings.get_secret('redis')}\r\n")
    probe(f"redis://localhost:{server.ports[0]}/3?password_file={password}").run_pipeline("SET a 1")
    assert "db3:keys=1" in server.call("INFO keyspace")


def test_a_connection_closed_while_idle_fails_only_the_pipeline_pinned_to_it(probe, server):
    client = probe(server.url)
    first = client.run_pipeline("WATCH a")
    assert client.run_pipeline("UNWATCH", pinned=first.connection).status == "succeeded"
    server.call("CLIENT KILL TYPE normal")

    pinned, unpinned = client.run_pipelines(format_pipeline("INCR a", pinned=first.connection),
                                            format_pipeline("INCR a"))
    assert (pinned.status, unpinned.status, unpinned.reply) == ("unsent", "succeeded", "1")
    assert unpinned.instance == first.instance


@pytest.mark.parametrize("fault", ["drop_replies", "hold_replies"])
def test_a_pipeline_that_may_have_run_is_not_resent(probe, proxy, fault):
    client = probe(proxy.url)
    client.run_pipeline("PING")
    proxy.add_trigger(b"INCR", fault)
    assert client.run_pipeline("INCR a", timeout_ms=800).status == "unknown"
    proxy.clear_faults()
    assert retry_until_replied(client, "MGET a a").reply == "1 1"


def test_a_pipeline_for_an_instance_that_restarted_stays_unsent(probe, server):
    client = probe(server.url)
    before = client.run_pipeline("PING").instance
    server.kill()
    assert client.run_pipeline("PING").status == "unsent"
    assert "Connection refused" in client.error
    server.start()

    after = retry_until_replied(client, "PING").instance
    assert after not in (0, before)
    stale, fresh = client.run_pipelines(format_pipeline("INCR a", instance=before),
                                        format_pipeline("INCR a", instance=after))
    assert (stale.status, stale.instance, fresh.reply) == ("unsent", after, "1")


def test_an_eviction_between_two_checks_changes_the_instance(probe, server):
    client = probe(server.url)
    before = client.run_pipeline("SET a *4000000").instance
    server.call("CONFIG SET maxmemory-policy allkeys-random maxmemory 1")
    wait_until(lambda: server.call("DBSIZE") == "0")
    server.call("CONFIG SET maxmemory-policy noeviction maxmemory 0")
    wait_until(lambda: client.run_pipeline("PING").instance not in (0, before))


@pytest.mark.parametrize("change, advice", [
    ("CONFIG SET maxmemory-policy volatile-lru", "set maxmemory-policy noeviction"),
    ("REPLICAOF 127.0.0.1 {port}", 'INFO role is "slave"'),
    ("ACL SETUSER default -info", "NOPERM"),
])
def test_a_server_that_becomes_unusable_is_rejected_with_advice(probe, server, change, advice):
    client = probe(server.url)
    assert client.run_pipeline("INCR a").status == "succeeded"
    server.call(change.format(port=find_free_port()))
    wait_until(lambda: client.run_pipeline("INCR a").status == "unsent")
    assert advice in client.error and f"{HOST}:{server.ports[0]}" in client.error


@pytest.mark.parametrize("login, code", [("", "NOAUTH"), ("default:hunter2@", "WRONGPASS")])
def test_an_authentication_error_omits_the_password(probe, server, login, code):
    client = probe(f"redis://{login}{HOST}:{server.ports[0]}")
    assert client.run_pipeline("PING").status == "unsent"
    assert code in client.error and "password" in client.error and "hunter2" not in client.error


def test_a_frozen_server_causes_one_timeout_and_then_fails_fast(probe, server):
    client = probe(server.url)
    client.run_pipeline("PING")
    server.freeze()
    assert client.run_pipeline("PING", timeout_ms=200).status == "unknown"
    for _ in range(20):
        assert client.run_pipeline("PING", timeout_ms=20000).status == "unsent"
        assert client.elapsed_s < 0.9
    server.thaw()
    retry_until_replied(client, "PING")


def test_cancelling_ends_a_wait(probe, server):
    client = probe(server.url)

    def cancel_once_blocked():
        wait_until(lambda: "blocked_clients:1" in server.call("INFO clients"))
        client.child.send_signal(signal.SIGUSR1)

    threading.Thread(target=cancel_once_blocked).start()
    assert client.run_pipeline("BLPOP a 0", timeout_ms=600000).status == "unknown"
    assert "cancelled" in client.error
