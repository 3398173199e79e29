"""The teardown of `env`, which every other test relies on to notice an nginx alert."""
import signal

import pytest

from harness import Environment, wait_until
from stacklib.server import send_signal

pytestmark = pytest.mark.quick


def test_an_nginx_alert_fails_the_teardown(stack, tmp_path):
    with pytest.raises(AssertionError, match=r"\[alert\].*exited on signal 9"):
        with Environment(stack, tmp_path) as env:
            node = env.start_nginx(workers=1)
            send_signal(node.get_worker_pids(), signal.SIGKILL)
            wait_until(lambda: "[alert]" in env.read_log(node))
