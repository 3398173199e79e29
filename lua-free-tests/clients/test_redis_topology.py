"""The Redis client in isolation: topology discovery with Sentinel and Cluster."""
import contextlib
import time

import pytest

from harness import start_private_stack, wait_until
from harness.cluster import SlotMigration, find_slot_owner
from harness.ports import find_free_port
from harness.probe import format_pipeline
from stacklib.settings import HOST, SENTINEL_NAME


def prepend_dead_host(url):
    return url.replace("@", f"@{HOST}:{find_free_port()},")


@contextlib.contextmanager
def freeze_servers(*servers):
    for server in servers:
        server.freeze()
    try:
        yield
    finally:
        for server in servers:
            server.thaw()


class TestSentinel:
    @pytest.fixture(scope="class")
    def redis(self, tmp_path_factory):
        with start_private_stack(tmp_path_factory, topology="sentinel", only=["redis"]) as started:
            yield started

    def test_dead_and_frozen_sentinels_are_skipped(self, probe, redis):
        with freeze_servers(*redis.sentinels[:2]):
            client = probe(prepend_dead_host(redis.settings.redis_url))
            result = client.run_pipeline("SET a 1", timeout_ms=900)
            assert result.status == "succeeded", client.error

    def test_an_unknown_name_is_explained(self, probe, redis):
        client = probe(redis.settings.redis_url.replace(f"/{SENTINEL_NAME}?", "/other?"))
        assert client.run_pipeline("PING").status == "unsent"
        assert 'monitored under the name "other"' in client.error

    def test_a_failover_is_followed_while_the_old_primary_still_replies(self, probe, redis):
        client, old = probe(redis.settings.redis_url), redis.find_server("redis")
        before = client.run_pipeline("PING").instance
        # Sentinel can then neither demote it nor close its clients.
        old.call("ACL SETUSER default -replicaof -slaveof -client")
        redis.sentinels[0].call("SENTINEL FAILOVER", SENTINEL_NAME)

        wait_until(lambda: client.run_pipeline("PING").instance not in (0, before))
        assert client.run_pipeline("SET moved yes").status == "succeeded"
        assert old.is_primary() and old.call("GET moved") is None

    # Last, because a Sentinel that was frozen for so long does nothing for the next 30 s.
    def test_commands_succeed_with_every_sentinel_frozen(self, probe, redis):
        client = probe(redis.settings.redis_url)
        client.run_pipeline("PING")
        with freeze_servers(*redis.sentinels):
            # Long enough for the client to query them, time out, and query again.
            deadline = time.monotonic() + 2.5
            while time.monotonic() < deadline:
                assert client.run_pipeline("PING", timeout_ms=900).reply == "PONG", client.error
                time.sleep(0.01)


class TestCluster:
    @pytest.fixture(scope="class")
    def redis(self, tmp_path_factory):
        with start_private_stack(tmp_path_factory, topology="cluster", only=["redis"]) as started:
            yield started

    def test_every_key_is_routed_to_its_owner_without_a_redirect(self, probe, redis):
        keys = [*(f"key{number}" for number in range(500)), "{}x", "a{b}c", "a{{b}}", "a{b", "é"]
        client = probe(prepend_dead_host(redis.settings.redis_url))
        results = client.run_pipelines(*(format_pipeline(f"INCR {key}", "TIME") for key in keys))
        assert not client.error
        assert len({result.instance for result in results}) == 3
        assert not any("MOVED" in node.call("INFO errorstats") for node in redis.redis_nodes)

    def test_closing_a_connection_used_only_for_discovery_fails_no_pipeline(self, probe, redis):
        client, seed_node = probe(redis.settings.redis_url), redis.redis_nodes[0]
        key_by_is_on_seed = {find_slot_owner(redis, key) is seed_node: key
                             for key in map(str, range(10))}
        client.run_pipeline(f"GET {key_by_is_on_seed[False]}")
        assert seed_node.call("CLIENT KILL TYPE normal") != "0"
        assert client.run_pipeline(
            f"GET {key_by_is_on_seed[True]}").status == "succeeded", client.error

    def test_a_transaction_runs_once_or_not_at_all_while_its_slot_moves(self, probe, redis):
        client = probe(redis.settings.redis_url)
        both = ("TIME", "MULTI", "INCR {m}a", "INCR {m}b", "EXEC")
        before = client.run_pipeline(*both)
        migration = SlotMigration(redis, "{m}")
        assert client.run_pipeline(*both).reply == "2 2"
        migration.move_keys(1)
        assert client.run_pipeline(*both).status == "rejected"
        assert "the slot is being moved" in client.error
        migration.finish()

        after = client.run_pipeline(*both)
        assert (after.status, after.reply) == ("succeeded", "3 3")
        assert client.run_pipeline(*both, instance=before.instance).status == "unsent"

    def test_a_partly_executed_pipeline_is_not_resent_after_a_redirect(self, probe, redis):
        client = probe(redis.settings.redis_url)
        source = find_slot_owner(redis, "{p}")
        staying = next(key for key in map(str, range(100)) if find_slot_owner(redis, key) is source)
        client.run_pipeline("GET {p}")
        SlotMigration(redis, "{p}").finish()

        assert client.run_pipeline(f"INCR {staying}", "GET {p}", key="{p}").status == "rejected"
        assert source.call("GET", staying) == "1"

    def test_a_frozen_node_delays_the_others_only_once_and_is_then_replaced(self, probe, redis):
        client, frozen_node = probe(redis.settings.redis_url), find_slot_owner(redis, "0")
        other = next(key for key in map(str, range(100))
                     if find_slot_owner(redis, key) is not frozen_node)
        pair = format_pipeline("INCR 0"), format_pipeline(f"INCR {other}")
        client.run_pipelines(*pair)

        def is_replaced():
            on_frozen, on_healthy = client.run_pipelines(*pair, timeout_ms=20000)
            assert on_healthy.status == "succeeded" and client.elapsed_s < 0.9, client.error
            return on_frozen.status == "succeeded"

        with freeze_servers(frozen_node):
            assert [result.status
                    for result in client.run_pipelines(*pair, timeout_ms=300)][1] == "succeeded"
            wait_until(is_replaced)
