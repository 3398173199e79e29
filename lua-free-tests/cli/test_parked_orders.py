"""`parked replay` of orders whose epoch has closed."""
from harness import wait_until
from harness.cli import ExitCode
from harness.queue import PARKED_QUEUE, encode_message, encode_reservation_part, generate_order_id


def test_replayed_orders_are_stored_while_stock_allows_and_the_rest_are_reported(env):
    sale = env.create_sale(stock=3)
    orders = {buyer: generate_order_id(sale.number) for buyer in ("ann", "bob", "cy")}
    with env.open_channel() as channel:
        channel.queue_purge(PARKED_QUEUE)
        for buyer, order_id in orders.items():
            channel.basic_publish("", PARKED_QUEUE, encode_message(
                encode_reservation_part(sale.epoch, order_id, buyer)))
    env.run_cli("sale", "rebuild", sale.name)
    sale.buy_item("newcomer")

    replay = env.run_cli("parked", "replay", check=False)

    assert replay.returncode == ExitCode.FAULT and "Replayed 3; 0 still" in replay.stdout
    assert [buyer for buyer, order_id in orders.items() if order_id in replay.stderr] == ["cy"]
    assert {row["buyer"]: row["state"] for row in sale.export_orders()} == {
        "newcomer": "unpaid", "ann": "unpaid", "bob": "unpaid", "cy": "rejected"}
    sale.wait_for_order("ann", id=orders["ann"], state="unpaid")
    sale.wait_for_status(left=0)
    wait_until(lambda: env.get_queue_length(PARKED_QUEUE) == 0)
