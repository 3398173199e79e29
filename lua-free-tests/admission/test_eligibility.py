"""--eligible, --early-access and `seckill_buyer jwt claim=`."""
import pytest

from harness import format_time_from_now, signing, wait_until
from harness.cli import ExitCode, expect_failure, make_create_arguments, make_sale_name
from harness.redis_monitor import record_redis_commands


def list_commands_naming(env, text, send_requests):
    """The Redis commands that contain `text`, out of those run during send_requests()."""
    with record_redis_commands(env) as commands:
        send_requests()
    return [command for command in commands if text in command]


@pytest.mark.quick
def test_only_a_buyer_with_the_claim_gets_a_token_or_an_order(env):
    sale = env.create_sale(gate=5, eligible="tier=gold")

    def send_ineligible_requests():
        for claims in ({}, {"tier": "silver"}, {"tier": ["Gold"]}, {"user": {"tier": "gold"}}):
            sale.with_claims(**claims).request_token("refused").expect("403 not_eligible")
            sale.with_claims(**claims).post_order("refused").expect("403 not_eligible")

    assert list_commands_naming(env, '"refused"', send_ineligible_requests) == []
    assert list_commands_naming(env, '"ann"', lambda: sale.with_claims(tier="gold").buy_item("ann"))
    sale.with_claims(tier=["new", "gold"]).buy_item("bob")


def test_a_buyer_who_loses_the_claim_keeps_the_order(env):
    sale = env.create_sale(eligible="verified=true")
    order = sale.with_claims(verified=True).buy_item("ann")
    sale = sale.with_claims(verified=False)
    sale.post_order("ann").expect("403 not_eligible")
    sale.wait_for_order("ann", id=order["id"], state="unpaid")
    sale.cancel_order("ann", order["id"]).expect(202)


def test_the_condition_survives_a_rebuild_and_can_be_removed(env):
    sale = env.create_sale(eligible="https://shop.example/tier=金卡")
    env.run_cli("sale", "rebuild", sale.name)
    sale.retry_order("ann").expect("403 not_eligible")
    sale.with_claims(**{"https://shop.example/tier": "金卡"}).retry_order("bob").expect(202)
    env.run_cli("sale", "set", sale.name, "--eligible", "")
    wait_until(lambda: sale.post_order("ann").status == 202)


def test_a_buyer_from_a_variable_has_no_claims_whatever_token_is_sent(env):
    sale = env.create_sale(eligible="tier=gold").route_via(env.start_nginx(buyer="$remote_addr"))
    sale.wait_for_status()
    problem = sale.with_claims(tier="gold").post_order("ann").expect("403 not_eligible")
    assert "seckill_buyer" in problem["detail"]


def test_the_claims_come_from_the_token_that_names_the_buyer(env):
    sale = env.create_sale(eligible="tier=gold")
    cookie = {"Cookie": f"seckill_buyer={env.sign_jwt('ann', tier='gold')}"}
    bearer = signing.make_bearer_header(env.sign_jwt("bob"))
    env.http.post(f"{sale.path}/order", headers={**cookie, **bearer}).expect("403 not_eligible")
    env.http.post(f"{sale.path}/order", headers=cookie).expect(202)


def test_early_access_opens_the_sale_for_its_buyers_only(env):
    early_start = format_time_from_now(600)
    sale = env.create_sale(gate=5, starts=format_time_from_now(3600), early_access="tier=gold",
                           early_starts=early_start)
    early = sale.with_claims(tier="gold")
    sale.wait_for_status(state="upcoming", early_starts_at=early_start)
    for buyers_sale, delay_s in ((early, 600), (sale, 3600)):
        response = buyers_sale.post_order("ann")
        response.expect("409 not_started")
        assert abs(int(response.headers["retry-after"]) - delay_s) < 60

    env.run_cli("sale", "set", sale.name, "--early-starts", "now")
    wait_until(lambda: early.request_token("ann").status == 200)
    early.buy_item("ann")
    sale.wait_for_status(state="upcoming", left=9)

    def send_late_requests():
        sale.request_token("refused").expect("409 not_started")
        sale.post_order("refused").expect("409 not_started")

    assert list_commands_naming(env, '"refused"', send_late_requests) == []


def test_early_access_does_not_replace_eligibility(env):
    sale = env.create_sale(starts=format_time_from_now(3600), eligible="member=true",
                           early_access="tier=gold", early_starts="now")
    sale.with_claims(tier="gold").post_order("ann").expect("403 not_eligible")
    sale.with_claims(member=True).post_order("ann").expect("409 not_started")
    sale.with_claims(member=True, tier="gold").post_order("ann").expect(202)


@pytest.mark.parametrize("flags, expected", [
    ({"eligible": "gold"}, "is not CLAIM=VALUE"),
    ({"eligible": "tier="}, "is not CLAIM=VALUE"),
    ({"eligible": "=gold"}, "is not CLAIM=VALUE"),
    ({"eligible": "tier = gold"}, "space"),
    ({"eligible": "tier==gold"}, "only \"=\""),
    ({"eligible": "age>=18"}, "only \"=\""),
    ({"eligible": "tier!=new"}, "only \"=\""),
    ({"eligible": 'tier="gold"'}, "quotes"),
    ({"eligible": "tier=gold,silver"}, "one value"),
    ({"eligible": "c" * 65 + "=1"}, "64 bytes"),
    ({"early_access": "tier=gold"}, "--early-starts: is required"),
    ({"early_starts": "2020-01-01T00:00Z"}, "--early-access: is required"),
    ({"early_access": "tier=gold", "early_starts": "2999-01-01T00:00Z"}, "must come before"),
])
def test_a_mistyped_condition_is_refused_with_its_cause(env, flags, expected):
    arguments = make_create_arguments(make_sale_name(), **flags)
    assert expected in expect_failure(env, ExitCode.USAGE, *arguments)


@pytest.mark.parametrize("parameters", ["claim=", "claim=a claim=b", "claim=" + "c" * 65])
def test_a_bad_claim_parameter_is_refused(env, parameters):
    result = env.check_nginx_config(buyer=f"jwt key=@buyer@ {parameters}")
    assert result.returncode != 0 and 'invalid parameter "claim=' in result.stderr
