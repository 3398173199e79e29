"""The buyer's page in headless Firefox."""
from harness.buyer_page import BuyerPage
from harness.firefox import start_firefox
from harness.ranked import close_draw


def test_a_buyer_signs_in_wins_a_draw_checks_it_and_pays(env, tmp_path_factory):
    site = BuyerPage(None, env)
    sale = site.create_sale(items=["S=1", "M=1"], allocation="draw", draw_at="+1h", gate=None)
    with start_firefox(tmp_path_factory.mktemp("firefox")) as firefox:
        firefox.open(f"{site.origin}/demo/login?next=/?sale={sale.name}")
        for selector in ("form #sign-in.primary", "[data-phase=open] .item", "#buy"):
            firefox.click(selector)
        firefox.find_element("[data-phase=entered]")
        close_draw(sale)
        firefox.find_element("#qr-image")
        firefox.click("#draw summary")
        firefox.click("#draw-fetch")
        firefox.find_element("#draw-result[data-result=valid]")
        firefox.click("#pay")
        firefox.click("#pay-now")
        firefox.find_element("[data-phase=paid]")
    assert [(order["item"], order["state"]) for order in sale.export_orders()] == [("S", "paid")]
