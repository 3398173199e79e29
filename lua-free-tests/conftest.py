"""The fixtures: one stack for the session, and an environment for each test. See README.md."""
import contextlib
import os
import resource
import signal

import pytest

pytest.register_assert_rewrite("harness")

from harness import Environment, start_private_stack  # noqa: E402
from harness.ports import get_base_port  # noqa: E402
from harness.probe import Probe  # noqa: E402
from stacklib.stack import Stack  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def configure_process():
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    # Handle SIGTERM like SIGINT, so that an interrupted run still stops its servers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    if directory := os.environ.get("SECKILL_TEST_STACK"):
        yield Stack.load(directory)
    else:
        with start_private_stack(tmp_path_factory, base_port=get_base_port(),
                                 admin=True) as started:
            yield started


@pytest.fixture
def env(stack, tmp_path):
    with Environment(stack, tmp_path) as opened:
        yield opened


@pytest.fixture
def probe():
    """A function that starts a Probe for a URL. A leak or a sanitizer report fails the test."""
    with contextlib.ExitStack() as opened:
        yield lambda url: opened.enter_context(contextlib.closing(Probe(url)))
