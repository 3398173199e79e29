"""The key files and other parameters of seckill_payments."""
import subprocess
from pathlib import Path

import pytest

from harness import make_unique_name
from harness.ports import find_free_port
from stacklib import provider_signing as signing
from stacklib.provider_keys import ALIPAY_APP_ID, ALIPAY_SELLER_ID, WECHAT_APPID, WECHAT_MCHID

ALIPAY_IDS = f"app_id={ALIPAY_APP_ID} seller_id={ALIPAY_SELLER_ID}"
WECHAT_IDS = f"mchid={WECHAT_MCHID} appid={WECHAT_APPID}"


def run_openssl(*arguments):
    return subprocess.run(["openssl", *arguments], capture_output=True, text=True,
                          check=True).stdout


def make_certificate(private_file):
    return run_openssl("req", "-x509", "-key", private_file, "-subj", "/CN=provider")


@pytest.fixture
def private_files(env):
    return (env.variables["SECKILL_ALIPAY_SIGNING_KEY_FILE"],
            env.variables["SECKILL_WECHAT_SIGNING_KEY_FILE"])


@pytest.fixture
def pem(private_files):
    return run_openssl("pkey", "-in", private_files[0], "-pubout")


def make_alipay_body(private_file, status="WAIT_BUYER_PAY"):
    trade = signing.make_alipay_trade("x", 1, make_unique_name("trade")) | {"trade_status": status}
    return signing.encode_alipay_form(signing.sign_alipay_fields(private_file, trade))


def test_every_form_of_a_public_key_verifies_alike(env, private_files, pem):
    base64_lines = pem.splitlines()[1:-1]
    certificate, issuer = map(make_certificate, private_files)
    forms = [pem, "".join(base64_lines), "\n".join(base64_lines), pem.replace("\n", " "),
             "\ufeff" + pem.replace("\n", "\r\n"), certificate, certificate + issuer,
             f"subject=CN = provider\n{certificate}"]
    node = env.start_nginx(server="".join(
        f"location = /{index} {{ seckill_payments alipay "
        f"key={env.write_file(f'key{index}', form)} {ALIPAY_IDS}; }}"
        for index, form in enumerate(forms)))
    for private_file, expected in zip(private_files, (b"success", b"fail")):
        body = make_alipay_body(private_file)
        assert {node.http.post(f"/{index}", body).body for index in range(len(forms))} == {expected}


def test_wechat_pay_signs_with_a_key_and_a_certificate_during_a_migration(env, private_files, pem):
    certificate_file = env.write_file("certificate", make_certificate(private_files[1]))
    api_key_file = env.write_file("api", "k" * 32 + "\r\n")
    node = env.start_nginx(server=(
        f"location /hook {{ seckill_payments wechat key={env.write_file('key', pem)} "
        f"key={certificate_file} api_key={api_key_file} appid=wx2 {WECHAT_IDS}; }}"))
    for private_file in private_files:
        body = signing.encrypt_wechat_resource(
            "k" * 32, "TRANSACTION.SUCCESS",
            signing.make_wechat_transaction("x", 1, "1") | {"trade_state": "NOTPAY"})
        node.http.post("/hook", body, signing.sign_wechat_body(private_file, body)).expect(200)


def test_an_outage_gets_each_providers_failure_reply(env, private_files, pem):
    key = f"key={env.write_file('key', pem)}"
    node = env.start_nginx(wait_ready=False, amqp=f"amqp://127.0.0.1:{find_free_port()}", server=(
        f"location /alipay {{ seckill_payments alipay {key} {ALIPAY_IDS}; }}"
        f"location /wechat {{ seckill_payments wechat {key} {WECHAT_IDS} "
        f"api_key={env.write_file('api', 'k' * 32)}; }}"))
    response = node.http.post("/alipay", make_alipay_body(private_files[0], "TRADE_SUCCESS"))
    assert (response.status, response.body) == (503, b"fail")
    body = signing.encrypt_wechat_resource("k" * 32, "TRANSACTION.SUCCESS",
                                           signing.make_wechat_transaction("x", 1, "1"))
    response = node.http.post("/wechat", body, signing.sign_wechat_body(private_files[0], body))
    assert response.expect(503) == {"code": "FAIL", "message": "unavailable"}


def test_a_wrong_parameter_is_named_when_nginx_starts(env, private_files, pem):
    def format_key(text):
        return f"key={env.write_file(make_unique_name('key'), text)}"

    key = format_key(pem)
    short_key = run_openssl("pkey", "-pubout", "-in",
                            env.write_file("short", run_openssl("genrsa", "1024")))
    for parameters, message in (
            (f"alipay {format_key(Path(private_files[0]).read_text())} {ALIPAY_IDS}",
             "your own private key is not needed"),
            (f"alipay {format_key(pem[:200])} {ALIPAY_IDS}", "public key or certificate"),
            (f"alipay {format_key(short_key)} {ALIPAY_IDS}", "at least 2048 bits"),
            (f"alipay {format_key(pem + pem)} {ALIPAY_IDS}", "the file has two keys"),
            (f"alipay {f'{key} ' * 5} {ALIPAY_IDS}", "four keys at most"),
            (f"alipay {key} app_id=1", "needs seller_id=ID"),
            (f"alipay {key} app_id=1 seller_id=shop@example.com", "starts with 2088"),
            (f"wechat {key} {WECHAT_IDS}", "needs api_key=FILE"),
            (f"wechat {key} api_{format_key('k' * 31)} {WECHAT_IDS}", "32 characters"),
            ("stripe key=@stripe@ payment_link=https://buy.stripe.com/x", "not its URL"),
            ("stripe key=@stripe@ account=acct_1,acct_2", "one connected account's id")):
        result = env.check_nginx_config(server=f"location /x {{ seckill_payments {parameters}; }}")
        assert result.returncode != 0 and message in result.stderr, parameters
