"""Logins as browsers and frameworks write them, and tokens that are meant for something else."""
import base64
import hmac
import json
import time
from urllib.parse import quote, quote_plus

import pytest

from harness.signing import make_bearer_header

pytestmark = pytest.mark.quick


def get_buyer(env, headers):
    return env.http.get("/seckill/buyer", headers)


def test_a_token_is_found_inside_quotes_and_prefixes(env):
    token = env.sign_jwt("alice")
    values = [token, f'"{token}"', f"'{token}'", f"Bearer {token}", f'"Bearer {token}"',
              f"bearer  {token}", quote(f"Bearer {token}"), quote_plus(f"Bearer {token}"),
              quote(f'"{token}"'), json.dumps(json.dumps(token))]
    for value in values:
        for headers in ({"Cookie": f"a=1;seckill_buyer={value} ; b"}, make_bearer_header(value)):
            assert get_buyer(env, headers).expect(200) == {"buyer": "alice"}, headers
    for value in ('"', '""', "Bearer ", f'"{token}', f"Basic {token}", f'"{token}x"'):
        get_buyer(env, {"Cookie": f"seckill_buyer={value}"}).expect("401 unauthorized")


def test_an_outdated_cookie_does_not_hide_a_valid_one(env):
    expired, valid = (f"seckill_buyer={env.sign_jwt('alice', exp=exp)}" for exp in (1, 2**32))
    get_buyer(env, {"Cookie": f"seckill_buyer=; {expired}; {valid}"}).expect(200)
    get_buyer(env, {"Cookie": expired, "cookie": valid}).expect(200)
    get_buyer(env, {"Cookie": "; ".join([expired] * 3 + [valid])}).expect("401 unauthorized")


def test_a_scripts_missing_bearer_token_falls_back_to_the_cookie_and_its_checks(env):
    sale = env.create_sale()
    for value in ("null", "undefined", '""'):
        headers = {"Cookie": f"seckill_buyer={env.sign_jwt('alice')}", **make_bearer_header(value)}
        get_buyer(env, headers).expect(200)
        env.http.post(f"{sale.path}/order", None,
                      {**headers, "Sec-Fetch-Site": "cross-site"}).expect("401 unauthorized")


def test_a_numeric_subject_is_the_same_buyer_as_its_digits(env):
    for subject in (42, 2**64 + 1):
        assert get_buyer(env, env.make_auth_headers(subject)).expect(200)["buyer"] == str(subject)
    for subject in (4.2, -1, 1e100, True, [42]):
        get_buyer(env, env.make_auth_headers(subject)).expect("401 unauthorized")


def test_padded_segments_are_accepted(env):
    signed = b".".join(base64.urlsafe_b64encode(part) for part in (
        b'{"alg": "HS256"}', b'{"sub":"alice","exp":4000000000}'))
    digest = hmac.digest(env.variables["SECKILL_BUYER_SECRET"].encode(), signed, "sha256")
    token = (signed + b"." + base64.urlsafe_b64encode(digest)).decode()
    assert token.count("=.") == 2
    get_buyer(env, make_bearer_header(token)).expect(200)


def test_a_token_for_another_purpose_or_in_milliseconds_is_refused_with_the_cause(env):
    now_ms = int(time.time() * 1000)
    for claims, cause in [({"aud": "password-reset"}, "audience="), ({"aud": ["a"]}, "audience="),
                          ({"exp": now_ms}, "milliseconds"), ({"exp": 1e300}, "milliseconds"),
                          ({"nbf": now_ms}, "milliseconds")]:
        response = get_buyer(env, make_bearer_header(env.sign_jwt("alice", **claims)))
        assert cause in response.expect("401 unauthorized")["detail"]
    get_buyer(env, make_bearer_header(env.sign_jwt("alice", exp=253402300799))).expect(200)
