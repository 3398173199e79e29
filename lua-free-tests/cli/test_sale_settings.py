"""The table of a sale's settings agrees with the docs, the manual page and what is stored."""
import json
import re

import pytest

from harness.cli import ExitCode, expect_failure, make_create_arguments, make_sale_name, run_json
from stacklib.settings import ROOT

# Two valid values of every setting that has a column: (input, JSON output).
SAMPLES = {
    "currency": [("EUR", "EUR")],
    "title": [('a "b" \\ 鞋', 'a "b" \\ 鞋'), ("c", "c")],
    "starts": [("2098-01-01T00:00:00.001Z", "2098-01-01T00:00:00.001Z"),
               ("2098-01-02T08:00+08:00", "2098-01-02T00:00:00.000Z")],
    "ends": [("2099-01-01T00:00Z", "2099-01-01T00:00:00.000Z"), ("never", None)],
    "allocation": [("queue", "queue")],
    "draw-at": [("+1h", "2098-01-01T01:00:00.001Z"), ("+2h", "2098-01-02T02:00:00.000Z")],
    "draw-randomness": [("external", "external")],
    "eligible": [("tier=金", "tier=金"), ("", None)],
    "early-access": [("groups=cn=a,ou=b", "groups=cn=a,ou=b"), ("", None)],
    "early-starts": [("2097-01-01T00:00Z", "2097-01-01T00:00:00.000Z"), ("never", None)],
    "max-quantity": [("3", 3), ("1000", 1000)],
    "max-lines": [("2", 2), ("20", 20)],
    "max-units": [("5", 5), ("1000", 1000)],
    "max-attempts": [("4", 4), ("1", 1)],
    "gate": [("6", 6), ("off", 0)],
    "token-ttl": [("7s", 7000), ("20d", 1_728_000_000)],
    "pay-within": [("8s", 8000), ("1h", 3_600_000)],
    "grace": [("9s", 9000), ("0", 0)],
    "pay-url": [("https://shop.example/{id}", "https://shop.example/{id}"), ("", None)],
}
EXISTING_ITEM_FLAGS = {"rename-item", "remove-item"}  # The docs list them under `sale set`.
ITEM_FLAGS = {"price", "stock", "item", "item-limit", "item-group", *EXISTING_ITEM_FLAGS}
OUTPUT_KEYS = {"early-starts": "early_starts_at",
               "starts": "starts_at", "ends": "ends_at", "token-ttl": "token_ttl_ms",
               "pay-within": "pay_within_ms", "grace": "grace_ms"}
DERIVED_DEFAULTS = {"the sale's name": "SALE", "window / 3": "a third of the window"}


def parse_default(description):
    match = re.search(r"\(default: (.+)\)$", description)
    return match and match[1]


def read_help_settings(env, command):
    """Maps each setting's flag to its value name and default, as `--help` prints them."""
    section = env.run_cli("sale", command, "--help").stdout.split("Flags:\n")[1]
    rows = re.findall(r"^  --(\S+) (\S+) +(.+)", section.split("  --wait")[0], re.MULTILINE)
    return {flag: (value_name, parse_default(text)) for flag, value_name, text in rows}


def read_documented_settings():
    """Maps each flag to the value name, default and description in its row of commands.md."""
    docs = (ROOT / "docs/commands.md").read_text()
    section = docs.split("### `seckill sale create")[1].split("\n### ")[0]
    rows = re.findall(r"^\| `--(\S+) (\S+)` \|([^|]*)\|(.*)", section, re.MULTILINE)
    return {flag: (value_name, default.strip(" `"), text)
            for flag, value_name, default, text in rows}


def select_samples(index, flags):
    """Returns the inputs by flag, and the expected members of the JSON output."""
    return ({flag: SAMPLES[flag][index][0] for flag in flags},
            {OUTPUT_KEYS.get(flag, flag.replace("-", "_")): SAMPLES[flag][index][1]
             for flag in flags})


def test_the_docs_give_each_setting_with_its_default(env):
    settings, documented = read_help_settings(env, "create"), read_documented_settings()
    assert settings.keys() - EXISTING_ITEM_FLAGS == documented.keys()
    for flag, (documented_name, documented_default, _) in documented.items():
        value_name, default = settings[flag]
        assert value_name.split("|")[0] == documented_name, flag
        if default:
            assert DERIVED_DEFAULTS.get(default, default) == documented_default, flag
        elif documented_default == "required":
            arguments = make_create_arguments("a", **{flag: None})
            assert f"--{flag}: is required" in expect_failure(env, ExitCode.USAGE, *arguments)
        else:
            assert documented_default in ("", "none", "required in a draw"), flag


def test_the_docs_give_the_limits_that_are_enforced(env):
    documented = read_documented_settings()
    too_large = {"N": "9" * 12, "DURATION": "999d", "TEXT": "x" * 9999, "URL": "x" * 9999}
    duration_rows = "".join(text for name, _, text in documented.values() if name == "DURATION")
    for flag, (value_name, _, text) in documented.items():
        if value_name in too_large:
            arguments = make_create_arguments("a", **{flag: too_large[value_name]})
            error = expect_failure(env, ExitCode.USAGE, *arguments)
            limit = re.search(r'" is not .*? (?:to|and) (\d+d?)\b', error)[1]
            text = duration_rows if value_name == "DURATION" else text
            assert re.search(rf"\b{limit}\b", text.replace(",", "")), (flag, limit)


def test_the_manual_page_gives_each_setting_with_its_default(env):
    manual = (ROOT / "docs/seckill.1").read_text().replace("\\-", "-").replace("\\(aq", "'")
    section = re.sub(r"\\f[BIRP]", "", manual).split('.SS "sale create')[1].split("--wait")[0]
    rows = re.findall(r"^\.TP\n--(\S+) (\S+)\n(.+)", section, re.MULTILINE)
    assert read_help_settings(env, "create") == {
        flag: (value_name, parse_default(text)) for flag, value_name, text in rows}


@pytest.mark.parametrize("allocation, inapplicable_flags",
                         [("queue", {"draw-at", "draw-randomness"}), ("draw", {"gate"})])
def test_each_setting_is_stored_by_create_import_and_set(env, allocation, inapplicable_flags):
    flags = read_help_settings(env, "create").keys() - ITEM_FLAGS
    mutable_flags = read_help_settings(env, "set").keys() - ITEM_FLAGS
    assert flags == SAMPLES.keys()
    assert mutable_flags == {flag for flag, samples in SAMPLES.items() if len(samples) == 2}

    name = make_sale_name()
    inputs, expected = select_samples(0, flags - inapplicable_flags)
    inputs["allocation"] = expected["allocation"] = allocation
    assert run_json(env, *make_create_arguments(name, **inputs)).items() >= expected.items()

    definition = {"sale": make_sale_name(), "price": "1", "stock": 1,
                  **{flag.replace("-", "_"): value for flag, value in inputs.items()}}
    imported, = run_json(env, "sale", "import", "-", "--dry-run", input=json.dumps([definition]))
    assert imported.items() >= expected.items()

    inputs, expected = select_samples(1, mutable_flags - inapplicable_flags)
    changes = [f"--{flag}={value}" for flag, value in inputs.items()]
    assert run_json(env, "sale", "set", name, *changes).items() >= expected.items()
