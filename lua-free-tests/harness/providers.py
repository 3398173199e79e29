"""Helpers for the tests of each payment provider."""
import json
import os
import subprocess

from stacklib.settings import ROOT

from .timing import wait_until


def run_npm_signer(provider, payload, **variables):
    """Returns the output of signers/sign.mjs for the bytes `payload`."""
    result = subprocess.run(["node", ROOT / "lua-free-tests/signers/sign.mjs", provider],
                            input=payload, capture_output=True, timeout=60,
                            env=os.environ | variables)
    assert result.returncode == 0, f"run `make signers`\n{result.stderr.decode()}"
    return json.loads(result.stdout)


def wait_for_log_line(env, text, server="nginx"):
    wait_until(lambda: text in env.read_log(server))


def dump_payment_rows(env):
    """The text of every stored payment and change, in which bytea is hexadecimal."""
    return "".join(row[0] for table in ("payments", "changes")
                   for row in env.run_sql(f"SELECT {table}::text FROM {table}"))


def assert_not_stored(env, *texts):
    stored = dump_payment_rows(env)
    assert not [text for text in texts if text in stored or text.encode().hex() in stored]
