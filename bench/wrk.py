"""Runs wrk, and computes each process's CPU time per request."""
import os
import subprocess
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from stacklib.settings import StackError

from .target import Target, read_cpu_seconds, read_status_field, wait_until

REPLAY = Path(__file__).with_name("replay.lua")


@dataclass
class Load:
    connections: int = 1000
    seconds: int = 5
    # A script that posts a file of buyers' tokens, so that the baselines get the same client.
    buyers_script: Path | None = None


@dataclass
class Result:
    requests: int
    refused: int
    rate: float
    p99_ms: float
    started: float
    cpu_before: dict[str, float]
    cpu_us: dict[str, float] = field(default_factory=dict)

    def record_cpu_usage(self, target: Target) -> None:
        """Divides each server's CPU time since the start of the load by the request count."""
        for name, seconds in target.read_cpu_usage().items():
            self.cpu_us[name] = (seconds - self.cpu_before[name]) * 1e6 / self.requests

    def check_refusals(self, refused: bool) -> "Result":
        if self.refused != (self.requests if refused else 0):
            raise StackError(f"{self.refused} of {self.requests} requests were refused, "
                             f"expected {'all' if refused else 'none'}")
        return self


def run_wrk(target: Target, load: Load, url: str, script: Path, data: bytes) -> Result:
    data_file = target.directory / "requests"
    data_file.write_bytes(data)
    os.sync()  # Otherwise its writeback would delay the servers' own fsync calls.
    child = subprocess.Popen(
        ["wrk", "-t1", f"-c{load.connections}", f"-d{load.seconds}s", "--timeout", "10s", "-s",
         script, url, "--", data_file], stdout=subprocess.PIPE, text=True)
    try:
        cpu_before = target.read_cpu_usage()
        # Its second thread starts once the script has read its file.
        started = wait_until(lambda: read_status_field(child.pid, "Threads") != 1 or os.waitid(
            os.P_PID, child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT), "wrk to start")
        client_before = read_cpu_seconds(child.pid)
        time.sleep(load.seconds - 0.02)
        client_seconds = read_cpu_seconds(child.pid) - client_before
        output = child.communicate()[0]
    finally:
        child.kill()
    requests, refused, rate, p99_ms, errors = map(float, output.partition("RESULT")[2].split()
                                                  or "00001")
    if errors or not requests:
        raise StackError(f"wrk reported socket errors or no requests:\n{output}")
    result = Result(int(requests), int(refused), rate, p99_ms, started, cpu_before)
    result.record_cpu_usage(target)
    result.cpu_us["wrk"] = client_seconds * 1e6 / requests
    return result


def replay_requests(target: Target, load: Load, requests: Iterable[bytes], url: str = "") -> Result:
    return run_wrk(target, load, url or target.url.geturl(), REPLAY, b"\0".join(requests))


def post_as_buyers(target: Target, load: Load, path: str, buyer_tokens: list[bytes]) -> Result:
    if load.buyers_script:
        return run_wrk(target, load, f"{target.url.geturl()}/{path}", load.buyers_script,
                       b"\n".join(buyer_tokens))
    return replay_requests(target, load, (target.encode_request("POST", path, buyer_token)
                                          for buyer_token in buyer_tokens))


def measure_store_rate(target: Target, result: Result, sale_pattern: str,
                       buyer_count: int) -> float:
    """Returns the orders stored per second, from the first request to the last row."""
    if result.check_refusals(refused=False).requests > buyer_count:
        raise StackError(f"{result.requests} requests for {buyer_count} buyers include repeats")
    done = wait_until(lambda: target.count_units("unpaid", sale_pattern) >= result.requests,
                      "the orders")
    result.record_cpu_usage(target)
    return result.requests / (done - result.started)


def print_table(rows: list[list[str]]) -> None:
    widths = [max(len(row[column]) for row in rows) for column in range(len(rows[0]))]
    for row in [rows[0], ["-" * width for width in widths], *rows[1:]]:
        print("| " + " | ".join(map(str.ljust, row, widths)) + " |")
    print(flush=True)
