"""Waiting on conditions, and RFC 3339 times."""
import inspect
import time
from datetime import datetime, timezone


def wait_until(condition, timeout_s=20, interval_s=0.02):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"still {value!r} after {timeout_s} s:\n"
                                 f"{inspect.getsource(condition)}")
        time.sleep(interval_s)
    return value


def assert_within_three_attempts(attempt):
    """Retries a latency check, which a scheduling stall may fail once but not three times."""
    assert any(attempt() for _ in range(3)), f"failed 3 attempts:\n{inspect.getsource(attempt)}"


def format_time_from_now(seconds):
    timestamp = datetime.fromtimestamp(time.time() + seconds, timezone.utc)
    return timestamp.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def parse_time(text):
    """Seconds since the Unix epoch."""
    return datetime.fromisoformat(text).timestamp()
