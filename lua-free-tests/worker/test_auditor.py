"""The worker repairs Redis after a manual change."""
import pytest

from harness import start_private_stack, wait_until
from harness.environment import AUDIT_REPAIR_PATTERN
from harness.epochs import get_rebuild_state, wait_until_reopened


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    """Other tests' sales would lengthen each round of audits."""
    with start_private_stack(tmp_path_factory) as started:
        yield started


def test_a_lasting_difference_causes_one_rebuild_of_that_sale_alone(env):
    env.allow_log_pattern(AUDIT_REPAIR_PATTERN)
    intact, invalid, *changed = sales = [env.create_sale(stock=5) for _ in range(7)]
    counter, hold, title, stock, order = changed
    for sale in sales:
        sale.buy_item("ann")
    epochs = {sale.name: sale.epoch for sale in sales}

    def set_unpaid_count(count):
        env.run_sql("SET session_replication_role = replica;"
                    "UPDATE items SET unpaid = %s WHERE sale = %s", count, invalid.number)

    set_unpaid_count(2)
    env.redis.execute_command("BITFIELD", counter.format_key("counters"), "SET", "u32", "#2", 0)
    env.redis.hdel(hold.format_key("holds"), "ann")
    env.run_sql("UPDATE sales SET title = 'Renamed' WHERE number = %s", title.number)
    env.run_sql("UPDATE items SET stock = 9 WHERE sale = %s", stock.number)
    env.run_sql("UPDATE orders SET state = 'cancelled', closed_at = now() WHERE sale = %s",
                order.number)

    for sale in changed:
        wait_until_reopened(sale, epochs[sale.name])
    counter.wait_for_status(left=4)
    hold.wait_for_order("ann", state="unpaid")
    title.wait_for_status(title="Renamed")
    stock.wait_for_status(stock=9, left=8)
    order.wait_for_order("ann", state="cancelled")
    wait_until(lambda: f"sale {invalid.name} needs `seckill audit`" in env.read_log("worker"),
               timeout_s=60)
    set_unpaid_count(1)
    # An epoch's number may be skipped, so rebuilds are counted in the log.
    log = env.read_log("worker")
    assert [log.count(f"rebuilding sale {sale.name}") for sale in sales] == [0, 0, 1, 1, 1, 1, 1]
    assert all(get_rebuild_state(sale)[0] == epochs[sale.name] for sale in (intact, invalid))
