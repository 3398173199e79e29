"""PUT orders/ID/pay_url."""
import json
import subprocess

import pytest

from harness import Request, signing
from harness.queue import drain_queue

WECHAT_URL = "weixin://wxpay/bizpayurl?pr=p4lpSuKzz"


def put_pay_url(env, order_id, body, key=None):
    headers = signing.make_bearer_header(key or env.variables["SECKILL_SHOP_KEY"])
    return env.http.send(Request("PUT", f"/seckill/orders/{order_id}/pay_url", headers, body))


def scan_qr_code(sale, buyer):
    svg = sale.http.send(sale.make_request("GET", "order/qr.svg", buyer))
    svg.expect(200)
    png = subprocess.run(["rsvg-convert"], input=svg.body, capture_output=True, check=True).stdout
    return subprocess.run(["zbarimg", "--quiet", "--raw", "--nodbus", "-"], input=png,
                          capture_output=True, check=True).stdout.decode().strip()


@pytest.mark.parametrize("template", [None, "https://shop.example/pay?order={id}"])
def test_the_order_and_its_qr_code_follow_the_latest_url(env, template):
    sale = env.create_sale(pay_url=template)
    order, other_order = sale.buy_item("buyer"), sale.buy_item("other")
    for url in ("HTTPS://qr.alipay.com/{id}".ljust(512, "x"), WECHAT_URL):
        assert put_pay_url(env, order["id"], {"pay_url": url}).expect(202)["pay_url"] == url
        sale.wait_for_order("buyer", state="unpaid", pay_url=url)
        assert scan_qr_code(sale, "buyer") == url
    env.run_cli("sale", "rebuild", sale.name)
    sale.wait_for_order("buyer", pay_url=WECHAT_URL)
    sale.wait_for_order("other", pay_url=other_order["pay_url"])


def test_a_refused_request_changes_nothing(env):
    sale = env.create_sale()
    order = sale.buy_item("buyer")
    for url in ("javascript:alert(1)", "JaVaScRiPt://x/%0aalert(1)", " javascript:alert(1)",
                "java\tscript:alert(1)", "\x01javascript:alert(1)", "data:text/html,x",
                "vbscript:x", "blob:https://shop.example/1", "//shop.example", "https:///x",
                "https://shop.example@other.example", "https://shop.example/\0", "https://a/<b>",
                "https://a/\u202e", "https://a/".ljust(513, "x"), "", None, 7, [WECHAT_URL]):
        problem = put_pay_url(env, order["id"], {"pay_url": url}).expect("400 bad_request")
        assert '"pay_url"' in problem["detail"]
    for body in (None, WECHAT_URL.encode(), json.dumps(WECHAT_URL).encode(), {"url": WECHAT_URL}):
        put_pay_url(env, order["id"], body).expect("400 bad_request")
    body = {"pay_url": WECHAT_URL}
    for key in ("x" * 48, env.sign_jwt("buyer")):
        put_pay_url(env, order["id"], body, key).expect("401 unauthorized")
    put_pay_url(env, order["id"][:-8] + "0" * 8, body).expect("404 no_order")
    env.pay_order(order).expect(202)
    sale.wait_for_order("buyer", state="paid")
    put_pay_url(env, order["id"], body).expect("409 not_payable")
    drain_queue(sale)
    sale.wait_for_order("buyer", pay_url=None)
