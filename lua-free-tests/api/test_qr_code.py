"""`pay_url`, and the same address as a QR code."""
import subprocess
from urllib.parse import quote

import pytest

pytestmark = pytest.mark.quick

TEMPLATE = "https://shop.example/pay/{sale}?o={id}&i={item}&q={quantity}&a={amount}&c={currency}"
ITEM = "鞋 <42>&a/b?#%"


def get_qr_code(sale, buyer):
    return sale.http.send(sale.make_request("GET", "order/qr.svg", buyer))


def decode_qr_code(env, svg):
    image = env.directory / "qr.png"
    subprocess.run(["rsvg-convert", "--width=800", "-o", image], input=svg, check=True)
    return subprocess.run(["zbarimg", "--quiet", "--raw", "--nodbus", image], check=True,
                          capture_output=True, text=True).stdout.removesuffix("\n")


def test_the_code_decodes_to_the_pay_url_with_its_placeholders_escaped(env):
    sale = env.create_sale(items=[f"{ITEM}=5@12.50"], max_quantity=2, pay_url=TEMPLATE)
    order = sale.buy_item("buyer", quantity=2)
    assert order["pay_url"] == TEMPLATE.format(sale=sale.name, id=order["id"], quantity=2,
                                               item=quote(ITEM, safe=""), amount=2500,
                                               currency="USD")
    code = get_qr_code(sale, "buyer")
    assert (code.status, code.headers["content-type"]) == (200, "image/svg+xml")
    assert code.headers["cache-control"] == "private, no-store"
    assert decode_qr_code(env, code.body) == order["pay_url"]


def test_a_pay_url_of_maximum_length_still_decodes(env):
    sale = env.create_sale(pay_url="https://shop.example/{id}/".ljust(512, "x"))
    order = sale.buy_item("buyer")
    assert decode_qr_code(env, get_qr_code(sale, "buyer").body) == order["pay_url"]


def test_there_is_no_code_without_a_stored_order_and_a_pay_url(env):
    plain, sale = env.create_sale(), env.create_sale(pay_url=TEMPLATE)
    assert plain.buy_item("buyer")["pay_url"] is None
    get_qr_code(plain, "buyer").expect("404 no_order")
    get_qr_code(sale, "buyer").expect("404 no_order")
    with env.freeze_temporarily("worker"):
        assert sale.post_order("buyer").expect(202)["pay_url"] is None
        get_qr_code(sale, "buyer").expect("404 no_order")
    sale.http.get(f"{sale.path}/order/qr.svg").expect("401 unauthorized")
