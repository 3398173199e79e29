"""The deployment under test: two nginx nodes and two workers, each behind proxies of its own."""
import contextlib
import shutil
import threading
from dataclasses import dataclass, field

from harness import Environment, Proxy, wait_until
from harness.cluster import find_slot_owner
from harness.environment import UNLIMITED_RATE
from harness.proxy import REPLIES, REQUESTS
from stacklib.postgres import Postgres
from stacklib.redis import CLUSTER_PRIMARIES, NODE_COUNTS
from stacklib.server import stop_all
from stacklib.settings import HOST, SENTINEL_NAME, Settings
from stacklib.stack import Stack

TIMEOUT_S = 60
QUEUE_COUNT = 4
STANDBY_PORT_OFFSET = 58

# Stages of an order, identified by bytes that pass a proxy: (service, bytes, direction).
RESERVE = ("redis", b"\r\nCOPY\r\n", REQUESTS)
PUBLISH = ("amqp", b"orders.", REQUESTS)
COMMIT = ("postgres", b"COMMIT\0", REQUESTS)
COMMITTED = ("postgres", b"COMMIT\0", REPLIES)

# How Sentinel, CLUSTER SLOTS and MOVED name a node.
REDIS_ADDRESS_FORMS = ("{}\r\n$5\r\n{}\r\n", "{}\r\n:{}\r\n", "{}:{}\r\n")


class TwoNodeSettings(Settings):
    """Two nginx nodes, two workers and two PostgreSQL servers, of which either is the primary."""

    node_count = 2

    def get_port(self, role, index=0):
        if (role, index) == ("postgres", 1):
            return self.base_port + STANDBY_PORT_OFFSET
        return super().get_port(role, index)

    @property
    def database_url(self):
        url = super().database_url.replace(self.get_address("postgres"),
                                           self.get_addresses("postgres", 2))
        return f"{url}&target_session_attrs=read-write"


@dataclass
class ProxiedSettings(TwoNodeSettings):
    """The settings of one program, in which every server's address is that of a proxy."""

    proxies: dict = field(default_factory=dict)

    def __post_init__(self):
        super().__post_init__()
        counts = {"redis": NODE_COUNTS[self.topology], "amqp": self.brokers, "postgres": 2,
                  "sentinel": 3 if self.topology == "sentinel" else 0}
        self.proxies = {role: [Proxy(self.get_port(role, index)) for index in range(count)]
                        for role, count in counts.items()}
        if self.topology != "single":
            rewrites = {
                form.format(HOST, proxy.target_port).encode():
                form.format(HOST, proxy.port).encode()
                for proxy in self.proxies["redis"] for form in REDIS_ADDRESS_FORMS}
            for proxy in self.proxies["redis"] + self.proxies["sentinel"]:
                proxy.rewrites = rewrites

    def get_address(self, role, index=0):
        if role not in self.proxies:
            return super().get_address(role, index)
        return f"{HOST}:{self.proxies[role][index].port}"


def list_proxies(programs, *roles):
    return [proxy for program in programs for role in roles
            for proxy in program.settings.proxies[role]]


@contextlib.contextmanager
def pause_at(trigger, programs, timeout_s=1):
    """Runs the block while the first of these programs to reach `trigger` is blocked there.

    Yields whether one did: an overlapping fault may have stopped the traffic.
    """
    role, pattern, direction = trigger
    reached, released = threading.Event(), threading.Event()

    def block_until_released(_):
        reached.set()
        released.wait()

    for proxy in list_proxies(programs, role):
        proxy.add_trigger(pattern, block_until_released, direction)
    try:
        yield reached.wait(timeout_s)
    finally:
        released.set()


class ChaosEnvironment:
    def __init__(self, directory, **options):
        settings = TwoNodeSettings(directory, rate=UNLIMITED_RATE, **options)
        # REDIS_ADDRESS_FORMS matches only ports of five digits.
        assert settings.base_port >= 10000, f"base_port {settings.base_port} must have 5 digits"
        self.topology = settings.topology
        self.stack = Stack(settings)
        self.nginx_nodes, self.workers = self.stack.nginx_nodes, self.stack.workers
        [self.postgres_primary] = self.stack.databases
        self.postgres_standby = Postgres(settings, "postgres2", settings.get_port("postgres", 1))
        self.servers = [*self.stack.servers, self.postgres_standby]
        self.snapshots = {node.name: [] for node in self.stack.redis_nodes}
        for program in self.stack.programs:
            program.settings = ProxiedSettings(**vars(settings))

    def __enter__(self):
        self.stack.up()
        with contextlib.ExitStack() as cleanups:
            cleanups.push(self)
            self.env = Environment(self.stack, self.stack.settings.dir)
            self.env.log_offsets.clear()
            self.env.run_sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
            self.create_postgres_standby()
            self.env.run_sql("SELECT pg_reload_conf()")
            cleanups.pop_all()
        return self

    def __exit__(self, *_):
        for server in reversed(self.servers):
            server.kill()
            shutil.rmtree(server.home / "data", ignore_errors=True)
        for proxy in list_proxies(self.stack.programs, "redis", "sentinel", "amqp", "postgres"):
            proxy.close()

    def create_postgres_standby(self):
        self.postgres_standby.configure_as_standby(self.postgres_primary.ports[0])
        self.postgres_standby.start()

    def promote_postgres_standby(self):
        """The primary must be down. It is replaced by a standby, for which commits wait."""
        self.postgres_standby.promote()
        self.postgres_primary, self.postgres_standby = self.postgres_standby, self.postgres_primary
        self.create_postgres_standby()

    def choose_primary(self, rng):
        """In a cluster, picks the primary of one of the first sales, which cover all primaries."""
        if self.topology == "cluster":
            return find_slot_owner(self.stack, f"{{{rng.randint(1, QUEUE_COUNT)}}}")
        return self.stack.find_server("redis")

    def take_snapshot(self, node):
        node.call("SAVE")
        saved = self.snapshots[node.name]
        saved.append((node.home / "dump.rdb").rename(node.home / f"old-{len(saved)}.rdb"))

    def is_redis_healthy(self):
        """Whether replication has converged, so that Redis can survive another failover."""
        nodes = self.stack.redis_nodes
        primaries = [node for node in nodes if node.is_primary()]
        if len(primaries) != (CLUSTER_PRIMARIES if self.topology == "cluster" else 1):
            return False
        if not all("master_link_status:up" in node.call("INFO replication")
                   for node in nodes if node not in primaries):
            return False
        if self.topology == "cluster":
            views = [node.call("CLUSTER NODES") for node in nodes]
            return all(view.count("slave") == len(nodes) - len(primaries) and "fail" not in view
                       and view.count(" connected") == len(nodes) for view in views)
        return all(
            is_sentinel_converged(sentinel, primaries[0]) for sentinel in self.stack.sentinels)

    def wait_until_redis_healthy(self):
        def is_healthy():
            with contextlib.suppress(OSError):
                return self.is_redis_healthy()

        wait_until(is_healthy, TIMEOUT_S, interval_s=0.2)

    def list_crashes(self):
        return [f"{server.name} crashed" for server in self.servers if server.crashed]

    def stop_programs(self):
        """Stops nginx and the workers. Returns the alerts and leaked secrets in their logs."""
        stop_all(self.stack.programs)
        with contextlib.redirect_stdout(None):
            return [problem for program in self.stack.programs
                    for problem in self.env.find_log_problems(program)]


def is_sentinel_converged(sentinel, primary):
    master, *replicas = (dict(zip(fields[::2], fields[1::2])) for fields in [
        sentinel.call("SENTINEL MASTER", SENTINEL_NAME),
        *sentinel.call("SENTINEL REPLICAS", SENTINEL_NAME)])
    return (master["flags"] == "master" and master["port"] == str(primary.ports[0])
            and all(replica["flags"] == "slave" for replica in replicas))
