"""`sale create`: validation, defaults and interrupted builds."""
import json
import re

import pytest

from harness.cli import (ExitCode, create_redis_user, expect_failure, make_create_arguments,
                         make_sale_name, make_unreachable, run_json, sale_exists)


@pytest.mark.quick
def test_bad_settings_are_refused_and_create_nothing(env):
    name = make_sale_name()
    no_stock = {"stock": None}
    for extra, changes, message in [
        ([], {"price": "99.5", "currency": "JPY"}, "more decimals than its currency"),
        ([], {"price": "1,234.00"}, "has a comma"),
        ([], {"price": None}, "--price: is required"),
        ([], {"currency": "RMB"}, "not an ISO 4217 code"),
        ([], {"starts": "2030-01-01T10:00:00"}, "has no UTC offset"),
        ([], {"starts": None}, "--starts: is required"),
        ([], {"ends": "2020-01-01T00:00Z"}, "must come after the start"),
        ([], {"stock": "0"}, "from 1 to 1000000000 units"),
        ([], {"stock": "1e3"}, "not a whole number"),
        ([], no_stock, "--stock: is required"),
        ([], {"max_quantity": "1001"}, "from 1 to 1000"),
        ([], {"gate": "0"}, ", or off"),
        ([], {"pay_within": "15"}, "not a duration"),
        ([], {"pay_within": "21d"}, "not between"),
        ([], {"title": "好" * 86}, "1 to 256 bytes"),
        ([], {"title": "a\x1b[2Jb"}, r"a\x1b[2Jb"),
        ([], {"pay_url": "javascript:pay()"}, "does not start with https://"),
        ([], {"pay_url": "https://{item}.example/"}, "needs a host name"),
        ([], {"pay_url": "https://shop.example/{order}"}, "none of {id}"),
        (["--item=M=1"], {}, "for a sale of one item"),
        (["--item=M=1", "--item=M=2"], no_stock, '"M" is given twice'),
        (["--item=M"], no_stock, "is not NAME=N"),
        (["--item=S=1,M=2,L=3"], no_stock, "repeat --item"),
        (["--item=S=1@9.50 M=2"], no_stock, "repeat --item"),
        (["--item=小=1，中=2"], no_stock, "repeat --item"),
        (["--item=M =1"], no_stock, "ends with a space"),
        (["--item=M=1"], {**no_stock, "price": None}, "a price of its own"),
        (["--item=M=1000000000", "--item=L=1"], no_stock, "units in all"),
        ([f"--item={size}=1" for size in range(1001)], no_stock, "at most 1000 items"),
    ]:
        assert message in expect_failure(env, ExitCode.USAGE,
                                         *make_create_arguments(name, *extra, **changes))
    assert "cannot name a sale" in expect_failure(env, ExitCode.USAGE,
                                                  *make_create_arguments("双十一"))
    assert not sale_exists(env, name)


@pytest.mark.quick
def test_a_sale_has_the_documented_defaults_and_opens_without_a_worker(env):
    name = make_sale_name()
    with env.kill_temporarily("worker"):
        created = json.loads(env.run_cli("--json", *make_create_arguments(name)).stdout)
        sale = env.register_sale(name)
        sale.post_order("ann", token=sale.request_token("ann").expect(200)["token"]).expect(202)
        item, = run_json(env, "sale", "show", name)["items"]
        assert (item["left"], item["pending"], item["unpaid"]) == (4, 1, 0)
    assert created.items() >= {
        "title": name, "state": "open", "gate": 5, "max_quantity": 1, "max_attempts": 2,
        "token_ttl_ms": 120_000, "pay_within_ms": 900_000, "grace_ms": 300_000, "ends_at": None,
    }.items()
    assert "already exists" in expect_failure(env, ExitCode.REFUSED, *make_create_arguments(name))


def test_prices_follow_their_currency_and_times_their_offset(env):
    sale = env.create_sale(items=["小=1", "a=b@c=2@1.5"], currency="kwd", price="12", title="双十一",
                           starts="2099-11-11 20:00+08:00")
    status = sale.get_status()
    assert [(item["item"], item["price"]) for item in status["items"]] == [
        ("小", 12000), ("a=b@c", 1500)]
    assert (status["currency"], status["starts_at"]) == ("KWD", "2099-11-11T12:00:00.000Z")
    output = env.run_cli("sale", "show", sale.name).stdout
    assert re.search(r"^小 {12}12\.000 .*\na=b@c {10}1\.500 ", output, re.MULTILINE), output
    assert re.search(f"^{sale.name} +upcoming +3 +3 .*双十一$",
                     env.run_cli("sale", "list").stdout, re.MULTILINE)
    assert sale.name in [listed["sale"] for listed in run_json(env, "sale", "list")]


@pytest.mark.parametrize("service", ["redis", "amqp"])
def test_create_with_a_server_down_creates_nothing(env, service):
    name = make_sale_name()
    error = expect_failure(env, ExitCode.UNAVAILABLE, *make_create_arguments(name),
                           variables=make_unreachable(env, service))
    assert "nothing was created" in error and not sale_exists(env, name)


def test_an_interrupted_build_is_reported_and_a_worker_finishes_it(env):
    name = make_sale_name()
    with env.kill_temporarily("worker"), create_redis_user(env, "+@all -@write") as url:
        error = expect_failure(env, ExitCode.PENDING, *make_create_arguments(name, "--wait=100ms"),
                               variables={"SECKILL_REDIS_URL": url})
    assert "created in PostgreSQL, but not on sale yet" in error
    env.register_sale(name).wait_for_status(state="open")


@pytest.mark.heavy
def test_a_build_that_keeps_failing_does_not_block_the_command(env):
    name = make_sale_name()
    env.redis.config_set("maxmemory", 1)
    try:
        expect_failure(env, ExitCode.PENDING, *make_create_arguments(name, "--wait=5s"))
    finally:
        env.redis.config_set("maxmemory", 0)
    env.register_sale(name).wait_for_status(state="open")


def test_a_sale_whose_stock_is_lowered_before_it_first_opens_opens_with_less(env):
    name = make_sale_name()
    with env.kill_temporarily("worker"):
        with create_redis_user(env, "+@all -mget") as url:
            expect_failure(env, ExitCode.PENDING, *make_create_arguments(name, "--wait=100ms"),
                           variables={"SECKILL_REDIS_URL": url})
        expect_failure(env, ExitCode.PENDING, "sale", "set", name, "--stock=2", "--wait=100ms")
    assert env.register_sale(name).wait_for_status(state="open")["stock"] == 2
