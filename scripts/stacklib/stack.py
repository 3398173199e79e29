"""All the servers of one stack, and the order in which they start and stop."""
import shlex
from collections.abc import Sequence
from pathlib import Path

from .nginx import StackNginx
from .postgres import Postgres
from .product import (AdminServer, DemoShop, Worker, build_missing_outputs,
                      build_product_environment)
from .rabbitmq import Epmd, PeerProxy, RabbitMQ, install_rabbitmq4
from .redis import NODE_COUNTS, Redis, Sentinel, form_cluster, start_sentinels
from .server import Server, is_port_free, run_command, configure_and_launch, start_all, stop_all
from .settings import Settings, StackError, format_instance_name, write_private_file


class Stack:
    def __init__(self, settings: Settings) -> None:
        def list_indexes(service: str, instances: int) -> range:
            return range(instances if service in settings.only else 0)

        sentinel_count = 3 if settings.topology == "sentinel" else 0
        self.settings = settings
        # What RabbitMQ's nodes need to find each other.
        self.epmd: list[Server] = [
            *(Epmd(settings) for _ in list_indexes("rabbitmq", 1)),
            *(PeerProxy(settings) for _ in list_indexes("rabbitmq", int(settings.brokers > 1)))]
        self.brokers = [RabbitMQ(settings, i) for i in list_indexes("rabbitmq", settings.brokers)]
        self.redis_nodes = [
            Redis(settings, i) for i in list_indexes("redis", NODE_COUNTS[settings.topology])]
        self.sentinels = [Sentinel(settings, i) for i in list_indexes("redis", sentinel_count)]
        self.databases = [Postgres(settings) for _ in list_indexes("postgres", 1)]
        self.workers = [Worker(settings, format_instance_name("worker", i))
                        for i in list_indexes("worker", settings.node_count)]
        self.nginx_nodes = [
            StackNginx(settings, i) for i in list_indexes("nginx", settings.node_count)]
        self.admin_servers = [
            AdminServer(settings) for _ in list_indexes("worker", int(settings.admin))]
        self.demo_shops = [DemoShop(settings)] if settings.demo else []
        self.backends: list[Server] = [
            *self.brokers, *self.redis_nodes, *self.sentinels, *self.databases]
        self.programs: list[Server] = [
            *self.workers, *self.admin_servers, *self.nginx_nodes, *self.demo_shops]
        self.servers: list[Server] = [*self.epmd, *self.backends, *self.programs]

    @classmethod
    def load(cls, directory: Path | str) -> "Stack":
        return cls(Settings.load(Path(directory)))

    def __getitem__(self, name: str) -> Server:
        for server in self.servers:
            if server.name == name:
                return server
        names = ", ".join(server.name for server in self.servers)
        raise StackError(f"this stack has no service {name!r}; it has {names}")

    def up(self) -> None:
        self.check_can_start()
        build_missing_outputs(self.settings)
        if self.brokers and self.settings.rabbitmq4:
            install_rabbitmq4()
        self.settings.dir.mkdir(parents=True, exist_ok=True)
        self.settings.save()
        try:
            self.start_backends()
            if self.workers:
                self.run_seckill("migrate")
            if self.admin_servers and not self.settings.admin_key_file.exists():
                key = self.run_seckill("admin-key", "create", "stack", "--scope", "write")
                write_private_file(self.settings.admin_key_file, key.strip())
            write_private_file(self.settings.dir / "env", "".join(
                f"export {name}={shlex.quote(value)}\n"
                for name, value in self.settings.env.items()))
            configure_and_launch(self.programs)
            for server in self.programs:
                server.wait_until_ready()
            self.wait_until_selling()
        except BaseException:
            for server in reversed(self.servers):
                server.kill()
            raise

    def check_can_start(self) -> None:
        directory = self.settings.dir
        if (directory / "stack.json").exists() and any(s.list_pids()
                                                       for s in Stack.load(directory).servers):
            raise StackError(f"a stack is running in {directory}: run `scripts/stack down` first")
        for server in self.servers:
            for port in server.ports:
                if not is_port_free(port):
                    raise StackError(f"port {port}, for {server.name}, is in use: "
                                     "choose another base with --port")

    def start_backends(self) -> None:
        # RabbitMQ is by far the slowest, so the rest is done while it boots. A new node needs
        # the first one to join, whereas one with data may wait for all the others.
        joining = [node for node in self.brokers[1:] if not (node.home / "data").exists()]
        configure_and_launch(self.epmd)
        for server in self.epmd:
            server.wait_until_ready()
        configure_and_launch(node for node in self.brokers if node not in joining)
        configure_and_launch([*self.redis_nodes, *self.databases])
        for node in self.redis_nodes:
            node.wait_until_ready()
        if self.sentinels:
            start_sentinels(self.redis_nodes, self.sentinels)
        if self.redis_nodes and self.settings.topology == "cluster":
            form_cluster(self.redis_nodes)
        for database in self.databases:
            database.wait_until_ready()
            database.create_database()
        if joining:
            self.brokers[0].wait_until_ready()
            configure_and_launch(joining)
        for broker in self.brokers:
            broker.wait_until_ready()

    def wait_until_selling(self) -> None:
        """Waits for nginx to reach its back ends, unless one of them is stopped or frozen."""
        needed: list[Sequence[Server]] = [
            self.redis_nodes, self.brokers, self.databases, self.workers]
        if all(needed) and all(s.pid and not s.frozen for group in needed for s in group):
            for nginx in self.nginx_nodes:
                if nginx.pid and not nginx.frozen:
                    nginx.wait_until_selling()

    def down(self) -> None:
        stop_all(self.programs)
        stop_all(self.backends)
        stop_all(self.epmd)

    def find_server(self, service: str) -> Server:
        """As self[service], but `redis` is the primary: in a cluster, that of the newest sale."""
        if service != "redis" or len(self.redis_nodes) < 2:
            return self[service]
        primaries = [node for node in self.redis_nodes if node.is_primary()]
        if not primaries:
            raise StackError("no Redis primary is running")
        return max(primaries, key=Redis.get_highest_sale_number)

    def find_broker(self, name: str) -> RabbitMQ:
        server = self[name]
        if not isinstance(server, RabbitMQ):
            raise StackError(f"{name} is not a RabbitMQ node")
        return server

    def kill(self, service: str) -> None:
        self.find_server(service).kill()

    def start(self, service: str) -> None:
        """`redis` and `rabbitmq` start all their stopped nodes."""
        groups: dict[str, Sequence[Server]] = {"redis": self.redis_nodes, "rabbitmq": self.brokers}
        start_all(groups.get(service) or [self[service]])
        if service.startswith("nginx"):
            self.wait_until_selling()

    def run_seckill(self, *arguments: str) -> str:
        return run_command([self.settings.seckill, *arguments],
                           env=build_product_environment(self.settings))

    def run_rabbitmqctl(self, *arguments: str) -> str:
        for broker in self.brokers:
            if broker.pid:
                return broker.run_ctl(*arguments)
        raise StackError("no RabbitMQ node is running")
