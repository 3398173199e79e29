"""Redis as one node, behind three sentinels, or as a cluster of three replicated primaries."""
import contextlib
import io
import re
import shutil
import socket
from typing import Any

from .server import Server, configure_and_launch
from .settings import HOST, ROOT, SENTINEL_NAME, Settings, format_instance_name, write_private_file

NODE_COUNTS = {"single": 1, "sentinel": 3, "cluster": 6}
CLUSTER_PRIMARIES = 3
CLUSTER_SLOTS = 16384
FAILURE_TIMEOUT_MS = 2000


def read_reply(stream: io.BufferedIOBase) -> Any:
    line = stream.readline().decode().rstrip()
    kind, payload = line[:1], line[1:]
    if kind == "*":
        return [read_reply(stream) for _ in range(int(payload))]
    if kind == "$":
        return None if payload == "-1" else stream.read(int(payload)
                                                        + 2)[:-2].decode(errors="replace")
    if kind in ("+", ":"):
        return payload
    raise ConnectionError(f"unexpected Redis reply {line!r}")


class RedisServer(Server):
    """The base class of data nodes and sentinels."""

    secret_name = "redis"
    flags: tuple[str, ...] = ()

    def render_conf(self) -> list[str]:
        raise NotImplementedError

    def configure(self) -> None:
        shutil.rmtree(self.home, ignore_errors=True)
        write_private_file(self.home / "redis.conf", "\n".join(self.render_conf()) + "\n")

    def launch(self) -> None:
        self.spawn([
            self.settings.find_program("redis-server"), self.home / "redis.conf", *self.flags])

    def is_ready(self) -> bool:
        return bool(self.call("PING") == "PONG")

    def call(self, *arguments: object) -> Any:
        """Sends one inline command, split at spaces. The stack needs no Python packages."""
        with socket.create_connection((HOST, self.ports[0]), timeout=2) as connection:
            password = self.settings.get_secret(self.secret_name)
            connection.sendall(f"AUTH {password}\r\n{' '.join(map(str, arguments))}\r\n".encode())
            with connection.makefile("rb") as stream:
                read_reply(stream)
                return read_reply(stream)

    def wait_for_reply(self, command: str, text: str) -> None:
        self.wait_until(lambda: text in self.call(command), f"return {text!r} for {command}")


class Redis(RedisServer):
    def __init__(self, settings: Settings, index: int) -> None:
        roles = ["redis", "redis-bus"] if settings.topology == "cluster" else ["redis"]
        super().__init__(settings, format_instance_name("redis", index),
                         [settings.get_port(role, index) for role in roles])
        self.index = index

    def render_conf(self) -> list[str]:
        password = self.settings.get_secret("redis")
        sample = (ROOT / "conf/redis.conf").read_text()
        lines = [sample.replace(" on nopass ", f" on >{password} "), f"port {self.ports[0]}",
                 f"masterauth {password}", "repl-diskless-sync-delay 0",
                 "repl-diskless-load on-empty-db"]
        if self.settings.topology == "sentinel" and self.index > 0:
            lines.append(f"replicaof {HOST} {self.settings.get_port('redis')}")
        if self.settings.topology == "cluster":
            lines += ["cluster-enabled yes", f"cluster-port {self.ports[1]}",
                      f"cluster-node-timeout {FAILURE_TIMEOUT_MS}",
                      "cluster-require-full-coverage no", "cluster-replica-validity-factor 0",
                      "cluster-allow-replica-migration no"]
        return lines

    def is_primary(self) -> bool:
        with contextlib.suppress(OSError):
            return self.pid is not None and self.call("ROLE")[0] == "master"
        return False

    def get_highest_sale_number(self) -> int:
        """Returns the highest sale number stored on this node, or -1."""
        keys = " ".join(self.call("KEYS", "seckill:{*}:sale"))
        return max(map(int, re.findall(r"\{(\d+)\}", keys)), default=-1)


class Sentinel(RedisServer):
    secret_name = "sentinel"
    flags = ("--sentinel",)

    def __init__(self, settings: Settings, index: int) -> None:
        super().__init__(settings, format_instance_name("sentinel", index),
                         [settings.get_port("sentinel", index)])

    def render_conf(self) -> list[str]:
        return [f"bind {HOST}", f"port {self.ports[0]}",
                f"requirepass {self.settings.get_secret('sentinel')}",
                f"sentinel monitor {SENTINEL_NAME} {HOST} {self.settings.get_port('redis')} 2",
                f"sentinel auth-pass {SENTINEL_NAME} {self.settings.get_secret('redis')}",
                f"sentinel down-after-milliseconds {SENTINEL_NAME} {FAILURE_TIMEOUT_MS}",
                f"sentinel failover-timeout {SENTINEL_NAME} {2 * FAILURE_TIMEOUT_MS}"]


def start_sentinels(nodes: list[Redis], sentinels: list[Sentinel]) -> None:
    # A sentinel that starts before the replicas takes 10 s to discover them.
    for replica in nodes[1:]:
        replica.wait_for_reply("INFO replication", "master_link_status:up")
    configure_and_launch(sentinels)
    for sentinel in sentinels:
        sentinel.wait_for_reply("INFO sentinel",
                                f"slaves={len(nodes) - 1},sentinels={len(sentinels)}")


def form_cluster(nodes: list[Redis]) -> None:
    primaries, replicas = nodes[:CLUSTER_PRIMARIES], nodes[CLUSTER_PRIMARIES:]
    for index, node in enumerate(primaries):
        first_slot, end_slot = (CLUSTER_SLOTS * boundary // CLUSTER_PRIMARIES
                                for boundary in (index, index + 1))
        node.call("CLUSTER ADDSLOTSRANGE", first_slot, end_slot - 1)
    for index, node in enumerate(nodes):
        node.call("CLUSTER SET-CONFIG-EPOCH", index + 1)
    for index, node in enumerate(nodes):
        for earlier in nodes[:index]:
            node.call("CLUSTER MEET", HOST, *earlier.ports)
    for primary, replica in zip(primaries, replicas):
        primary_id = primary.call("CLUSTER MYID")
        replica.wait_for_reply("CLUSTER NODES", primary_id)
        replica.call("CLUSTER REPLICATE", primary_id)
    for replica in replicas:
        replica.wait_for_reply("INFO replication", "master_link_status:up")
    for node in nodes:
        node.wait_for_reply("CLUSTER INFO", f"cluster_slots_ok:{CLUSTER_SLOTS}")
        node.wait_for_reply("CLUSTER INFO", "cluster_state:ok")
        # A node votes only for a replica that it knows as one.
        for primary in primaries:
            node.wait_for_reply("CLUSTER NODES", f"slave {primary.call('CLUSTER MYID')}")
