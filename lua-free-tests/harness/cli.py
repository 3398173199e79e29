"""The command line's exit codes, and helpers that run it."""
import contextlib
import enum
import json
import re
import subprocess

from stacklib.product import build_product_environment

from .environment import make_unique_name


class ExitCode(enum.IntEnum):
    FAULT = 1
    USAGE = 2
    NOT_FOUND = 3
    REFUSED = 4
    UNAVAILABLE = 5
    PENDING = 6
    SYSTEM = 7


def expect_failure(env, exit_code, *arguments, **options):
    """Asserts the command's exit code, and returns its standard error."""
    result = env.run_cli(*arguments, check=False, **options)
    assert result.returncode == exit_code, result.stdout + result.stderr
    return result.stderr


def run_json(env, *arguments, **options):
    return json.loads(env.run_cli(*arguments, "--json", **options).stdout)


@contextlib.contextmanager
def start_command(env, *arguments):
    """Runs a command in the background, and yields its Popen."""
    with subprocess.Popen([env.settings.seckill, *arguments], text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE,
                          env=build_product_environment(env.settings)) as child:
        try:
            yield child
        finally:
            child.kill()


def make_create_arguments(name, *extra, **changes):
    """A valid `sale create` command. `changes` override its flags, and None omits one."""
    flags = {"starts": "now", "price": "9.99", "currency": "USD", "stock": "5", **changes}.items()
    return ["sale", "create", name, *extra,
            *(f"--{flag.replace('_', '-')}={value}" for flag, value in flags if value is not None)]


def make_unreachable(env, service):
    """Environment variables under which "redis", "amqp" or "postgres" is unreachable."""
    proxy = env.start_proxy(service)
    proxy.inject_fault("cut")
    name = "DATABASE" if service == "postgres" else service.upper()
    return {f"SECKILL_{name}_URL": proxy.url}


@contextlib.contextmanager
def create_redis_user(env, rules):
    """The URL of a Redis user that has only these ACL rules, on seckill's keys."""
    env.redis.execute_command(f"ACL SETUSER restricted reset on >password ~seckill:* {rules}")
    try:
        yield re.sub(r"//[^@]*@", "//restricted:password@", env.settings.redis_url)
    finally:
        env.redis.execute_command("ACL DELUSER restricted")


def sale_exists(env, name):
    return bool(env.run_sql("SELECT 1 FROM sales WHERE name = %s", name))


def make_sale_name():
    return make_unique_name("sale")
