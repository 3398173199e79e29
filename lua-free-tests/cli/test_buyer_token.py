"""`buyer-token`."""
import pytest

from harness import wait_until
from harness.cli import ExitCode, expect_failure

pytestmark = pytest.mark.quick


def test_buyer_token_is_accepted_by_nginx(env):
    sale = env.create_sale()
    key = env.write_file("key", f"\ufeff{env.variables['SECKILL_BUYER_SECRET']}\r\n")

    def post_order(*flags):
        token = env.run_cli("buyer-token", *flags, "--", '-张"三').stdout.strip()
        request = sale.make_order_request("")
        request.headers["Authorization"] = f"Bearer {token}"
        return env.http.send(request)

    post_order().expect(202)
    post_order("--secret-file", key).expect(200)
    post_order("--secret-file", env.write_file("other", "x" * 32)).expect("401 unauthorized")
    assert "hunter2" not in expect_failure(env, ExitCode.USAGE, "buyer-token", "ann",
                                           variables={"SECKILL_BUYER_SECRET": "hunter2"})
    assert "control characters" in expect_failure(env, ExitCode.USAGE, "buyer-token", "a\nb")
    assert wait_until(sale.export_orders)[0]["buyer"] == '-张"三'
