"""Items: groups, limits, renaming, removal, and a sale of 1,000."""
import json

from harness.environment import make_unique_name
from harness.sale import make_lines


def list_items(sale, *members):
    return [tuple(item[member] for member in ("item", *members))
            for item in sale.get_status()["items"]]


def get_set_error(sale, *flags):
    result = sale.env.run_cli("sale", "set", sale.name, *flags, check=False)
    assert result.returncode != 0
    return result.stderr


def test_limits_and_groups_are_set_and_cleared(env):
    sale = env.create_sale(items=["S=5", "a=b=5"], item_limit="S=2", item_group="a=b=红色")
    assert list_items(sale, "limit", "group") == [("S", 2, None), ("a=b", None, "红色")]
    env.run_cli("sale", "set", sale.name, "--item-limit", "s=none", "--item-limit", "a=b=3",
                "--item-group", "a=b=", "--item-group", "S=Blue")
    assert list_items(sale, "limit", "group") == [("S", None, "Blue"), ("a=b", 3, None)]
    assert "NAME is an item of this sale" in get_set_error(sale, "--item-limit", "XL=1")
    assert "from 1 to 1000, or none" in get_set_error(sale, "--item-limit", "S=0")


def test_a_renamed_item_keeps_its_orders(env):
    sale = env.create_sale(items=["S=5", "M=5"])
    sale.buy_item("ann", item="S")
    assert "already the name" in get_set_error(sale, "--rename-item", "S=m")
    env.run_cli("sale", "set", sale.name, "--rename-item", "M=L", "--rename-item", "S=M")
    assert list_items(sale, "left") == [("M", 4), ("L", 5)]
    assert sale.poll_order("ann").expect(200)["item"] == sale.export_orders()[0]["item"] == "M"
    sale.post_order("bob", item="S").expect("400 bad_request")
    sale.run_audit()


def test_only_an_item_without_orders_can_be_removed(env):
    sale = env.create_sale(items=["S=5", "M=5"])
    sale.buy_item("ann", item="M")
    assert "at least one item" in get_set_error(sale, "--remove-item", "S", "--remove-item", "M")
    sale.cancel_order("ann", sale.poll_order("ann").json["id"]).expect(202)
    sale.wait_for_order("ann", state="cancelled")
    assert "has orders" in get_set_error(sale, "--remove-item", "M")

    env.run_cli("sale", "set", sale.name, "--remove-item", "S")
    assert list_items(sale, "stock") == [("M", 5)]
    for name in ("S", ""):
        sale.post_order("bob", item=name).expect("400 bad_request")
    assert sale.buy_item("bob")["item"] == "M"
    env.run_cli("sale", "set", sale.name, "--item", "S=2@1.00")
    assert list_items(sale, "left") == [("M", 4), ("S", 2)]
    sale.run_audit()


def test_a_sale_of_1000_items_has_one_limit(env):
    name = make_unique_name("zone")
    items = [{"item": f"i{index}", "stock": 2, "limit": 1, "group": f"g{index // 10}"}
             for index in range(1000)]
    env.run_cli("sale", "import", env.write_file("sales.json", json.dumps([{
        "sale": name, "starts": "now", "price": "1.00", "currency": "USD", "gate": "off",
        "max_lines": 20, "max_quantity": 20, "max_units": 20, "items": items}])))
    sale = env.register_sale(name)
    order = sale.buy_item("ann", lines=make_lines(**{f"i{index}": 1 for index in range(980, 1000)}))
    env.pay_order(order).expect(202)
    sale.wait_for_order("ann", state="paid")
    sale.post_order("ann", item="i0", after=order["id"]).expect("409 limit_reached")
    assert sale.get_units_left() == [2] * 980 + [1] * 20
    assert list_items(sale, "limit", "group")[-1] == ("i999", 1, "g99")
    assert "at most 1000 items" in get_set_error(sale, "--item", "extra=1@1.00")
    sale.run_audit()
