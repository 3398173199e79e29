"""Every kind of fault.

A fault is a generator. It yields once the product has all that it needs to recover, and the
recovery is timed from then, or from the time that it yields. What follows the yield happens after
the recovery, so the product gets no help from it.
"""
import contextlib
import functools
import re
import shutil
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass

from harness import wait_until
from stacklib.server import send_signal, start_all
from stacklib.settings import HOST, StackError

from .environment import (COMMIT, COMMITTED, PUBLISH, QUEUE_COUNT, RESERVE, TIMEOUT_S,
                          list_proxies, pause_at)
from .history import GRACE_S, LONG_PAY_WITHIN_S

# Past nginx's deadline of 3 s and the short payment window.
LONG_FAULT_S = (3.2, 4.5)
SHORT_FAULT_S = (0.2, 1.5)
LONG_FAULT_PROBABILITY = 0.3
OUTAGE_S = LONG_PAY_WITHIN_S + GRACE_S + 1
# On both sides of the worker's statement timeout of 10 s.
STANDBY_ABSENCE_S = (3, 13)
# Beyond the rebuild's wait, so that the new epoch sells while the old primary still responds.
SPLIT_BRAIN_S = 7
SPARE_PORT_OFFSET = 59
RETRYABLE_EXIT_CODES = (5, 6)

FAULT_KINDS = {}


@dataclass(frozen=True)
class FaultKind:
    name: str
    target: str  # Two faults overlap only if their targets differ.
    inject: Callable
    rebuilds: bool = False
    is_exclusive: bool = False
    needs: str = ""  # "replicas" or "brokers"


def register_fault(name, target, *arguments, **attributes):
    def register(function):
        inject = functools.partial(contextlib.contextmanager(function), *arguments)
        FAULT_KINDS[name] = FaultKind(name, target, inject, **attributes)
        return function
    return register


def sleep_during_fault(rng):
    time.sleep(
        rng.uniform(*(LONG_FAULT_S if rng.random() < LONG_FAULT_PROBABILITY else SHORT_FAULT_S)))


def pause_in_purchase(rng, nginx_nodes):
    return pause_at(rng.choice([RESERVE, RESERVE, PUBLISH]), nginx_nodes)


def pause_in_commit(rng, workers, **options):
    return pause_at(rng.choice([COMMIT, COMMITTED]), workers, **options)


def interrupt_servers(action, servers, trigger, rng, sleep=sleep_during_fault):
    """Sends SIGKILL or SIGSTOP at `trigger`, and restarts or resumes `servers` after a delay."""
    with trigger:
        for server in servers:
            server.freeze()
        if action == "kill":
            for server in servers:
                server.kill()
                (server.home / "dump.rdb").unlink(missing_ok=True)
    sleep(rng)
    for server in servers:
        server.thaw()
    start_all(servers)


@register_fault("long-outage-nginx", "nginx", "nginx_nodes")
@register_fault("long-outage-rabbitmq", "amqp", "brokers")
@register_fault("long-outage-redis", "redis", "redis_nodes", rebuilds=True)
def make_paying_impossible(group, chaos, rng):
    """Every server of the stack's `group` is down for longer than the long payment window."""
    # kill-rabbitmq already covers the slow restart of a broker. Replicated Redis nodes that all
    # restart empty would need an operator to pair them again.
    can_restart = group == "nginx_nodes" or group == "redis_nodes" and chaos.topology == "single"
    yield interrupt_servers(rng.choice(["kill", "stop"]) if can_restart else "stop",
                            getattr(chaos.stack, group), contextlib.nullcontext(), rng,
                            lambda _: time.sleep(OUTAGE_S))


# nginx

def list_worker_pids(nginx):
    return [pid for pid in nginx.list_pids() if pid != nginx.pid]


@register_fault("kill-nginx", "nginx", "kill")
@register_fault("stop-nginx", "nginx", "stop")
def interrupt_nginx(action, chaos, rng):
    nginx_nodes = [rng.choice(chaos.nginx_nodes)]
    yield interrupt_servers(action, nginx_nodes, pause_in_purchase(rng, nginx_nodes), rng)


@register_fault("kill-nginx-worker", "nginx")
def kill_nginx_worker(chaos, rng):
    nginx = rng.choice(chaos.nginx_nodes)
    pid = rng.choice(list_worker_pids(nginx))
    chaos.env.allow_log_pattern(rf"worker process {pid} exited on signal 9$|was locked by {pid}$")
    with pause_in_purchase(rng, [nginx]):
        send_signal([pid], signal.SIGKILL)
    yield


@register_fault("stop-nginx-worker", "nginx")
def stop_nginx_worker(chaos, rng):
    nginx = rng.choice(chaos.nginx_nodes)
    pid = rng.choice(list_worker_pids(nginx))
    with pause_in_purchase(rng, [nginx]):
        send_signal([pid], signal.SIGSTOP)
    sleep_during_fault(rng)
    send_signal([pid], signal.SIGCONT)
    yield


@register_fault("reload-nginx", "nginx")
def reload_nginx(chaos, rng):
    nginx = rng.choice(chaos.nginx_nodes)
    for _ in range(rng.randint(1, 3)):
        old_pids = set(list_worker_pids(nginx))
        with pause_in_purchase(rng, [nginx]):
            nginx.signal(signal.SIGHUP)
            wait_until(lambda: set(list_worker_pids(nginx)) - old_pids)
        time.sleep(rng.uniform(0.1, 0.4))
    yield
    wait_until(lambda: len(list_worker_pids(nginx)) == nginx.workers, TIMEOUT_S)


# The seckill workers

@register_fault("kill-both-workers", "worker", "kill")
@register_fault("stop-both-workers", "worker", "stop")
def interrupt_workers(action, chaos, rng):
    yield interrupt_servers(action, chaos.workers, pause_in_commit(rng, chaos.workers), rng)


@register_fault("kill-one-worker", "worker", "kill")
@register_fault("stop-one-worker", "worker", "freeze")
def interrupt_one_worker(action, chaos, rng):
    """The other must take over. A thawed worker still assumes that it is active."""
    worker = rng.choice(chaos.workers)
    with pause_in_commit(rng, [worker]):
        getattr(worker, action)()
    yield
    worker.thaw()
    worker.start()


# PostgreSQL

@register_fault("kill-postgres", "postgres", "kill")
@register_fault("stop-postgres", "postgres", "stop")
def interrupt_postgres(action, chaos, rng):
    yield interrupt_servers(action, [chaos.postgres_primary], contextlib.nullcontext(), rng)


@register_fault("kill-postgres-in-commit", "postgres")
def kill_postgres_in_commit(chaos, rng):
    """The worker has sent COMMIT and gets no reply. In half of the cases it has taken effect."""
    with pause_in_commit(rng, chaos.workers, timeout_s=TIMEOUT_S) as is_paused:
        assert is_paused, "no worker committed anything"
        chaos.postgres_primary.kill()
        for proxy in list_proxies(chaos.workers, "postgres"):
            proxy.inject_fault("cut", persistent=False)
    chaos.postgres_primary.start()
    yield


@register_fault("postgres-failover", "postgres")
def fail_over_postgres(chaos, rng):
    """In half of the cases the primary dies with commits that the standby has not received."""
    if rng.random() < 0.5:
        chaos.postgres_standby.kill()
        time.sleep(rng.uniform(*SHORT_FAULT_S))
    with pause_in_commit(rng, chaos.workers):
        chaos.postgres_primary.kill()
    chaos.postgres_standby.start()
    yield chaos.promote_postgres_standby()


@register_fault("absent-standby", "postgres")
def remove_standby(chaos, rng):
    """Every commit waits for the synchronous standby."""
    yield interrupt_servers(rng.choice(["kill", "stop"]), [chaos.postgres_standby],
                            contextlib.nullcontext(), rng,
                            lambda _: time.sleep(rng.uniform(*STANDBY_ABSENCE_S)))


# RabbitMQ

@register_fault("kill-rabbitmq", "amqp", "kill")
@register_fault("stop-rabbitmq", "amqp", "stop")
def interrupt_brokers(action, chaos, rng):
    brokers = chaos.stack.brokers if action == "kill" else [rng.choice(chaos.stack.brokers)]
    yield interrupt_servers(action, brokers, pause_at(PUBLISH, chaos.nginx_nodes), rng)


@register_fault("broker-alarm", "amqp")
def raise_alarm(chaos, rng):
    broker = rng.choice(chaos.stack.brokers)
    broker.run_ctl("set_vm_memory_high_watermark", "0.0001")
    sleep_during_fault(rng)
    broker.run_ctl("set_vm_memory_high_watermark", "0.4")
    yield


def choose_queue_leader(chaos, rng):
    pattern = re.compile(rf"^seckill\.queue\.{rng.randrange(QUEUE_COUNT)}\s+seckill(\d)@", re.M)

    def find_leader():
        """A cluster that is still recovering from an earlier fault may name none."""
        with contextlib.suppress(StackError):
            return pattern.search(chaos.stack.run_rabbitmqctl("list_queues", "name", "leader"))

    return chaos.stack.brokers[int(wait_until(find_leader, TIMEOUT_S)[1]) - 1]


@register_fault("kill-queue-leader", "amqp", "kill", needs="brokers")
@register_fault("broker-partition", "amqp", "isolate", needs="brokers")
def remove_queue_leader(action, chaos, rng):
    """An isolated node still accepts its clients' connections, but cannot reach its peers."""
    leader = choose_queue_leader(chaos, rng)
    with pause_at(PUBLISH, chaos.nginx_nodes):
        getattr(leader, action)()
    yield
    leader.rejoin()
    leader.start()
    leader.wait_until_ready()


# Redis

@register_fault("kill-redis", "redis", "kill", rebuilds=True)
@register_fault("stop-redis", "redis", "stop")
def interrupt_redis(action, chaos, rng):
    yield interrupt_servers(action, [chaos.choose_primary(rng)],
                            pause_in_purchase(rng, chaos.nginx_nodes), rng)


@register_fault("redis-old-snapshot", "redis", rebuilds=True)
def restart_from_snapshot(chaos, rng):
    """The snapshot is the one just taken, or any earlier one of this run."""
    node = chaos.choose_primary(rng)
    chaos.take_snapshot(node)
    time.sleep(rng.uniform(*SHORT_FAULT_S))
    with pause_in_purchase(rng, chaos.nginx_nodes):
        node.kill()
    shutil.copy(rng.choice(chaos.snapshots[node.name]), node.home / "dump.rdb")
    node.start()
    yield


@register_fault("redis-flushall", "redis", rebuilds=True)
def flush_redis(chaos, rng):
    node = chaos.choose_primary(rng)
    with pause_in_purchase(rng, chaos.nginx_nodes):
        node.call("FLUSHALL")
    yield


def misconfigure_redis(chaos, rng, break_command, restore_command):
    node = chaos.choose_primary(rng)
    with pause_in_purchase(rng, chaos.nginx_nodes):
        node.call(break_command)
    sleep_during_fault(rng)
    node.call(restore_command)


@register_fault("redis-out-of-memory", "redis")
def exhaust_redis(chaos, rng):
    yield misconfigure_redis(chaos, rng, "CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0")


@register_fault("redis-read-only", "redis", rebuilds=True)
def make_redis_read_only(chaos, rng):
    """A cluster refuses REPLICAOF and Sentinel undoes it, so there Redis lacks replicas instead."""
    commands = [f"REPLICAOF {HOST} {get_spare_port(chaos)}", "REPLICAOF NO ONE"]
    if chaos.topology != "single":
        commands = [f"CONFIG SET min-replicas-to-write {count}" for count in (9, 0)]
    yield misconfigure_redis(chaos, rng, *commands)


@register_fault("sale-rebuild", "operator", rebuilds=True)
def rebuild_sale(chaos, rng):
    name = rng.choice(chaos.env.sales[:QUEUE_COUNT] + chaos.env.sales[-2:]).name
    started_at = time.time()
    while (result := chaos.env.run_cli("sale", "rebuild", name, check=False)).returncode:
        assert result.returncode in RETRYABLE_EXIT_CODES, result.stderr
        assert time.time() - started_at < TIMEOUT_S, result.stderr
        time.sleep(0.2)
    yield started_at


@register_fault("redis-failover", "redis", rebuilds=True, needs="replicas")
def fail_over(chaos, rng):
    node = chaos.choose_primary(rng)
    with pause_in_purchase(rng, chaos.nginx_nodes):
        node.kill()
    yield
    node.start()


def get_spare_port(chaos):
    """The last of the stack's own ports, on which none of its servers listens."""
    return chaos.stack.settings.base_port + SPARE_PORT_OFFSET


@contextlib.contextmanager
def hide_from_sentinels(chaos, node, proxy):
    """Moves the primary to a port that only `proxy` knows, and drops its connections."""
    original_port = node.ports[0]
    node.call("CONFIG SET port", get_spare_port(chaos))
    node.ports[0] = proxy.target_port = get_spare_port(chaos)
    for clients in ("replica", "pubsub", "normal"):
        node.call("CLIENT KILL TYPE", clients)
    yield
    node.call("CONFIG SET port", original_port)
    node.ports[0] = proxy.target_port = original_port


@contextlib.contextmanager
def isolate_from_cluster(chaos, node, _):
    """A primary that has forgotten the other nodes never learns that its replica took over."""
    others = [other for other in chaos.stack.redis_nodes if other is not node]
    replica = next(other for other in others
                   if f"master_port:{node.ports[0]}" in other.call("INFO replication"))
    for other in others:
        node.call("CLUSTER FORGET", other.call("CLUSTER MYID"))
    replica.call("CLUSTER FAILOVER TAKEOVER")
    yield
    for other in others:
        node.call("CLUSTER MEET", HOST, *other.ports)


def count_reservations(node):
    match = re.search(r"cmdstat_copy:calls=(\d+)", node.call("INFO commandstats"))
    return int(match[1]) if match else 0


@register_fault("redis-partition", "redis", rebuilds=True, is_exclusive=True, needs="replicas")
def partition_redis(chaos, rng):
    """One nginx node sees only the old primary, and other programs see all but that one."""
    old_primary, nginx = chaos.choose_primary(rng), rng.choice(chaos.nginx_nodes)
    replicas = [node for node in chaos.stack.redis_nodes if not node.is_primary()]
    reachable_proxy = nginx.settings.proxies["redis"][old_primary.index]
    partitioned_proxies = [
        proxy for proxy in list_proxies([nginx], "redis", "sentinel")
        if proxy is not reachable_proxy]
    partitioned_proxies += [
        program.settings.proxies["redis"][old_primary.index] for program in chaos.stack.programs
        if program is not nginx]
    for proxy in partitioned_proxies:
        proxy.inject_fault("half_open")
    isolate = isolate_from_cluster if chaos.topology == "cluster" else hide_from_sentinels
    with isolate(chaos, old_primary, reachable_proxy):
        wait_until(lambda: any(node.is_primary() for node in replicas), TIMEOUT_S, 0.1)
        reservation_count = count_reservations(old_primary)
        time.sleep(SPLIT_BRAIN_S)
        assert old_primary.is_primary(), f"{old_primary.name} was demoted during the partition"
        assert count_reservations(
            old_primary) > reservation_count, f"{old_primary.name} ran no reservation"
    for proxy in partitioned_proxies:
        proxy.clear_faults()
    yield


# Connections

def break_connections(action, role, chaos, rng):
    """Affects one program or all. Half-open connections stay so until the product closes them."""
    clients = chaos.workers if role == "postgres" else chaos.stack.programs
    programs = rng.choice([clients, *([client] for client in clients)])
    proxies = list_proxies(programs, role)
    trigger = {"redis": RESERVE, "amqp": PUBLISH, "postgres": rng.choice([COMMIT, COMMITTED])}[role]
    delay_s, silent_fault = rng.uniform(0.05, 0.8), rng.choice(["half_open", "drop_replies"])
    with pause_at(trigger, programs):
        for proxy in proxies:
            if action == "delay":
                proxy.delay_s = delay_s
            else:
                proxy.inject_fault("cut" if action == "cut" else silent_fault,
                                   persistent=action == "cut")
    if action != "half-open":
        sleep_during_fault(rng)
        for proxy in proxies:
            proxy.clear_faults()
    yield


for action in ("cut", "delay", "half-open"):
    for role in ("redis", "amqp", "postgres"):
        register_fault(f"{action}-{role}", role, action, role)(break_connections)
