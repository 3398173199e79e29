"""Names that look alike are one item, in commands, imports and purchases."""
import json
import unicodedata

from harness import make_unique_name

CREME = "Crème"
DECOMPOSED_CREME = unicodedata.normalize("NFD", CREME)
EQUIVALENT_NAMES = [
    ("10 Years", "10 years"), (CREME, DECOMPOSED_CREME), ("EU 42", "EU\u00a0 42"),
    ("XL", "ＸＬ"), ("Men's", "Men\u2019s"), ("6-8", "6\u20138"), ("Red", "Red\u200b"),
]


def read_items(env, sale):
    shown = json.loads(env.run_cli("sale", "show", sale.name, "--json").stdout)
    return {item["item"]: item["stock"] for item in shown["items"]}


def test_an_equivalent_name_changes_and_buys_the_existing_item(env):
    sale = env.create_sale(items=[f"{name}=1" for name, _ in EQUIVALENT_NAMES] + ["Creme=1"])
    env.run_cli("sale", "set", sale.name,
                *(f"--item={variant}=8@9.90" for _, variant in EQUIVALENT_NAMES))

    assert read_items(env, sale) == {**{name: 8 for name, _ in EQUIVALENT_NAMES}, "Creme": 1}
    for name, variant in EQUIVALENT_NAMES:
        assert sale.post_order(f"buyer of {name}", item=variant).expect(202)["item"] == name


def test_a_new_sale_cannot_have_two_equivalent_names(env):
    name = make_unique_name("sale")
    created = env.run_cli("sale", "create", name, "--starts=now", "--price=1", "--currency=USD",
                          "--item=10 Years=1", "--item=10 years=1", check=False)
    document = {"sale": name, "starts": "now", "price": "1", "currency": "USD",
                "items": [{"item": item, "stock": 1} for item in (CREME, DECOMPOSED_CREME)]}
    imported = env.run_cli("sale", "import", env.write_file("sale.json", json.dumps([document])),
                           check=False)
    for result in (created, imported):
        assert result.returncode != 0 and "is given twice" in result.stderr


def test_stored_items_with_equivalent_names_are_addressed_by_their_exact_names(env):
    sale = env.create_sale(items=["10 Years=1", "other=1"])
    env.run_sql("UPDATE items SET name = '10 years' WHERE sale = %s AND name = 'other'",
                sale.number)
    env.run_cli("sale", "set", sale.name, "--item=10 Years=2", "--item=10 years=3")
    assert read_items(env, sale) == {"10 Years": 2, "10 years": 3}

    ambiguous = env.run_cli("sale", "set", sale.name, "--item=10 YEARS=9@1", check=False)
    assert ambiguous.returncode != 0 and "matches several items" in ambiguous.stderr
    env.run_cli("sale", "rebuild", sale.name)
    sale.wait_for_status(stock=5)
    assert sale.buy_item("alice", item="10 years")["item"] == "10 years"
    sale.post_order("bob", item="10 YEARS").expect("400 bad_request")
