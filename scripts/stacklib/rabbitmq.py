"""RabbitMQ nodes, with an Erlang port mapper of their own."""
import re
import sys
from pathlib import Path

from .server import Server, copy_environment_without, is_listening, run_command
from .settings import HOST, ROOT, Settings, StackError, format_instance_name, write_private_file

# Busy-waiting schedulers would take the CPU from the other servers.
ERLANG_FLAGS = ("+sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false "
                "-kernel inet_dist_use_interface {127,0,0,1}")
RABBITMQ4_PREFIX = ROOT / "build/rabbitmq4"


def install_rabbitmq4() -> None:
    run_command(["make", "-C", ROOT, "rabbitmq4"], env=copy_environment_without("MAKE"))


def find_rabbitmq_server(settings: Settings) -> Path:
    if settings.rabbitmq4:
        return RABBITMQ4_PREFIX / "bin/rabbitmq-server"
    # Debian's /usr/sbin/rabbitmq-server is a wrapper for the system's service and data.
    return settings.find_program("rabbitmq-server", "/usr/lib/rabbitmq/bin")


def list_config_files(settings: Settings) -> list[Path]:
    """conf/rabbitmq.conf, and each conf/rabbitmq-VERSION.conf up to the server's version."""
    def parse_version(name: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", name)[:2]]

    home = find_rabbitmq_server(settings).resolve().parents[1]
    version: list[int] = max(
        (parse_version(path.name) for path in home.glob("plugins/rabbit-[0-9]*")), default=[])
    return [path for path in sorted(ROOT.glob("conf/rabbitmq*.conf"))
            if parse_version(path.name) <= version]


def format_node_name(index: int) -> str:
    return f"seckill{index + 1}@localhost"


class Epmd(Server):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, "epmd", [settings.get_port("epmd")])

    def launch(self) -> None:
        epmd = self.settings.find_program("epmd", str(find_rabbitmq_server(self.settings).parent))
        self.spawn([epmd, "-address", HOST, "-port", self.ports[0]])


class PeerProxy(Server):
    """Carries the traffic between the nodes of a cluster; see peer_proxy.py."""

    NAME = "peer-proxy"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, self.NAME, [
            settings.get_port("epmd-proxy"),
            *(settings.get_port("erlang-proxy", index) for index in range(settings.brokers))])

    def configure(self) -> None:
        super().configure()
        for marker in self.home.glob("*.isolated"):
            marker.unlink()

    def launch(self) -> None:
        node_routes = [f"{format_node_name(index)}={port}:{self.settings.get_port('erlang', index)}"
                       for index, port in enumerate(self.ports[1:])]
        self.spawn([sys.executable, "-I", Path(__file__).with_name("peer_proxy.py"),
                    f"{self.ports[0]}:{self.settings.get_port('epmd')}", *node_routes])


class RabbitMQ(Server):
    def __init__(self, settings: Settings, index: int) -> None:
        super().__init__(settings, format_instance_name("rabbitmq", index),
                         [settings.get_port("amqp", index), settings.get_port("erlang", index)])
        self.index = index
        self.node_name = format_node_name(index)
        self.isolation_marker = settings.dir / PeerProxy.NAME / f"{self.node_name}.isolated"

    def isolate(self) -> None:
        """Cuts the node off from its peers, but not from its clients, until `rejoin`."""
        if self.settings.brokers == 1:
            raise StackError(f"{self.name} has no peers: start the stack with --brokers 3")
        self.isolation_marker.touch()

    def rejoin(self) -> None:
        self.isolation_marker.unlink(missing_ok=True)

    def configure(self) -> None:
        sample = "".join(path.read_text() for path in list_config_files(self.settings))
        lines = [sample.replace(":5672", f":{self.ports[0]}"), "default_user = seckill",
                 f"default_pass = {self.settings.get_secret('rabbitmq')}", "log.console = true",
                 "log.console.use_colors = off", "log.file = false"]
        if self.index > 0:
            lines += ["cluster_formation.peer_discovery_backend = classic_config",
                      f"cluster_formation.classic_config.nodes.1 = {format_node_name(0)}"]
        write_private_file(self.home / "rabbitmq.conf", "\n".join(lines) + "\n")
        write_private_file(self.home / "enabled_plugins", "[].\n")
        write_private_file(self.home / ".erlang.cookie", self.settings.get_secret("erlang"))

    def build_environment(self) -> dict[str, str]:
        epmd_role = "epmd-proxy" if self.settings.brokers > 1 else "epmd"
        return {
            **copy_environment_without("RABBITMQ_", "ERL_"),
            "PATH": f"{find_rabbitmq_server(self.settings).parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(self.home),
            "LC_ALL": "C.UTF-8",
            "ERL_EPMD_ADDRESS": HOST,
            "ERL_EPMD_PORT": str(self.settings.get_port(epmd_role)),
            "RABBITMQ_NODENAME": self.node_name,
            "RABBITMQ_DIST_PORT": str(self.ports[1]),
            "RABBITMQ_CONFIG_FILE": str(self.home / "rabbitmq.conf"),
            "RABBITMQ_CONF_ENV_FILE": str(self.home / "rabbitmq-env.conf"),
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(self.home / "advanced.config"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(self.home / "enabled_plugins"),
            "RABBITMQ_MNESIA_BASE": str(self.home / "data"),
            "RABBITMQ_LOG_BASE": str(self.home),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": ERLANG_FLAGS,
            "RABBITMQ_CTL_ERL_ARGS": ERLANG_FLAGS,
            # Makes the start script exec the Erlang VM, so that the pid file names it.
            "RUNNING_UNDER_SYSTEMD": "true",
        }

    def launch(self) -> None:
        self.spawn([find_rabbitmq_server(self.settings)], self.build_environment())

    def is_ready(self) -> bool:
        return is_listening(self.ports[0])

    def run_ctl(self, *arguments: str) -> str:
        """Runs rabbitmqctl against this node."""
        ctl = find_rabbitmq_server(self.settings).with_name("rabbitmqctl")
        return run_command([ctl, "--quiet", *arguments], env=self.build_environment(),
                           cwd=self.home)
