"""A sale's status and orders, one buyer at a time: routes, times, items and quantities."""
import re
import time

import pytest

from harness import Request, count_outcomes, format_time_from_now, make_buyers, parse_time

TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z")


@pytest.mark.quick
def test_status_needs_no_login_and_may_be_cached_for_a_second(env):
    sale = env.create_sale(items=["S=2", "大号=3@120.50"], title='The "秒杀" <b>', max_quantity=2,
                           gate=5, starts="2020-01-01T08:00:00+08:00", ends="2999-01-01T00:00:00Z")
    response = env.http.get(sale.path)
    status = response.expect(200)

    assert abs(parse_time(status.pop("now")) - time.time()) < 5
    assert status == {
        "sale": sale.name, "title": 'The "秒杀" <b>', "state": "open", "currency": "USD",
        "stock": 5, "left": 5, "max_quantity": 2, "gated": True, "max_attempts": 2,
        "max_lines": 1, "max_units": None,
        "allocation": "instant", "draw": None, "early_starts_at": None,
        "starts_at": "2020-01-01T00:00:00.000Z", "ends_at": "2999-01-01T00:00:00.000Z",
        "items": [{"item": "S", "price": 9900, "stock": 2, "left": 2, "unpaid": 0, "waiting": 0,
                   "limit": None, "group": None},
                  {"item": "大号", "price": 12050, "stock": 3, "left": 3, "unpaid": 0,
                   "waiting": 0, "limit": None, "group": None}]}
    assert response.headers["content-type"].startswith("application/json")
    assert "max-age=1" in response.headers["cache-control"]
    assert "private" not in response.headers["cache-control"]


def test_the_list_has_every_sale(env):
    first, second = env.create_sale(stock=1), env.create_sale(stock=2)
    second.wait_for_status()
    listed = env.http.list_sales()

    assert (listed[first.name]["stock"], listed[second.name]["stock"]) == (1, 2)
    assert listed[first.name].keys() == first.get_status().keys()
    assert listed[first.name]["ends_at"] is None


@pytest.mark.quick
def test_an_accepted_order_is_stored_as_a_row(env):
    sale = env.create_sale(stock=3, pay_within="10m", pay_url="https://shop.example/pay?order={id}")
    response = sale.post_order("alice")
    order = response.expect(202)

    assert response.headers["cache-control"] == "private, no-store"
    assert re.fullmatch(r"[A-Za-z0-9]{20,32}", order["id"])
    assert TIME.fullmatch(order["created_at"]) and TIME.fullmatch(order["now"])
    assert order == {
        "id": order["id"], "sale": sale.name, "item": "default", "state": "pending", "quantity": 1,
        "amount": 9900, "currency": "USD", "created_at": order["created_at"], "pay_by": None,
        "refunded": 0, "refund_due": False, "pay_url": None, "now": order["now"],
        "attempts_used": 0, "position": None, "units_used": 1, "latest_paid_id": None,
        "lines": [{"item": "default", "quantity": 1, "amount": 9900}]}

    stored = sale.wait_for_order("alice", id=order["id"], state="unpaid")
    assert stored["created_at"] == order["created_at"]
    assert stored["pay_url"] == f"https://shop.example/pay?order={order['id']}"
    assert 599 <= parse_time(stored["pay_by"]) - parse_time(order["created_at"]) < 630
    assert [(row["id"], row["buyer"], row["state"]) for row in sale.export_orders()] == [
        (order["id"], "alice", "unpaid")]
    sale.wait_for_status(left=2, stock=3, state="open")


def test_a_buyer_sees_only_their_own_order_in_that_sale(env):
    sale, other = env.create_sale(), env.create_sale()
    sale.buy_item("alice")

    refusal = sale.poll_order("bob")
    refusal.expect("404 no_order")
    assert refusal.headers["cache-control"] == "private, no-store"
    other.poll_order("alice").expect("404 no_order")
    other.post_order("alice").expect(202)


def test_a_repeated_purchase_returns_the_first_order_whatever_its_body(env):
    sale = env.create_sale(items=["S=5", "M=5"], max_quantity=3)
    order = sale.buy_item("alice", item="S")

    repeat = sale.post_order("alice", item="M", quantity=3).expect(200)
    assert (repeat["id"], repeat["item"], repeat["quantity"]) == (order["id"], "S", 1)
    assert sale.get_units_left() == [4, 5]


@pytest.mark.quick
def test_all_held_becomes_sold_out_once_everything_is_paid(env):
    sale = env.create_sale(stock=1)
    order = sale.buy_item("alice")
    sale.wait_for_status(state="all_held", left=0)

    refusal = sale.post_order("bob")
    refusal.expect("409 all_held")
    assert int(refusal.headers["retry-after"]) >= 1
    assert sale.post_order("alice").expect(200)["id"] == order["id"]

    env.pay_order(order).expect(202)
    sale.wait_for_status(state="sold_out", left=0)
    refusal = sale.post_order("bob")
    assert refusal.json.items() >= {"status": 409, "code": "sold_out", "title": "Conflict"}.items()
    assert "retry-after" not in refusal.headers
    assert sale.post_order("alice").expect(200)["state"] == "paid"


def test_a_sale_opens_and_ends_by_the_clock(env):
    starts, ends = format_time_from_now(3), format_time_from_now(5)
    sale = env.create_sale(starts=starts, ends=ends)
    assert sale.get_status()["state"] == "upcoming"
    refusal = sale.post_order("early")
    refusal.expect("409 not_started")
    assert int(refusal.headers["retry-after"]) >= 1

    assert sale.wait_for_status(state="open")["now"] >= starts
    order = sale.post_order("alice").expect(202)

    assert sale.wait_for_status(state="ended")["now"] >= ends
    sale.post_order("late").expect("409 ended")
    assert sale.post_order("alice").expect(200)["id"] == order["id"]
    assert sale.get_units_left() == [9]


@pytest.mark.quick
def test_each_item_has_its_own_stock_and_price(env):
    sale = env.create_sale(items=["S=1", "M=2@150.00"])
    assert sale.buy_item("alice", item="S")["amount"] == 9900

    sale.post_order("bob", item="S").expect("409 not_enough_stock")
    status = sale.wait_for_status(left=2, state="open")
    assert [item["left"] for item in status["items"]] == [0, 2]
    assert sale.buy_item("bob", item="M")["amount"] == 15000


def test_the_item_must_be_named_where_there_is_a_choice(env):
    sale = env.create_sale(items=["S=1", "M=1"])
    sale.post_order("alice").expect("400 bad_request")
    sale.post_order("alice", item="XS").expect("400 bad_request")
    assert sale.get_units_left() == [1, 1]


def test_a_quantity_above_the_remaining_stock_leaves_the_sale_open(env):
    sale = env.create_sale(stock=5, max_quantity=3)
    order = sale.buy_item("alice", quantity=3)
    assert (order["quantity"], order["amount"]) == (3, 3 * 9900)

    sale.post_order("bob", quantity=3).expect("409 not_enough_stock")
    sale.post_order("bob", quantity=4).expect("400 bad_request")
    sale.wait_for_status(left=2, state="open")
    sale.buy_item("bob", quantity=2)
    sale.wait_for_status(left=0, state="all_held")


@pytest.mark.parametrize("method, path", [
    ("GET", "sales/no-such-sale"),
    ("POST", "sales/no-such-sale/order"),
    ("POST", "sales/no-such-sale/token"),
    ("GET", "sales/no-such-sale/order"),
    ("GET", "sales/" + "x" * 3000),
    ("GET", "sales/%7Bcatalog%7D%0D%0A%FF"),
], ids=lambda value: value[:30])
def test_an_unknown_sale_is_404(env, method, path):
    request = Request(method, f"/seckill/{path}", env.make_auth_headers("alice"))
    env.http.send(request).expect("404 no_such_sale")


def test_unknown_routes_and_methods_sell_nothing(env):
    sale = env.create_sale()
    for path in ("/seckill/", "/seckill/salesman", f"{sale.path}/orders", f"{sale.path}/order/x"):
        assert env.http.post(path, headers=env.make_auth_headers("alice")).status == 404, path
    for method, path, allowed in [("POST", "/seckill/sales", "GET"), ("DELETE", sale.path, "GET"),
                                  ("PUT", f"{sale.path}/order", "POST"),
                                  ("GET", f"{sale.path}/token", "POST")]:
        response = env.http.send(Request(method, path, env.make_auth_headers("alice")))
        assert response.status == 405, (method, path)
        assert allowed in response.headers["allow"]
    assert sale.get_units_left() == [10]


def test_head_has_the_headers_of_get_and_no_body(env):
    sale = env.create_sale()
    with env.http.connect() as connection:
        head = connection.send(Request("HEAD", sale.path)).receive(head_only=True)
        get = connection.send(Request("GET", sale.path)).receive()
    assert (head.status, get.status) == (200, 200)
    assert int(head.headers["content-length"]) == len(get.body)


def test_the_module_serves_under_any_prefix(env):
    sale = env.create_sale()
    node = env.start_nginx(
        server="location /api/v2/drop/ { seckill; seckill_buyer jwt key=@buyer@; }")
    node.http.post(f"/api/v2/drop/sales/{sale.name}/order", None,
                   env.make_auth_headers("alice")).expect(202)


def test_the_log_variables_name_the_result_the_buyer_and_the_sale(env):
    sale = env.create_sale(stock=1)
    proxied = sale.route_via(env.start_nginx(
        location='add_header X-Seen "$seckill_sale $seckill_buyer $seckill_result" always;'))
    proxied.buy_item("alice")
    assert proxied.post_order("bob").headers["x-seen"] == f"{sale.name} bob all_held"


def test_unknown_sale_names_never_reach_redis(env):
    sale = env.create_sale()
    proxy = env.start_proxy("redis")
    proxy.recording = True
    node = env.start_nginx(redis=proxy.url)
    login = env.make_auth_headers("alice")

    responses = node.http.send_concurrently(
        request for name in make_buyers(3000, "unknown-sale") for request in
        (Request("GET", f"/seckill/sales/{name}"),
         Request("POST", f"/seckill/sales/{name}/order", login)))

    assert count_outcomes(responses) == {"404 no_such_sale": 6000}
    sent = b"".join(connection.sent for connection in proxy.connections)
    assert sale.format_key("sale").encode() in sent and b"unknown-sale" not in sent
    assert not any("unknown-sale" in name for name in node.http.get_metrics())
    env.create_sale().route_via(node).buy_item("alice")
