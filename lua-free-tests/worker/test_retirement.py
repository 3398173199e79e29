"""A sale with no end leaves Redis once it has sold out, and returns with a free unit."""
from harness import wait_until


def test_a_sold_out_sale_is_retired_and_a_restock_revives_it(env):
    raised, restocked, written_off = sold_out = [env.create_sale(stock=1) for _ in range(3)]
    selling, held = env.create_sale(stock=2), env.create_sale(stock=1)
    held.buy_item("ann")
    orders = {}
    for sale in [*sold_out, selling]:
        orders[sale.name] = sale.buy_item("ann")
        env.pay_order(orders[sale.name]).expect(202)
        sale.wait_for_order("ann", state="paid")
    numbers = [sale.number for sale in [*sold_out, selling, held]]
    env.run_sql("UPDATE changes SET made_at = made_at - interval '25 h' WHERE sale = ANY (%s);"
                "SET seckill.format_version = 1000;"
                "UPDATE sales SET starts_at = starts_at - interval '2 d', step_at = step_at - "
                "interval '2 d' WHERE number = ANY (%s)", numbers, numbers)
    for sale in sold_out:
        wait_until(lambda: env.http.get(sale.path).status == 404)
    for sale in (selling, held):
        env.run_cli("sale", "resume", sale.name)  # Relays the changed start.
        assert sale.get_status()["stock"]

    env.run_cli("orders", "cancel", orders[written_off.name]["id"])
    env.run_cli("orders", "cancel", orders[restocked.name]["id"], "--restock")
    env.run_cli("sale", "set", raised.name, "--stock", 2)
    for sale in (raised, restocked):
        sale.wait_for_status(left=1)
        sale.buy_item("bob")
    assert env.http.get(written_off.path).status == 404
