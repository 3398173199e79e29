"""Orders of several lines in a queue and in a draw."""
import random
from collections import Counter

from harness.ranked import close_draw, create_draw, get_states, place_order, read_draw_report
from harness.sale import make_buyers, make_lines


def test_a_waiting_cart_keeps_its_rank_until_every_line_fits(env):
    sale = env.create_sale(items=["a=2", "b=1"], allocation="queue", max_lines=2, max_quantity=2)
    holder = place_order(sale, "holder", item="b")
    place_order(sale, "cart", lines=make_lines(a=1, b=1))
    single = place_order(sale, "single", item="a", quantity=2)
    assert get_states(sale) == {"holder": "unpaid", "cart": "waiting", "single": "unpaid"}

    sale.cancel_order("holder", holder["id"]).expect(202)
    assert get_states(sale)["cart"] == "waiting"
    place_order(sale, "later", lines=make_lines(b=1, a=1))
    sale.cancel_order("single", single["id"]).expect(202)
    assert get_states(sale) == {"holder": "cancelled", "single": "cancelled", "cart": "unpaid",
                                "later": "waiting"}

    env.pay_order(sale.poll_order("cart").expect(200)).expect(202)
    sale.wait_for_order("later", state="lost")
    sale.run_audit()


def test_a_draw_serves_each_cart_that_fits_in_rank_order(env):
    stock = {"a": 10, "b": 20, "c": 60}
    sale = create_draw(env, items=[f"{item}={units}" for item, units in stock.items()],
                       max_lines=3, max_quantity=6)
    generator = random.Random(1)
    responses = sale.http.send_concurrently(
        sale.make_order_request(buyer, lines=make_lines(**{
            item: generator.randint(1, 2)
            for item in generator.sample(list(stock), generator.randint(1, 3))}))
        for buyer in make_buyers(200))
    assert {response.status for response in responses} == {201}
    close_draw(sale)

    free, expected_ranks = Counter(stock), []
    for rank, entry in enumerate(read_draw_report(sale)["entries"], 1):
        cart = Counter({line["item"]: line["quantity"] for line in entry["lines"]})
        if cart <= free:
            free -= cart
            expected_ranks.append(rank)
    sale.run_audit()
    assert sorted(order["draw_rank"] for order in sale.export_live_orders()) == expected_ranks
