"""A bad directive or secret stops `nginx -t`, with a message that names it."""
import re

import pytest

from harness import wait_until

ZONE = "seckill_limit_zone $binary_remote_addr zone=one:1m rate=5r/s;"


def make_zone_config(parameters):
    return {"http": f"seckill_limit_zone $binary_remote_addr {parameters};"}


def make_limit_config(parameters):
    return {"http": ZONE, "location": f"seckill_limit {parameters};"}


def make_location_config(directives):
    return {"server": f"location /other/ {{ {directives} }}"}


# Text expected in the error message, and the configuration.
BAD_CONFIGS = [
    ("http://127.0.0.1", {"redis": "http://127.0.0.1"}),
    ("99999", {"redis": "redis://127.0.0.1:99999"}),
    ("colour", {"redis": "redis://127.0.0.1?colour=red"}),
    ("redis+sentinel://127.0.0.1", {"redis": "redis+sentinel://127.0.0.1:26379"}),
    ("/no/such/file", {"redis": "redis://127.0.0.1?password_file=/no/such/file"}),
    ("redis://127.0.0.1", {"amqp": "redis://127.0.0.1"}),
    ("duplicate", {"http": "seckill_redis @redis@;"}),
    ("seckill_redis", {"redis": None}),
    ("seckill_amqp", {"amqp": None}),
    ("seckill_gate_key", {"gate_key": None}),
    ("seckill_buyer", {"buyer": None}),
    ("oauth", {"buyer": "oauth key=@buyer@"}),
    ("key=", {"buyer": "jwt cookie=login"}),
    ("colour=red", {"buyer": "jwt key=@buyer@ colour=red"}),
    ("key", {"buyer": "jwt key=@buyer@ key=@buyer@ key=@buyer@"}),
    ("no_such_variable", {"buyer": "$no_such_variable"}),
    ('"$http_x_user"', {"buyer": "$http_x_user"}),
    ('"${Cookie_user}"', {"buyer": "${Cookie_user}"}),
    ('"$arg_user"', {"buyer": "$arg_user"}),
    ("shop:$remote_user", {"buyer": "shop:$remote_user"}),
    ("cookie=$cookie_sid", {"buyer": "jwt key=@buyer@ cookie=$cookie_sid"}),
    ('"/seckill/"', {"buyer": None}),
    ('"0"', {"http": "seckill_window 0;"}),
    ("many", {"http": "seckill_window many;"}),
    ("queue=-1", {"http": "seckill_window 5 queue=-1;"}),
    ("timeout=soon", {"http": "seckill_window 5 timeout=soon;"}),
    ("colour=red", {"http": "seckill_window 5 colour=red;"}),
    ("rate=5r/h", make_zone_config("zone=one:1m rate=5r/h")),
    ("rate=0r/s", make_zone_config("zone=one:1m rate=0r/s")),
    ("rate=99999999999999999999r/s", make_zone_config("zone=one:1m rate=99999999999999999999r/s")),
    ("zone=one", make_zone_config("zone=one rate=5r/s")),
    ("zone=one:big", make_zone_config("zone=one:big rate=5r/s")),
    ("zone=one:1k", make_zone_config("zone=one:1k rate=5r/s")),
    ("rate", make_zone_config("zone=one:1m cluster=2")),
    ("cluster=0", make_zone_config("zone=one:1m rate=5r/s cluster=0")),
    ("colour=red", make_zone_config("zone=one:1m rate=5r/s colour=red")),
    ("one", {"http": ZONE + ZONE}),
    ("nowhere", make_limit_config("zone=nowhere")),
    ("zone", make_limit_config("burst=5")),
    ("burst=0", make_limit_config("zone=one burst=0")),
    ("burst=lots", make_limit_config("zone=one burst=lots")),
    ("checkout", make_limit_config("zone=one routes=order,checkout")),
    ("nodelay", make_limit_config("zone=one nodelay")),
    ("paypal", make_location_config("seckill_payments paypal key=@webhook@;")),
    ("tolerance=soon",
     make_location_config("seckill_payments standard key=@webhook@ tolerance=soon;")),
    ("key=", make_location_config("seckill_payments standard tolerance=5m;")),
    ("colour=red", make_location_config("seckill_orders key=@shop@ colour=red;")),
]

SECRETS = {
    "gate": lambda path: {"gate_key": f"@gate@ {path}"},
    "buyer": lambda path: {"buyer": f"jwt key={path}"},
    "standard": lambda path: make_location_config(f"seckill_payments standard key={path};"),
    "stripe": lambda path: make_location_config(f"seckill_payments stripe key={path};"),
    "shop": lambda path: make_location_config(f"seckill_orders key={path};"),
}


def get_config_error(env, parts):
    result = env.check_nginx_config(**parts)
    assert result.returncode == 1, result.stderr
    # Strip the stack's directory, whose name could match the expected text by accident.
    return result.stderr.replace(str(env.settings.dir), "").splitlines()[0]


@pytest.mark.quick
def test_every_directive_with_every_parameter_passes(env):
    result = env.check_nginx_config(
        gate_key="@gate@ @shop@",
        buyer="jwt key=@buyer@ key=@shop@ cookie=c issuer=i audience=a origin=https://a.example",
        http=f"""{ZONE}
            seckill_window 20 queue=0 timeout=500ms;
            seckill_limit_zone $seckill_buyer zone=two:1m rate=30r/m cluster=3;
            seckill_limit zone=one;""",
        location="""
            seckill_limit zone=one burst=5 dry_run;
            seckill_limit zone=two routes=status,token,order,poll,cancel,qr;""",
        **make_location_config("seckill_limit off; "
                               "seckill_payments stripe key=@stripe@ tolerance=1m;"))
    assert result.returncode == 0, result.stderr
    assert "warn" not in result.stderr


@pytest.mark.parametrize("expected, parts", BAD_CONFIGS,
                         ids=[expected for expected, _ in BAD_CONFIGS])
def test_a_bad_directive_is_named(env, expected, parts):
    assert expected in get_config_error(env, parts)


@pytest.mark.parametrize("make_parts", SECRETS.values(), ids=SECRETS)
def test_a_missing_or_short_secret_is_named_but_not_shown(env, make_parts):
    for path in (env.directory / "missing.key", env.write_file("empty.key", ""),
                 env.write_file("short.key", "whsec_aHVudGVy" + "\n" * 40)):
        message = get_config_error(env, make_parts(path))
        assert path.name in message and "aHVudGVy" not in message


def test_an_invalid_public_key_is_not_used_as_a_shared_secret(env):
    path = env.write_file("broken.pem", f"-----BEGIN PUBLIC KEY-----\n{'A' * 64}\n")
    assert path.name in get_config_error(env, {"buyer": f"jwt key={path}"})


@pytest.mark.parametrize("kind", ["buyer", "shop"])
def test_a_shared_secret_must_be_one_line_of_utf8(env, kind):
    path = env.directory / "typed.key"
    for content in (("a" * 40).encode("utf-16"), b"# the key\n" + b"a" * 40):
        path.write_bytes(content)
        assert "one line of text" in get_config_error(env, SECRETS[kind](path))


def test_a_relative_password_file_is_resolved_against_the_config_directory(env):
    result = env.check_nginx_config(redis="redis://127.0.0.1?password_file=absent.password")
    assert re.search(rf'cannot read "{env.settings.dir}/.*/absent.password"', result.stderr)


def test_a_password_in_a_bad_url_is_not_shown(env):
    message = get_config_error(env, {"redis": "redis://default:hunter2@127.0.0.1:port"})
    assert "seckill_redis" in message and "hunter2" not in message


def test_passwords_can_come_from_files(env):
    settings = env.settings
    node = env.start_nginx(
        redis=f"redis://{settings.get_address('redis')}"
              f"?password_file={settings.get_secret_file('redis')}",
        amqp=f"amqp://seckill@{settings.get_address('amqp')}"
             f"?password_file={settings.get_secret_file('rabbitmq')}")
    env.create_sale().route_via(node).buy_item("alice")


@pytest.mark.parametrize("backend, secret", [("redis", "redis"), ("amqp", "rabbitmq")])
def test_a_wrong_password_is_logged_and_sells_nothing(env, backend, secret):
    url = getattr(env.settings,
                  f"{backend}_url").replace(env.settings.get_secret(secret), "hunter2")
    sale = env.create_sale()
    node = env.start_nginx(wait_ready=False, workers=1, **{backend: url})

    wait_until(lambda: "[error]" in env.read_log(node))
    sale.route_via(node).post_order("alice").expect("503 unavailable")
    assert node.http.get_metrics()[f'seckill_link_up{{link="{backend}"}}'] == 0
    assert "hunter2" not in env.read_log(node)
    assert sale.get_units_left() == [10]


def test_a_redis_database_that_no_worker_uses_is_logged(env):
    node = env.start_nginx(wait_ready=False, workers=1, redis=f"{env.settings.redis_url}/9")
    wait_until(lambda: "Redis has no list of sales" in env.read_log(node))
    node.http.get("/seckill/sales/any").expect("503 unavailable")
