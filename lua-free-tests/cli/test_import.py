"""`sale import`: atomicity, and the position of every error."""
import json

import pytest

from harness.cli import ExitCode, expect_failure, make_sale_name, run_json, sale_exists

COMMON_MEMBERS = '"sale": "a", "starts": "now", "currency": "USD", "price": "1.00"'


def make_sale_config(**changes):
    return {"sale": make_sale_name(), "starts": "now", "currency": "CNY", "price": "899",
            "stock": 3, "gate": "off", **changes}


@pytest.mark.quick
def test_a_file_from_windows_creates_sales_that_sell_at_once(env):
    shoes = make_sale_config(title="跑鞋", stock=None, pay_within="90s", max_quantity=2, items=[
        {"item": "42", "stock": 2.0}, {"item": "43", "stock": "1", "price": "949.5"}])
    lamp = make_sale_config()
    text = json.dumps([shoes, lamp], indent=2, ensure_ascii=False).replace("\n", "\r\n")

    created = run_json(env, "sale", "import", env.write_file("sales.json", "\ufeff" + text))
    assert [(sale["sale"], sale["title"], sale["grace_ms"]) for sale in created] == [
        (shoes["sale"], "跑鞋", 30_000), (lamp["sale"], lamp["sale"], 300_000)]
    assert env.register_sale(shoes["sale"]).post_order("ann",
                                                       item="43").expect(202)["amount"] == 94950
    env.register_sale(lamp["sale"]).post_order("ann").expect(202)


def test_one_bad_sale_or_a_dry_run_creates_none(env):
    existing, good = env.create_sale(), make_sale_config()
    for code, bad in ((ExitCode.REFUSED, make_sale_config(sale=existing.name)),
                      (ExitCode.USAGE, make_sale_config(price="1,5")), (ExitCode.USAGE, good)):
        expect_failure(env, code, "sale", "import", "-", input=json.dumps([good, bad]))
    dry_run = env.run_cli("sale", "import", "-", "--dry-run", input=json.dumps([good]))
    assert f"Would create {good['sale']}: open" in dry_run.stdout
    assert not sale_exists(env, good["sale"])


def test_there_is_a_limit_to_live_sales(env):
    env.create_sale()
    many = [make_sale_config() for _ in range(2049)]
    assert "at most 2048 sales" in expect_failure(env, ExitCode.USAGE, "sale", "import", "-",
                                                  input=json.dumps(many))
    assert "the most is 2048" in expect_failure(env, ExitCode.REFUSED, "sale", "import", "-",
                                                input=json.dumps(many[1:]))


CASES = {
    "typo": (f'[{{{COMMON_MEMBERS},\n  "stok": 1}}]',
             'line 2, column 8: unknown key "stok"; did you mean'),
    "repeat": (f'[{{{COMMON_MEMBERS}, "stock": 1,\n"stock": 2}}]', "line 2, column 7: the key"),
    "value": (f'[{{{COMMON_MEMBERS},\r\n"title": "鞋", "stock": 1.5,\r\n"gate": 2}}]',
              'line 2, column 21: stock: "1.5" is not a whole number'),
    "item": (f'[{{{COMMON_MEMBERS}, "items": [{{"item": "S", "stock": 1}},\n'
             ' {"item": "M", "stock": -1}]}]', "line 2, column 2: items[1]:"),
    "nameless item": (f'[{{{COMMON_MEMBERS}, "items": [{{"stock": 1}}]}}]', "an item needs a name"),
    "missing": ('[\n{"sale": "a", "stock": 1}]', "line 2, column 1: currency: is required"),
    "bare price": ('[{"price": 9900}]', "write it as a string"),
    "boolean": ('[{"gate": false}]', "gate: must be a string or a number"),
    "nul": (f'[{{{COMMON_MEMBERS}, "stock": 1, "title": "a\\u0000b"}}]', r'title: "a\x00b" is not'),
    "deep": ("[" * 100_000, "column 2: the file must hold an array of sales"),
    "no array": (f"{{{COMMON_MEMBERS}}}", "the file must hold an array of sales"),
    "no sales": ("[]", "has no sales"),
    "empty": ("", "not JSON"),
    "comma": (f'[{{{COMMON_MEMBERS}, "stock": 1}},\n]', "not JSON"),
    "truncated": (f'[{{{COMMON_MEMBERS}, "stock": 1}}', "not JSON"),
    "gbk": ('[{"title": "跑鞋"}]'.encode("gbk"), "not JSON in UTF-8"),
    "utf-16": ("[]".encode("utf-16"), "not JSON in UTF-8"),
    "1001 items": ('[{"items": [' + '{"item": "S"},' * 1001, "at most 1000 items"),
}


@pytest.mark.parametrize("content, message", CASES.values(), ids=CASES)
def test_an_error_has_a_position_and_a_cause(env, content, message):
    assert message in expect_failure(env, ExitCode.USAGE, "sale", "import",
                                     env.write_file("sales.json", content))


def test_a_file_that_cannot_be_read_is_named(env):
    with (env.directory / "huge").open("wb") as huge:
        huge.truncate(33 << 20)
    for name, message in (("absent", "No such file"), (".", "Is a directory"), ("huge", "32 MB")):
        assert message in expect_failure(env, ExitCode.USAGE, "sale", "import",
                                         env.directory / name)
