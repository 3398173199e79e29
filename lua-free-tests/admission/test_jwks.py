"""Public keys: every algorithm, certificates, key sets in files and at URLs, and their cache."""
import datetime
import http.server
import ipaddress
import json
import ssl
import threading
import time

import jwt
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa

from harness import Request, count_outcomes, wait_until
from harness.oidc import OidcProvider
from harness.signing import encode_base64url, make_bearer_header, sign_hs256

CLAIM_PARAMETERS = "issuer=login audience=shop"
CURVES = {"P-256": ec.SECP256R1, "P-384": ec.SECP384R1, "P-521": ec.SECP521R1}
UNAUTHORIZED = "401 unauthorized"


def generate_key(curve="P-256"):
    return ec.generate_private_key(CURVES[curve]())


def encode_integer(number):
    """Without leading zero bytes, which some providers also drop from a coordinate."""
    return encode_base64url(number.to_bytes((number.bit_length() + 7) // 8, "big"))


def make_jwk(key, **members):
    if isinstance(key, ec.EllipticCurvePrivateKey):
        point = key.public_key().public_numbers()
        return {"kty": "EC", "crv": f"P-{key.key_size}", "x": encode_integer(point.x),
                "y": encode_integer(point.y), **members}
    converter = jwt.algorithms.get_default_algorithms()[
        "RS256" if isinstance(key, rsa.RSAPrivateKey) else "EdDSA"]
    return {**json.loads(converter.to_jwk(key.public_key())), **members}


def sign_token(key, algorithm="ES256", kid=None, **claims):
    return jwt.encode({"sub": "alice", "exp": 2**32, "iss": "login", "aud": "shop", **claims}, key,
                      algorithm, {"kid": kid} if kid else None)


def make_login_request(token):
    return Request("GET", "/seckill/buyer", make_bearer_header(token))


def log_in(node, token):
    return node.http.send(make_login_request(token)).outcome


def make_certificate(key, issuer_key):
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "login")])
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    return (x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(),
                                    datetime.datetime(2020, 1, 1), datetime.datetime(2049, 1, 1))
            .add_extension(address, critical=False).sign(issuer_key, hashes.SHA256())
            .public_bytes(serialization.Encoding.PEM))


class KeyServer(http.server.ThreadingHTTPServer):
    """Serves `body` with `status`, once `is_responding` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), KeyHandler)
        self.status, self.body, self.fetch_count = 200, b"", 0
        self.is_responding = threading.Event()
        self.is_responding.set()
        self.url = f"http://127.0.0.1:{self.server_port}/keys"

    def publish(self, **keys):
        self.status = 200
        self.body = json.dumps({"keys": [make_jwk(key, kid=kid)
                                         for kid, key in keys.items()]}).encode()

    def handle_error(self, *_):
        """nginx closes a connection on a timeout, an oversized body or a wrong certificate."""


class KeyHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.fetch_count += 1
        self.server.is_responding.wait()
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(self.server.body)


@pytest.fixture
def key_server():
    with KeyServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.is_responding.set()
        server.shutdown()


def test_a_buyer_logs_in_through_an_oidc_provider_across_a_rotation_and_an_outage(env):
    with OidcProvider() as provider:
        node = env.start_nginx(
            buyer=f"jwt jwks={provider.metadata['jwks_uri']} issuer={provider.issuer} "
                  f"audience={provider.client_id}",
            http="seckill_limit_zone $seckill_buyer zone=buyer:1m rate=1r/m;",
            location="seckill_limit zone=buyer burst=20;")
        sale = env.create_sale()
        alice = provider.log_in("alice")
        node.http.post(f"{sale.path}/order", None, make_bearer_header(alice)).expect(202)

        provider.rotate_key()
        bob = provider.log_in("bob")
        assert jwt.get_unverified_header(bob)["kid"] != jwt.get_unverified_header(alice)["kid"]
        # The requests that waited for the new key are still subject to the buyer's limit.
        assert count_outcomes(node.http.send_concurrently([make_login_request(bob)] * 30)) == {
            "200": 20, "429 rate_limited": 10}
        assert log_in(node, alice) == "200"

        provider.rotate_key()
        carol = provider.log_in("carol")
        assert log_in(node, carol) == "200"
        assert log_in(node, alice) == UNAUTHORIZED

    node.reload()
    wait_until(lambda: "the previous keys stay in use" in env.read_log(node))
    node.http.post(f"{sale.path}/order", None, make_bearer_header(carol)).expect(202)


@pytest.mark.quick
def test_a_jwks_file_takes_every_family_and_chooses_the_key_by_kid(env):
    rsa_key, secret = rsa.generate_private_key(65537, 2048), env.variables["SECKILL_BUYER_SECRET"]
    keys = {"rsa": rsa_key, "ed25519": ed25519.Ed25519PrivateKey.generate(),
            "ed448": ed448.Ed448PrivateKey.generate(), "other": generate_key(),
            **{curve: generate_key(curve) for curve in CURVES}}
    jwks = [*(make_jwk(key, kid=kid) for kid, key in keys.items()),
            make_jwk(rsa_key, kid="pinned", alg="RS256"), make_jwk(rsa_key, kid="enc", use="enc"),
            {"kty": "oct", "kid": "oct", "k": encode_base64url(b"x" * 32)}, {"kty": "new"}, 7]
    node = env.start_nginx(
        buyer=f"jwt key={env.write_file('jwks.json', json.dumps({'keys': jwks}, indent=1))} "
              f"key=@buyer@ {CLAIM_PARAMETERS}")

    for kid, algorithm in [*(("rsa", f"{family}{bits}") for family in ("RS", "PS")
                             for bits in (256, 384, 512)),
                           ("P-256", "ES256"), ("P-384", "ES384"), ("P-521", "ES512"),
                           ("ed25519", "EdDSA"), ("ed448", "EdDSA")]:
        token = sign_token(keys[kid], algorithm, kid)
        head, _, signature = token.split(".")
        other_claims = sign_token(keys[kid], algorithm, kid, sub="bob").split(".")[1]
        assert [log_in(node, text) for text in (
            token, token, f"{head}.{other_claims}.{signature}", sign_token(keys[kid], algorithm),
            sign_token(keys[kid], algorithm, "other"))] == [
                "200", "200", UNAUTHORIZED, "200", UNAUTHORIZED], algorithm
    for algorithm in ("HS256", "HS384", "HS512"):
        assert log_in(node, sign_token(secret, algorithm)) == "200"
        assert log_in(node, sign_token("x" * 32, algorithm, "oct")) == UNAUTHORIZED
    assert log_in(node, sign_token(rsa_key, "RS256", "pinned")) == "200"
    assert log_in(node, sign_token(rsa_key, "PS256", "pinned")) == UNAUTHORIZED
    assert log_in(node, sign_token(rsa_key, "RS256", "enc")) == UNAUTHORIZED


def test_a_certificate_gives_only_its_own_key_and_a_key_change_empties_the_cache(env):
    key, issuer_key = generate_key(), generate_key()
    issuer_certificate = make_certificate(issuer_key, issuer_key)
    chain = env.write_file("chain.pem", make_certificate(key, issuer_key) + issuer_certificate)
    node = env.start_nginx(buyer=f"jwt key={chain} {CLAIM_PARAMETERS}")
    token, issuer_token = sign_token(key, kid="any"), sign_token(issuer_key)
    assert (log_in(node, token), log_in(node, issuer_token)) == ("200", UNAUTHORIZED)

    chain.write_bytes(issuer_certificate)
    node.reload()
    assert (log_in(node, token), log_in(node, issuer_token)) == (UNAUTHORIZED, "200")

    chain.write_bytes(make_certificate(key, key) + issuer_certificate)
    assert "two keys" in env.check_nginx_config(buyer=f"jwt key={chain}").stderr


def test_invented_key_ids_cause_a_bounded_number_of_fetches(env, key_server):
    key = generate_key()
    key_server.publish(a=key)
    node = env.start_nginx(workers=4, buyer=f"jwt jwks={key_server.url} {CLAIM_PARAMETERS}")
    started = time.monotonic()
    assert log_in(node, sign_token(key, kid="a")) == "200"

    responses = node.http.send_concurrently(
        (make_login_request(sign_token(key, kid=f"x{n}")) for n in range(200)), connections=10)
    assert count_outcomes(responses) == {UNAUTHORIZED: 200}
    assert '"kid" is "x0"' in responses[0].json["detail"]
    assert 2 <= key_server.fetch_count <= 3 + (time.monotonic() - started) // 10
    claims = {"sub": "alice", "exp": 2**32, "iss": "login", "aud": "shop"}
    assert log_in(node, sign_hs256(key_server.body.decode(), claims)) == UNAUTHORIZED


def test_keys_survive_bad_responses_and_a_withdrawn_key_stops_working(env, key_server):
    key = generate_key()
    token = sign_token(key, kid="a")
    key_server.status = 500
    node = env.start_nginx(buyer=f"jwt jwks={key_server.url} jwks_refresh=1s {CLAIM_PARAMETERS}")
    assert log_in(node, token) == "503 unavailable"
    key_server.publish(a=key)
    wait_until(lambda: log_in(node, token) == "200")

    for status, body, cause in [(302, b"", "redirects"), (200, b"[" * 200_000, "not a JSON object"),
                                (200, b'{"keys": []}', "no keys"), (200, b" " * 300_000, "256 KB")]:
        key_server.status, key_server.body = status, body
        wait_until(lambda: cause in env.read_log(node))
        assert log_in(node, token) == "200"

    key_server.publish(b=generate_key())
    wait_until(lambda: log_in(node, token) == UNAUTHORIZED)


def test_a_frozen_provider_delays_only_requests_with_an_unknown_key(env, key_server):
    key, sale = generate_key(), env.create_sale()
    key_server.publish(a=key)
    node = env.start_nginx(workers=1, buyer=f"jwt jwks={key_server.url} {CLAIM_PARAMETERS}")
    assert log_in(node, sign_token(key, kid="a")) == "200"
    key_server.is_responding.clear()
    fetch_count = key_server.fetch_count

    with node.http.connect() as waiting, node.http.connect() as abandoned:
        waiting.send(make_login_request(sign_token(key, kid="b")))
        abandoned.send(make_login_request(sign_token(key, kid="c"))).close(reset=True)
        wait_until(lambda: key_server.fetch_count > fetch_count)
        node.http.post(f"{sale.path}/order", None,
                       make_bearer_header(sign_token(key, kid="a"))).expect(202)
        assert "cannot use jwks" not in env.read_log(node), "the fetch must still be running"
        waiting.receive().expect(UNAUTHORIZED)


def test_https_needs_a_trusted_certificate(env, key_server):
    key = generate_key()
    certificate = env.write_file("ca.pem", make_certificate(key, key))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, env.write_file("tls.key", key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8,
        serialization.NoEncryption())))
    key_server.socket = context.wrap_socket(key_server.socket, server_side=True)
    key_server.publish(a=key)
    buyer = f"jwt jwks={key_server.url.replace('http', 'https')} {CLAIM_PARAMETERS}"

    node = env.start_nginx(buyer=buyer)
    wait_until(lambda: "certificate" in env.read_log(node))
    assert log_in(node, sign_token(key)) == "503 unavailable"
    node.reload(buyer=f"{buyer} jwks_ca_file={certificate}")
    wait_until(lambda: log_in(node, sign_token(key)) == "200")


def test_jwks_parameters_are_validated(env):
    url = "jwks=http://127.0.0.1:@port@/keys"
    for parameters, cause in [
            (f"{url} issuer=login", "audience="), (f"{url} audience=shop", "issuer="),
            (f"{url} key=@buyer@ {CLAIM_PARAMETERS}", "not both"), ("jwks=/keys.json", "key="),
            ("jwks=http://me:hunter2@127.0.0.1/", "without a user"),
            (f"{url} jwks_refresh=0", "at least 1s"), ("key=@buyer@ jwks_refresh=1m", "jwks=URL"),
            (f"{url} jwks_ca_file=missing.pem", "cannot be read")]:
        result = env.check_nginx_config(buyer=f"jwt {parameters}")
        assert result.returncode == 1 and cause in result.stderr and "hunter2" not in result.stderr


def test_a_refusal_for_everyone_needs_no_signature_but_a_token_does(env):
    key = generate_key()
    key_file = env.write_file("jwk.json", json.dumps(make_jwk(key)))
    node = env.start_nginx(buyer=f"jwt key={key_file} {CLAIM_PARAMETERS}",
                           http="seckill_limit_zone $seckill_buyer zone=buyer:1m rate=1r/m;",
                           location="seckill_limit zone=buyer burst=1;")
    sale = env.create_sale(stock=1, gate=1)
    forged = make_bearer_header(sign_token(generate_key()))

    node.http.post(f"{sale.path}/token", None, forged).expect(UNAUTHORIZED)
    node.http.post(f"{sale.path}/token", None, make_bearer_header(sign_token(key))).expect(200)
    wait_until(lambda: node.http.post(f"{sale.path}/token", None, forged).outcome
               == "409 gate_full")
    node.http.post(f"{sale.path}/token").expect(UNAUTHORIZED)
    node.http.post(f"{sale.path}/order", None, forged).expect(UNAUTHORIZED)
