"""The command line's version, help and usage errors."""
import re

import pytest

from harness.cli import ExitCode, expect_failure
from stacklib.settings import ROOT

pytestmark = pytest.mark.quick


def list_commands(env):
    section = env.run_cli("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return re.findall(r"^  ([a-z-]+(?: [a-z][a-z-]*)?) ", section, re.MULTILINE)


def find_flags(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", text))


def test_version_is_the_release(env):
    assert env.run_cli("--version").stdout == f"seckill {(ROOT / 'VERSION').read_text()}"


def test_the_docs_and_the_man_page_match_the_command_table(env):
    commands = list_commands(env)
    help_texts = {command: env.run_cli(*command.split(), "--help").stdout for command in commands}
    docs = (ROOT / "docs/commands.md").read_text()
    manual = (ROOT / "docs/seckill.1").read_text().replace("\\-", "-")
    manual = re.sub(r"\\f[BIRP]", "", manual)

    assert re.findall(r"^### `seckill ([a-z-]+(?: [a-z][a-z-]*)?)", docs, re.MULTILINE) == commands
    assert re.findall(r'^\.SS "([a-z-]+(?: [a-z][a-z-]*)?)', manual, re.MULTILINE) == commands
    assert find_flags(docs) == find_flags(manual) == find_flags("".join(help_texts.values()))
    for command, text in help_texts.items():
        assert f"\n  seckill {command}" in text.split("Examples:")[1]
    for code, meaning in re.findall(r"^  (\d)  (.+)", env.run_cli("help").stdout, re.MULTILINE):
        assert f"| {code} | {meaning}" in docs and f".B {code}\n{meaning}" in manual


@pytest.mark.parametrize("arguments, message", [
    ("audti x", "did you mean audit?"),
    ("sale crate x", "did you mean create?"),
    ("sale", "one of create, import"),
    ("sale create x --stok 5", "did you mean --stock?"),
    ("sale create x -stock 5", "did you mean --stock?"),
    ("sale create x --title --stock 5", "--title needs a value"),
    ("sale create x --stock 5 --stock 6", "--stock is given twice"),
    ("sale create x --title Red shoes", 'unexpected "shoes"'),
    ("sale show", "SALE is missing"),
    ("sale show x --watch=yes", "takes no value"),
    ("sale show x --restock", "does not take --restock"),
    ("sale set x --currency EUR", "does not take --currency"),
    ("sale set x", "say what to change"),
    ("audit x --wait 5", "not a duration"),
    ("events", "either SALE or --unmatched"),
    ("events x --after -1", "not a whole number"),
    ("orders export x --state shipped", "none of unpaid"),
    ("orders cancel 12", "not an order id"),
    ("payments list --format xml", "neither csv nor jsonl"),
    ("sale list --database-url=", "set SECKILL_DATABASE_URL"),
])
def test_a_usage_error_is_explained(env, arguments, message):
    assert message in expect_failure(env, ExitCode.USAGE, *arguments.split())


def test_no_error_message_contains_a_password(env):
    url = "postgresql://shop:hunter2secret@127.0.0.1:%d/shop" % env.settings.get_port("postgres")
    for arguments in (["doctor", url], ["doctor", f"--databse-url={url}"], [url],
                      ["doctor", "--database-url", url], ["doctor", "--redis-url", url],
                      ["migrate", "--database-url", url + "?%"], ["sale", "show", url],
                      ["sale", "list", "--database-url", url.replace("shop:", "localhost:", 1)
                       .replace("secret", "/secret")],
                      ["doctor", "password=hunter2secret"]):
        result = env.run_cli(*arguments, check=False)
        assert result.returncode != 0 and "hunter2" not in result.stdout + result.stderr


def test_a_bare_percent_sign_in_the_database_password_is_explained(env):
    url = f"postgresql://shop:hunter2%zz@127.0.0.1:{env.settings.get_port('postgres')}/shop"
    error = expect_failure(env, ExitCode.USAGE, "sale", "list",
                           variables={"SECKILL_DATABASE_URL": url})
    assert "write % as %25" in error and "hunter2" not in error
