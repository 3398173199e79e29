"""The encodings of a purchase request, valid and invalid."""
import pytest

from harness import Request, count_outcomes, make_buyers
from harness.ports import find_free_port

pytestmark = pytest.mark.quick

BAD_BODIES = {
    "truncated": b'{"quantity": 1',
    "not JSON": b"quantity=1",
    "trailing text": b'{"quantity": 1} x',
    "trailing NUL": b'{"quantity": 1}\0{',
    "comment": b'{/* */"quantity": 1}',
    "array": b"[]",
    "number": b"1",
    "deep": b'{"x":' + b"[" * 2000 + b"]" * 2000 + b"}",
    "invalid UTF-8": b'{"item": "\xff"}',
    "overlong UTF-8": b'{"item": "defaul\xc1\xb4"}',
    "item with NUL": b'{"item": "default\\u0000x"}',
    "unknown item": b'{"item": "XL"}',
    "long item": b'{"item": "%s"}' % (b"x" * 3000),
    "item as number": b'{"item": 0}',
    "token as number": b'{"token": 1}',
    "misspelt member": b'{"quantiy": 2}',
    "zero": b'{"quantity": 0}',
    "negative": b'{"quantity": -1}',
    "fractional": b'{"quantity": 1.5}',
    "above the limit": b'{"quantity": 4}',
    "2^32 + 1": b'{"quantity": 4294967297}',
    "2^64 + 1": b'{"quantity": 18446744073709551617}',
    "exponent": b'{"quantity": 1e400}',
    "quantity as text": b'{"quantity": "1"}',
    "quantity as array": b'{"quantity": [1]}',
    "quantity as boolean": b'{"quantity": true}',
}


def make_chunked_request(sale, buyer, *chunks):
    body = b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in (*chunks, b""))
    request = sale.make_request("POST", "order", buyer, body)
    request.headers["Transfer-Encoding"] = "chunked"
    return request


def make_padded_body(size):
    return b'{"quantity": 2'.ljust(size - 1) + b"}"


def test_a_bad_body_is_400_and_touches_no_stock(env):
    sale = env.create_sale(max_quantity=3)
    outcomes = {name: env.http.send(sale.make_request("POST", "order", "alice", body)).outcome
                for name, body in BAD_BODIES.items()}

    assert outcomes == dict.fromkeys(BAD_BODIES, "400 bad_request")
    assert sale.get_units_left() == [10]
    sale.post_order("alice").expect(202)


def test_the_body_may_be_absent_or_empty(env):
    sale = env.create_sale()
    bodies = [None, b"", b"{}", {"item": "default", "quantity": 1}]
    for buyer, body in zip(make_buyers(len(bodies)), bodies):
        order = env.http.send(sale.make_request("POST", "order", buyer, body)).expect(202)
        assert order["quantity"] == 1


def test_a_chunked_body_is_reassembled(env):
    sale = env.create_sale(max_quantity=2)
    pieces = [bytes([byte]) for byte in b'{"quantity": 2}']
    assert env.http.send(make_chunked_request(sale, "alice", *pieces)).expect(202)["quantity"] == 2
    assert env.http.send(make_chunked_request(sale, "bob")).expect(202)["quantity"] == 1


def test_a_body_may_follow_100_continue(env):
    sale = env.create_sale(max_quantity=2)
    request = sale.make_order_request("alice", quantity=2)
    request.headers["Expect"] = "100-continue"
    with env.http.connect() as connection:
        head = request.encode(connection.host).removesuffix(request.payload)
        assert connection.send(head).receive().status == 100
        assert connection.send(request.payload).receive().expect(202)["quantity"] == 2


@pytest.mark.parametrize("setting", ["client_body_buffer_size 128;",
                                     "client_body_in_file_only clean;"])
def test_a_body_that_nginx_put_in_a_file_is_read(env, setting):
    sale = env.create_sale(max_quantity=2)
    node = env.start_nginx(location=setting)
    for request in (sale.make_request("POST", "order", "alice", make_padded_body(4000)),
                    make_chunked_request(sale, "bob", make_padded_body(4000))):
        assert node.http.send(request).expect(202)["quantity"] == 2


def test_a_body_that_an_unbuffered_proxy_has_begun_to_read_buys_nothing(env):
    sale = env.create_sale(max_quantity=2)
    node = env.start_nginx(server=f"""
        location /old/ {{
            proxy_pass http://127.0.0.1:{find_free_port()};
            proxy_request_buffering off;
            error_page 502 = @fallback;
        }}
        location @fallback {{ rewrite ^/old(.*) $1 last; }}""")
    request = sale.make_order_request("alice", quantity=2)
    request.path = f"/old{request.path}"
    with node.http.connect() as connection:
        head = request.encode(connection.host).removesuffix(request.payload)
        assert connection.send(head).receive().status == 500

    assert "proxy_request_buffering" in env.read_log(node)
    assert sale.get_units_left() == [10]


def test_the_mirror_directive_does_not_bypass_the_body_limit(env):
    sale, node = env.create_sale(), env.start_nginx(location="mirror /hello;")
    with node.http.connect() as connection:
        connection.send(f"POST {sale.path}/order HTTP/1.1\r\nHost: shop\r\n"
                        "Content-Length: 100000000\r\n\r\n".encode())
        assert connection.receive().status == 413


def test_the_body_limit_is_4_kb_in_every_encoding(env):
    sale = env.create_sale(max_quantity=2)
    too_large = sale.make_request("POST", "order", "alice", make_padded_body(4097))
    refusals = [env.http.send(too_large),
                env.http.send(make_chunked_request(sale, "alice", make_padded_body(4097))),
                env.http.send(make_chunked_request(sale, "alice", *[b" " * 1000] * 20))]
    with env.http.connect_http2() as connection:
        refusals.append(connection.receive(connection.send(too_large)))

    assert [response.status for response in refusals] == [413] * 4
    assert refusals[0].json["status"] == 413
    assert sale.get_units_left() == [10]
    env.http.send(sale.make_request("POST", "order", "alice", make_padded_body(4096))).expect(202)
    env.http.send(make_chunked_request(sale, "bob", make_padded_body(4096))).expect(202)


def test_pipelined_requests_get_responses_in_order_and_unread_bodies_are_discarded(env):
    sale = env.create_sale(stock=2)
    requests = [sale.make_order_request("alice", quantity=1),
                Request("POST", f"{sale.path}/order", body={"quantity": 1}),
                sale.make_request("GET", "order", "alice", b"ignored"),
                sale.make_request("POST", "token", "bob", b"{}"), sale.make_order_request("bob"),
                sale.make_order_request("carol"), Request("GET", sale.path)]
    with env.http.connect() as connection:
        connection.send(b"".join(request.encode(connection.host) for request in requests))
        assert [connection.receive().outcome for _ in requests] == [
            "202", "401 unauthorized", "200", "200", "202", "409 all_held", "200"]


def test_concurrent_http2_streams_can_buy(env):
    sale = env.create_sale(stock=60)
    with env.http.connect_http2() as connection:
        streams = [connection.send(sale.make_order_request(buyer))
                   for buyer in make_buyers(50, "bare")]
        streams += [connection.send(sale.make_order_request(buyer, quantity=1))
                    for buyer in make_buyers(50)]
        assert count_outcomes(map(connection.receive, streams)) == {"202": 60, "409 all_held": 40}
        assert connection.receive(connection.send(Request("GET", sale.path))).json["stock"] == 60
