"""One server as a detached process tree, with DIR/NAME.pid, DIR/NAME.log and DIR/NAME/."""
import contextlib
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .settings import HOST, Settings, StackError

READY_TIMEOUT_S = 120
STOP_TIMEOUT_S = 10
POLL_INTERVAL_S = 0.02


class ProcessStatus(NamedTuple):
    state: str
    parent_pid: int
    process_group: int
    start_time: str


def read_process_status(pid: int) -> ProcessStatus | None:
    """Returns None once the process has closed its files and ports, reaped or not."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    if fields[0] in "ZX" and int(fields[17]) <= 1:
        return None
    return ProcessStatus(fields[0], int(fields[1]), int(fields[2]), fields[19])


def send_signal(pids: Iterable[int], signal_number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal_number)


def wait_for_exit(pids: list[int], timeout_s: float) -> bool:
    deadline = time.monotonic() + timeout_s
    while any(map(read_process_status, pids)):
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_INTERVAL_S)
    return True


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        client.settimeout(1)
        return client.connect_ex((HOST, port)) == 0


def is_port_free(port: int) -> bool:
    with socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            client.bind((HOST, port))
        except OSError:
            return False
    return True


def copy_environment_without(*prefixes: str) -> dict[str, str]:
    """Omits variables with these prefixes, which could point a private server at real data."""
    return {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}


class Server:
    """A pid file without its process means a crash: `kill` and `stop` remove the file."""

    stop_signal = signal.SIGTERM

    def __init__(self, settings: Settings, name: str, ports: Iterable[int] = ()) -> None:
        self.settings = settings
        self.name = name
        self.ports = list(ports)
        self.home = settings.dir / name
        self.log = settings.dir / f"{name}.log"
        self.pid_file = settings.dir / f"{name}.pid"
        self.child: subprocess.Popen[bytes] | None = None

    def configure(self) -> None:
        """Writes the server's files: once for each `up`, and not for a restart."""
        self.home.mkdir(mode=0o700, exist_ok=True)

    def launch(self) -> None:
        raise NotImplementedError

    def is_ready(self) -> bool:
        return all(map(is_listening, self.ports))

    def spawn(self, command: Iterable[object], env: Mapping[str, str] | None = None,
              **options: Any) -> None:
        options.setdefault("cwd", self.home)
        with self.log.open("ab") as log:
            self.child = subprocess.Popen(
                list(map(str, command)), env=env, stdin=subprocess.DEVNULL, stdout=log,
                stderr=log, start_new_session=True, **options)
        status = read_process_status(self.child.pid)
        (self.home / "started").write_text(status.start_time if status else "")
        self.pid_file.write_text(f"{self.child.pid}\n")

    def read_pid_file(self) -> int | None:
        """Returns None if the file is missing or another process has reused the pid."""
        try:
            pid = int(self.pid_file.read_text())
            start_time = (self.home / "started").read_text()
        except (OSError, ValueError):
            return None
        status = read_process_status(pid)
        return None if status and status.start_time != start_time else pid

    @property
    def pid(self) -> int | None:
        """The main process's pid, or None if it is not running."""
        pid = self.read_pid_file()
        return pid if pid and read_process_status(pid) else None

    @property
    def crashed(self) -> bool:
        return self.pid is None and self.pid_file.exists()

    @property
    def frozen(self) -> bool:
        status = read_process_status(self.pid) if self.pid else None
        return status is not None and status.state == "T"

    def list_pids(self) -> list[int]:
        """Lists the process group and its descendants: PostgreSQL's and Erlang's leave it."""
        main_pid = self.read_pid_file()
        if main_pid is None:
            return []
        running = {int(name): status for name in os.listdir("/proc")
                   if name.isdigit() and (status := read_process_status(int(name)))}
        found = [pid for pid, status in running.items() if status.process_group == main_pid]
        for parent in found:
            found += [pid for pid, status in running.items()
                      if status.parent_pid == parent and pid not in found]
        return found

    def signal(self, signal_number: int) -> None:
        """Signals the main process only."""
        send_signal(filter(None, [self.pid]), signal_number)

    def freeze(self) -> None:
        self.signal(signal.SIGSTOP)  # First, so that it cannot fork after the scan.
        send_signal(self.list_pids(), signal.SIGSTOP)

    def thaw(self) -> None:
        send_signal(self.list_pids(), signal.SIGCONT)

    def kill(self) -> None:
        self.freeze()
        pids = self.list_pids()
        send_signal(pids, signal.SIGKILL)
        if not wait_for_exit(pids, STOP_TIMEOUT_S):
            raise StackError(f"{self.name} is still running after SIGKILL: processes {pids}")
        self.pid_file.unlink(missing_ok=True)
        if self.child:
            self.child.poll()

    def stop(self) -> None:
        stop_all([self])

    def start(self) -> None:
        start_all([self])

    def wait_until_ready(self) -> None:
        self.wait_until(self.is_ready, "become ready")

    def wait_until(self, condition: Callable[[], bool], description: str) -> None:
        """Polls `condition`, treating OSError as false. `description` is for the error."""
        deadline = time.monotonic() + READY_TIMEOUT_S
        while self.pid and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                if condition():
                    return
            time.sleep(POLL_INTERVAL_S)
        error = f"did not {description} in {READY_TIMEOUT_S} s" if self.pid else "exited"
        tail = self.log.read_text(errors="replace").splitlines()[-20:]
        raise StackError("\n".join([f"{self.name} {error}. The end of {self.log}:", *tail]))


def configure_and_launch(servers: Iterable[Server]) -> None:
    """Writes each server's files and launches it, without waiting for readiness."""
    for server in servers:
        server.configure()
        server.launch()


def start_all(servers: Iterable[Server]) -> None:
    """Starts the stopped servers concurrently, since cluster nodes may wait for each other."""
    stopped = [server for server in servers if not server.pid]
    for server in stopped:
        server.kill()  # Processes that survived a crash.
        server.launch()
    for server in stopped:
        server.wait_until_ready()


def stop_all(servers: Iterable[Server]) -> None:
    """Sends each server its stop signal, and SIGKILL after STOP_TIMEOUT_S."""
    servers = list(servers)
    pids = [pid for server in servers for pid in server.list_pids()]
    for server in servers:
        server.thaw()
        server.signal(server.stop_signal)
    wait_for_exit(pids, STOP_TIMEOUT_S)
    for server in servers:
        server.kill()


def run_command(command: Iterable[object], **options: Any) -> str:
    """Returns the command's standard output. Raises StackError on a non-zero exit code."""
    arguments = list(map(str, command))
    result = subprocess.run(arguments, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                            errors="replace", check=False, **options)
    if result.returncode != 0:
        raise StackError(
            f"{' '.join(arguments[:3])} failed:\n{result.stdout}{result.stderr}".rstrip())
    return str(result.stdout)
