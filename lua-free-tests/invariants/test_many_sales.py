"""Many sales at once: they share batches and transactions, and keep their own orders."""
import json

import pytest

from harness import count_outcomes, make_buyers, make_unique_name, wait_until
from harness.queue import encode_order_id, encode_reservation_part, generate_order_id

STOCK = 3


def create_sales(env, count):
    names = [make_unique_name("sale") for _ in range(count)]
    env.run_cli("sale", "import", "-", input=json.dumps([
        {"sale": name, "starts": "now", "price": "1.00", "currency": "USD", "stock": STOCK,
         "gate": "off"} for name in names]))
    return [env.register_sale(name) for name in names]


def test_concurrent_load_on_many_sales_sells_exactly_each_ones_stock(env):
    sales = create_sales(env, 40)
    purchases = [(sale, buyer) for buyer in make_buyers(STOCK + 2) for sale in sales]

    responses = env.http.send_concurrently(sale.make_order_request(buyer)
                                           for sale, buyer in purchases)

    assert count_outcomes(responses) == {"202": STOCK * len(sales), "409 all_held": 2 * len(sales)}
    accepted = {(sale.name, buyer, response.json["id"])
                for (sale, buyer), response in zip(purchases, responses) if response.status == 202}
    wait_until(lambda: accepted == set(env.run_sql(
        "SELECT name, buyer, id FROM orders JOIN sales ON number = sale "
        "WHERE name = ANY (%s) AND state = 'unpaid'", [sale.name for sale in sales])))


@pytest.mark.heavy
def test_a_journal_far_longer_than_one_scan_sample_is_recovered(env):
    sale, *_ = create_sales(env, 200)
    number = sale.number
    journal, snapshot = sale.format_key("journal"), sale.format_key("snapshot:")
    sold_out = (1).to_bytes(4, "big") + bytes(8)

    with env.redis.pipeline() as pipeline:
        for buyer in make_buyers(2000):
            order_id = generate_order_id(number)
            pipeline.set(snapshot + order_id, sold_out)
            # A journal entry is a part without its kind, and with no result yet.
            pipeline.hset(journal, encode_order_id(order_id),
                          encode_reservation_part(1, order_id, buyer)[1:-1] + b"\0")
        pipeline.execute()

    wait_until(lambda: env.redis.hlen(journal) == 0, timeout_s=60, interval_s=0.2)
