"""Buyer authentication: JWTs of each kind, cookies, and nginx variables."""
import base64
import secrets
import time

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from harness import Request, wait_until
from harness.signing import encode_base64url, make_bearer_header, sign_hs256

pytestmark = pytest.mark.quick


def make_claims(buyer="alice", **overrides):
    return {"sub": buyer, "exp": int(time.time()) + 600, **overrides}


def post_order(sale, headers):
    return sale.http.post(f"{sale.path}/order", None, headers)


def is_accepted(sale, token):
    """Whether `token` authenticates, tested with a poll so that nothing is reserved."""
    response = sale.http.get(f"{sale.path}/order", make_bearer_header(token))
    response.expect("404 no_order", "401 unauthorized")
    return response.status == 404


def generate_key_pair(algorithm):
    key = (rsa.generate_private_key(65537, 2048) if algorithm == "RS256"
           else ec.generate_private_key(ec.SECP256R1()))
    public = key.public_key().public_bytes(serialization.Encoding.PEM,
                                           serialization.PublicFormat.SubjectPublicKeyInfo)
    return key, public.decode()


def test_tokens_from_pyjwt_and_from_buyer_token_are_the_same_buyer(env):
    sale = env.create_sale()
    pyjwt_token = jwt.encode(make_claims(), env.variables["SECKILL_BUYER_SECRET"], "HS256")
    cli_token = env.run_cli("buyer-token", "alice").stdout.strip()

    first = post_order(sale, make_bearer_header(pyjwt_token)).expect(202)
    assert post_order(sale,
                      {"Authorization": f"bearer {cli_token}"}).expect(200)["id"] == first["id"]
    assert jwt.decode(cli_token, env.variables["SECKILL_BUYER_SECRET"], ["HS256"])["sub"] == "alice"


def test_a_bad_token_is_401_and_touches_no_stock(env):
    sale = env.create_sale()
    secret, now = env.variables["SECKILL_BUYER_SECRET"], int(time.time())
    head, body, signature = sign_hs256(secret, make_claims()).split(".")
    unsigned = encode_base64url(b'{"alg":"none"}')
    tokens = {
        "other key": sign_hs256("x" * 48, make_claims()),
        "other claims":
            f"{head}.{sign_hs256(secret, make_claims('bob')).split('.')[1]}.{signature}",
        "short signature": f"{head}.{body}.{signature[:22]}",
        "no signature": f"{head}.{body}.",
        "alg none": f"{unsigned}.{body}.",
        "alg in lower case": sign_hs256(secret, make_claims(), {"alg": "hs256"}),
        "another alg": sign_hs256(secret, make_claims(), {"alg": "HS512"}),
        "unknown crit": sign_hs256(secret, make_claims(), {"alg": "HS256", "crit": ["x"], "x": 1}),
        "two parts": f"{head}.{body}",
        "four parts": f"{head}.{body}.{signature}.x",
        "expired": sign_hs256(secret, make_claims(exp=now - 600)),
        "not yet valid": sign_hs256(secret, make_claims(nbf=now + 600)),
        "no exp": sign_hs256(secret, {"sub": "alice"}),
        "exp as text": sign_hs256(secret, make_claims(exp=str(now + 600))),
        "no sub": sign_hs256(secret, {"exp": now + 600}),
        "nested sub": sign_hs256(secret, {"exp": now + 600, "user": {"sub": "alice"}}),
        "empty sub": sign_hs256(secret, make_claims("")),
        "long sub": sign_hs256(secret, make_claims("é" * 64 + "x")),
        "sub with NUL": sign_hs256(secret, make_claims("alice\0x")),
        "sub with newline": sign_hs256(secret, make_claims("alice\nx")),
        "sub with unpaired surrogate": sign_hs256(secret, make_claims("\udc00")),
        "sub in overlong UTF-8": sign_hs256(secret, b'{"sub":"\xc0\xaf","exp":%d}' % (now + 600)),
        "claims not JSON": sign_hs256(secret, b'{"sub":"alice"'),
        "claims too deep": sign_hs256(secret, b"[" * 3000),
        "not base64": "!!!.???.***",
        "empty": "",
    }
    outcomes = {name: post_order(sale, make_bearer_header(token)).outcome
                for name, token in tokens.items()}

    assert outcomes == dict.fromkeys(tokens, "401 unauthorized")
    post_order(sale,
               {"Authorization": f"Basic {head}.{body}.{signature}"}).expect("401 unauthorized")
    assert post_order(sale, {}).headers["www-authenticate"].startswith("Bearer")
    assert sale.get_units_left() == [10]


def test_a_token_stops_working_when_it_expires(env):
    sale = env.create_sale()
    with env.http.connect() as connection:
        # On one connection, so that any cached verification of the token is exercised.
        expiry = int(time.time()) + 2
        request = Request("GET", f"{sale.path}/order",
                          make_bearer_header(env.sign_jwt("alice", exp=expiry)))
        connection.send(request).receive().expect("404 no_order")
        wait_until(lambda: connection.send(request).receive().status == 401)
    assert time.time() >= expiry - 0.1


def test_any_text_is_a_valid_buyer_and_is_stored_verbatim(env):
    names = ["张三", "é" * 64, "o'hara\"; --", "a b", "{1}:x*", "=1+1", "\\N", "NULL", "a,b\\",
             "%s%n", "Alice", "alice", "😀"]
    sale = env.create_sale(stock=len(names))
    ids = {name: sale.buy_item(name)["id"] for name in names}
    assert {row["buyer"]: row["id"] for row in sale.export_orders()} == ids


@pytest.mark.parametrize("algorithm", ["RS256", "ES256"])
def test_a_public_key_fixes_the_algorithm(env, algorithm):
    key, public = generate_key_pair(algorithm)
    sale = env.create_sale().route_via(
        env.start_nginx(buyer=f"jwt key={env.write_file('login.pem', public)}"))

    assert not is_accepted(sale,
                           jwt.encode(make_claims(), generate_key_pair(algorithm)[0], algorithm))
    assert not is_accepted(sale, jwt.encode(make_claims(exp=1), key, algorithm))
    for text in (public, public.strip()):
        assert not is_accepted(sale, sign_hs256(text, make_claims()))
    post_order(sale, make_bearer_header(jwt.encode(make_claims(), key, algorithm))).expect(202)
    sale.wait_for_status(left=9)


@pytest.mark.parametrize("algorithm", ["RS256", "ES256"])
def test_a_wrapped_public_key_is_never_used_as_a_shared_secret(env, algorithm):
    public = generate_key_pair(algorithm)[1]
    bare = "".join(public.splitlines()[1:-1])
    for text, expected in [(bare, "PEM"), (f'"{bare}"', "PEM"), (f"JWT_KEY={bare}", "PEM"),
                           (f'{{"realm":"shop","public_key":"{bare}"}}', "PEM"),
                           (base64.b64encode(public.encode()).decode(), "PEM"),
                           (public + generate_key_pair(algorithm)[1], "two keys")]:
        result = env.check_nginx_config(buyer=f"jwt key={env.write_file('login.key', text)}")
        assert result.returncode == 1 and expected in result.stderr, text


def test_two_keys_allow_rotation_even_between_algorithms(env):
    key, public = generate_key_pair("ES256")
    old_secret = secrets.token_hex(16)
    old_file = env.write_file("old.key", f"\ufeff{old_secret}\r\n")
    new_file = env.write_file("new.pem", public)
    node = env.start_nginx(buyer=f"jwt key={new_file} key={old_file}")
    sale = env.create_sale().route_via(node)
    old, new = sign_hs256(old_secret, make_claims()), jwt.encode(make_claims(), key, "ES256")
    assert is_accepted(sale, old) and is_accepted(sale, new)
    assert not is_accepted(sale, env.sign_jwt("alice"))

    node.reload(buyer=f"jwt key={new_file}")
    assert is_accepted(sale, new) and not is_accepted(sale, old)


def test_issuer_and_audience_must_match_once_they_are_set(env):
    issuer = "https://id.example"
    sale = env.create_sale().route_via(
        env.start_nginx(buyer=f"jwt key=@buyer@ issuer={issuer} audience=drop"))

    assert is_accepted(sale, env.sign_jwt("alice", iss=issuer, aud="drop"))
    assert is_accepted(sale, env.sign_jwt("alice", iss=issuer, aud=["mail", "drop"]))
    for bad_claims in [{"iss": issuer}, {"aud": "drop"}, {"iss": f"{issuer}.org", "aud": "drop"},
                       {"iss": issuer, "aud": "dropbox"}, {"iss": issuer, "aud": ["mail"]},
                       {"iss": issuer, "aud": []}]:
        assert not is_accepted(sale, env.sign_jwt("alice", **bad_claims)), bad_claims


def test_only_the_configured_cookie_authenticates(env):
    sale = env.create_sale()
    token = env.sign_jwt("alice")
    post_order(sale, {"Cookie": f"not_seckill_buyer={token}"}).expect("401 unauthorized")
    post_order(sale.route_via(env.start_nginx(buyer="jwt key=@buyer@")),
               {"Cookie": f"seckill_buyer={token}"}).expect("401 unauthorized")
    post_order(sale, {"Cookie": f"theme=dark; seckill_buyer={token}; lang=zh"}).expect(202)


CROSS_SITE = [
    {"Sec-Fetch-Site": "cross-site", "Origin": "https://other.example"},
    {"Sec-Fetch-Site": "cross-site"},
    {"Origin": "https://other.example"},
    {"Origin": "null"},
]


def test_a_cookie_cannot_buy_or_cancel_from_another_site(env):
    sale = env.create_sale()
    cookie = {"Cookie": f"seckill_buyer={env.sign_jwt('alice')}"}
    for headers in [*CROSS_SITE, {"Origin": f"{env.http.url}.other.example"}]:
        post_order(sale, {**cookie, **headers}).expect("401 unauthorized")
    assert sale.get_units_left() == [10]

    response = post_order(sale, {**cookie, "Sec-Fetch-Site": "same-origin", "Origin": env.http.url})
    order_id = response.expect(202)["id"]
    post_order(sale, {**cookie, "Origin": env.http.url}).expect(200)
    sale.wait_for_order("alice", state="unpaid")
    env.http.send(Request("DELETE", f"{sale.path}/order?id={order_id}",
                          {**cookie, **CROSS_SITE[0]})).expect("401 unauthorized")


def test_a_bearer_token_or_a_listed_origin_may_come_from_another_site(env):
    node = env.start_nginx(buyer="jwt key=@buyer@ cookie=login origin=https://shop.example:443")
    sale = env.create_sale().route_via(node)
    post_order(sale, {**env.make_auth_headers("alice"), **CROSS_SITE[0]}).expect(202)

    bob = {"Cookie": f"login={env.sign_jwt('bob')}", "Sec-Fetch-Site": "cross-site"}
    post_order(sale, {**bob, "Origin": "https://shop.example.org"}).expect("401 unauthorized")
    post_order(sale, {**bob, "Origin": "https://shop.example"}).expect(202)


def test_auth_request_can_supply_the_buyer(env):
    node = env.start_nginx(
        buyer="$user",
        http="map $cookie_session $session_user { s1 alice; s2 ''; }",
        location="auth_request /auth; auth_request_set $user $upstream_http_x_user;",
        server="""
            location = /auth {
                internal;
                proxy_pass http://127.0.0.1:@port@/whoami;
                proxy_pass_request_body off;
                proxy_set_header Content-Length "";
            }
            location = /whoami {
                if ($cookie_session = "") { return 403; }
                add_header X-User $session_user;
                return 204;
            }""")
    sale = env.create_sale(max_quantity=2)
    proxied = sale.route_via(node)

    assert post_order(proxied, {}).status == 403
    post_order(proxied, {"Cookie": "session=s2"}).expect("401 unauthorized")
    post_order(proxied, {"Cookie": "session=s1", **CROSS_SITE[0]}).expect("401 unauthorized")
    response = node.http.post(f"{sale.path}/order", {"quantity": 2}, {"Cookie": "session=s1"})
    sale.wait_for_order("alice", id=response.expect(202)["id"], quantity=2)


def test_a_variable_buyer_follows_the_same_rules_as_a_subject(env):
    nginx = env.start_nginx(http="map $http_x_user $user { default $http_x_user; }",
                            buyer='"${user}"')
    sale = env.create_sale().route_via(nginx)
    post_order(sale, {}).expect("401 unauthorized")
    for name in ("x" * 129, "tab\there", "\udcff\udcfe"):
        post_order(sale, {"X-User": name}).expect("401 unauthorized")
    post_order(sale, {"X-User": "李四" + "x" * 122}).expect(202)
