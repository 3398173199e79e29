"""One Redis or AMQP client, in a process of its own. See probe/probe.c."""
import functools
import select
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from stacklib.server import copy_environment_without, run_command
from stacklib.settings import ROOT, get_default_build_directory

TIMEOUT_S = 30


@functools.cache
def build_probe():
    run_command(["make", "-j2", "-C", ROOT, f"BUILD={get_default_build_directory()}", "probe"],
                env=copy_environment_without("MAKE", "MFLAGS"))
    return Path(get_default_build_directory()) / "probe"


def format_pipeline(*commands, key=None, pinned=0, instance=0):
    """A pipeline routed by `key`, which defaults to the first argument of any command."""
    key = key or next((command.split()[1] for command in commands if " " in command), "none")
    return " ; ".join([f"{key} {pinned} {instance}", *commands])


@dataclass
class Result:
    status: str
    connection: int = 0
    instance: int = 0
    reply: str = ""  # The last one, flattened.

    @classmethod
    def parse(cls, field):
        words = field.split(" ", 3)
        return cls(words[0], *map(int, words[1:3]), *words[3:])


class Probe:
    """After each call, `error` is the client's (empty on success) and `elapsed_s` its duration."""

    def __init__(self, url):
        self.child = subprocess.Popen([build_probe(), url], text=True, stdin=subprocess.PIPE,
                                      stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def call(self, line):
        started = time.monotonic()
        print(line, file=self.child.stdin, flush=True)
        assert select.select([self.child.stdout], [], [], TIMEOUT_S)[0], f"{line[:80]} timed out"
        output = self.child.stdout.readline()
        assert output, self.child.stderr.read()
        self.elapsed_s = time.monotonic() - started
        self.error, *fields = output.rstrip("\n").split("\t")
        return list(map(Result.parse, fields))

    def run_pipelines(self, *pipelines, timeout_ms=5000):
        return self.call(f"run {timeout_ms} {' | '.join(pipelines)}")

    def run_pipeline(self, *commands, timeout_ms=5000, **target):
        return self.run_pipelines(format_pipeline(*commands, **target), timeout_ms=timeout_ms)[0]

    def publish(self, *messages, timeout_ms=5000):
        """Each message is "EXCHANGE KEY BODY". Returns their statuses."""
        results = self.call(f"publish {timeout_ms} {' '.join(messages)}")
        return [result.status for result in results]

    def ensure_connected(self):
        self.call("ready")
        return not self.error

    def close(self):
        try:
            _, report = self.child.communicate(timeout=TIMEOUT_S)
        finally:
            self.child.kill()
        assert (self.child.returncode, report) == (0, "")
