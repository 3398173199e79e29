"""Two nginx nodes and two workers on replicated servers, which fail in the middle of a sale."""
import contextlib
import json
import time

import pytest

from harness import start_private_stack, wait_until
from harness.cluster import SlotMigration, find_slot_owner
from harness.database import Standby
from harness.epochs import get_rebuild_state
from harness.load_generator import LoadGenerator
from harness.sale import CATALOG_KEY
from stacklib.server import configure_and_launch, start_all, stop_all
from stacklib.settings import Settings

STOCK = 100_000
TAKEOVER_S = 10


@contextlib.contextmanager
def run_load_during(env, sale):
    """All nodes sell before and after the fault, and every 202 of theirs is kept."""
    loads = [LoadGenerator(sale.route_via(node), threads=1) for node in env.nodes]
    with contextlib.ExitStack() as running:
        for load in loads:
            running.enter_context(load).wait_for_status(202, count=5)
        yield
        for load in loads:
            load.wait_for_status(202, count=5, timeout_s=60)
    for load in loads:
        assert load.outcomes <= {"202", "503 unavailable", "503 busy"}
        load.assert_accepted_orders_stored()


def get_sale_number(sale):
    return sale.env.run_sql("SELECT number FROM sales WHERE name = %s", sale.name)[0][0]


def wait_until_rebuilt(sale, epoch):
    wait_until(lambda: (state := get_rebuild_state(sale))[0] > epoch and state[1] == "open",
               timeout_s=60, interval_s=0.1)


class TestSentinel:
    @pytest.fixture(scope="class")
    def stack(self, tmp_path_factory):
        with start_private_stack(tmp_path_factory, topology="sentinel") as started:
            yield started

    def test_any_node_serves_any_step(self, env):
        one, other = map(env.create_sale(stock=2, gate=2).route_via, env.nodes)
        token = one.request_token("alice").expect(200)["token"]
        order = other.post_order("alice", token=token).expect(202)
        assert one.post_order("alice", token=token).expect(200)["id"] == order["id"]
        one.wait_for_order("alice", state="unpaid")

        with one.http.connect() as waiting:
            waiting.send(one.make_request("GET", "order?while=unpaid", "alice"))
            other.http.send(env.make_notification(order)).expect(202)
            assert waiting.receive().expect(200)["state"] == "paid"
        other.cancel_order("bob", one.buy_item("bob")["id"]).expect(202)
        one.wait_for_order("bob", state="cancelled")

    def test_either_worker_takes_over_all_queues_from_the_other(self, env):
        sales = [env.create_sale() for _ in range(4)]
        assert len({sale.number % 4 for sale in sales}) == 4
        for worker in env.stack.workers:
            with env.kill_temporarily(worker.name):
                killed_at = time.monotonic()
                for sale in sales:
                    sale.buy_item(worker.name)
                assert time.monotonic() - killed_at < TAKEOVER_S

    def test_nodes_can_be_restarted_one_at_a_time_without_a_refusal(self, env):
        sale = env.create_sale(stock=STOCK)
        for nginx, worker, other in zip(env.stack.nginx_nodes, env.stack.workers,
                                        reversed(env.nodes)):
            with LoadGenerator(sale.route_via(other)) as load:
                for server in (worker, nginx):
                    load.wait_for_status(202)
                    server.stop()
                    env.start_service(server.name)
                load.wait_for_status(202)
            assert load.outcomes == {"202"}
            load.assert_accepted_orders_stored()

    def test_a_redis_failover_leads_to_a_rebuild_and_loses_no_order(self, env):
        sale = env.create_sale(stock=STOCK)
        epoch, primary = sale.epoch, env.stack.find_server("redis")
        with run_load_during(env, sale):
            primary.kill()
            wait_until_rebuilt(sale, epoch)
        assert env.stack.find_server("redis") is not primary

    @pytest.fixture
    def standby(self, stack, monkeypatch):
        """A synchronous standby, which comes first in the database URL that everything uses."""
        server = Standby(stack.settings, "standby")
        configure_and_launch([server])
        server.wait_until_ready()
        url = stack.settings.database_url.replace("@", f"@{server.address},")
        monkeypatch.setattr(Settings, "database_url", f"{url}&target_session_attrs=read-write")
        for worker in stack.workers:
            worker.env = {"SECKILL_DATABASE_URL": url}
        stop_all(stack.workers)
        start_all(stack.workers)
        yield server
        server.kill()

    # Last, because the stack's own PostgreSQL is no longer the primary afterwards.
    def test_workers_skip_a_standby_and_follow_its_promotion(self, standby, env):
        env.run_sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
        env.run_sql("SELECT pg_reload_conf()")
        wait_until(lambda: env.run_sql("SELECT sync_state FROM pg_stat_replication") == [("sync",)])
        sale = env.create_sale(stock=STOCK)
        with run_load_during(env, sale):
            sale.buy_item("before")
            env.kill_service("postgres")
            standby.promote()
            sale.buy_item("after")


class TestCluster:
    @pytest.fixture(scope="class")
    def stack(self, tmp_path_factory):
        with start_private_stack(tmp_path_factory, topology="cluster") as started:
            yield started

    def test_a_live_sale_is_rebuilt_where_its_slot_has_moved(self, env):
        sale = env.create_sale(stock=STOCK)
        number, epoch = get_sale_number(sale), get_rebuild_state(sale)[0]
        with run_load_during(env, sale):
            migration = SlotMigration(env.stack, number)
            migration.move_keys(2)
            wait_until(lambda: sale.post_order("caught").status == 503)
            migration.finish()
            wait_until_rebuilt(sale, epoch)
        assert migration.target.call(f"EXISTS seckill:{{{number}}}:sale") == "1"

    def test_a_failover_loses_no_order_and_does_not_affect_sales_on_other_nodes(self, env):
        def create_sale_on(predicate):
            sales = (env.create_sale(stock=STOCK) for _ in range(20))
            return next(sale for sale in sales
                        if predicate(find_slot_owner(env.stack, get_sale_number(sale))))

        # The hardest case: this node also owns the catalog.
        failing_node = find_slot_owner(env.stack, CATALOG_KEY)
        sale = create_sale_on(lambda owner: owner is failing_node)
        epoch = get_rebuild_state(sale)[0]
        unaffected = LoadGenerator(create_sale_on(lambda owner: owner is not failing_node),
                                   threads=1)
        with unaffected, run_load_during(env, sale):
            failing_node.kill()
            wait_until_rebuilt(sale, epoch)
        assert unaffected.outcomes == {"202"}
        unaffected.assert_accepted_orders_stored()


@pytest.mark.heavy
class TestThreeBrokers:
    @pytest.fixture(scope="class")
    def stack(self, tmp_path_factory):
        with start_private_stack(tmp_path_factory, brokers=3) as started:
            yield started

    def test_losing_the_leader_of_the_sales_queue_loses_no_order(self, env):
        sale = env.create_sale(stock=STOCK)
        name = sale.queue_name
        queues = json.loads(env.stack.run_rabbitmqctl("list_queues", "--formatter=json", "name",
                                                      "leader", "members"))
        assert {len(queue["members"]) for queue in queues} == {3}
        leader = next(queue["leader"] for queue in queues if queue["name"] == name)

        # With the workers stopped and Redis flushed, these orders exist only in the queue.
        with run_load_during(env, sale):
            stop_all(env.stack.workers)
            wait_until(lambda: env.get_queue_length(name) >= 5)
            next(broker for broker in env.stack.brokers
                 if broker.build_environment()["RABBITMQ_NODENAME"] == leader).kill()
            epoch = sale.epoch
            env.redis.flushall()
            start_all(env.stack.workers)
            wait_until_rebuilt(sale, epoch)
