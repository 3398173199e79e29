"""Settings and key files as people save them, and what an error shows of a mistyped URL."""
import pytest

from harness import make_unique_name

pytestmark = pytest.mark.quick


def create_with_pay_url(env, url):
    result = env.run_cli("sale", "create", make_unique_name("sale"), "--starts=now", "--stock=1",
                         "--price=1", "--currency=USD", "--pay-url", url, check=False)
    assert result.returncode == 2
    return result.stderr


def test_an_error_shows_a_payment_link_whole_but_no_password(env):
    for url in ["https://shop.example/pay?order={idd}", "htps://shop.example/pay?order={id}",
                "https://shop.example/pay?to=a@b.example&at=12:00&order={idd}"]:
        assert url in create_with_pay_url(env, url)
    for url in ["https://me:hunter2@shop.example/{id}", "https://me:a/hunter2@shop.example/{x}",
                "redis://:hunter2@host", "amqp://me:hunter2", "rdis://hunter2@host"]:
        assert "hunter2" not in create_with_pay_url(env, url)


@pytest.mark.parametrize("form", ["'{}'", '"{}"\r', " {} \r"])
def test_a_setting_may_keep_the_quotes_and_line_end_of_its_file(env, form):
    sale = env.create_sale()
    names = ["SECKILL_DATABASE_URL", "SECKILL_REDIS_URL", "SECKILL_AMQP_URL"]
    env.run_cli("audit", sale.name,
                variables={name: form.format(env.variables[name]) for name in names})


def test_a_key_file_in_quotes_or_utf16_is_an_error_that_names_the_cause(env):
    secret = "x" * 40
    for content, cause in [(f'"{secret}"\n', "quotation marks"), (f"'{secret}'", "quotation marks"),
                           (secret.encode("utf-16"), "UTF-16")]:
        key_file = env.write_file("key", content)
        for parts in ({"buyer": f"jwt key={key_file}"}, {"gate_key": key_file}):
            result = env.check_nginx_config(**parts)
            assert result.returncode == 1 and cause in result.stderr
