"""A hidden sale is on no public route until it is published or starts."""
import json
from datetime import datetime, timedelta, timezone

from harness.admin import AdminClient
from harness.cli import make_create_arguments, make_sale_name

FUTURE = "2099-01-01T00:00Z"


def list_public_sales(env):
    """The names of the listed sales, and the cursors in the links."""
    names, cursors, query = [], [], ""
    while query is not None:
        response = env.http.get(f"/seckill/sales{query}")
        names += [sale["sale"] for sale in response.expect(200)]
        link = response.headers.get("link")
        query = link and link[1:link.index(">")]
        cursors.append(query)
    return names, cursors[:-1]


def test_a_hidden_sale_looks_unknown_until_it_is_published(env):
    name, admin = make_sale_name(), AdminClient(env)
    env.run_cli(*make_create_arguments(name, "--hidden", starts=FUTURE))
    sale = env.register_sale(name)
    unknown = env.http.get("/seckill/sales/unknown").expect("404 no_such_sale")
    for response in (env.http.get(sale.path), sale.request_token("ann"), sale.post_order("ann"),
                     sale.poll_order("ann")):
        assert response.expect("404 no_such_sale") == unknown
    assert name not in list_public_sales(env)[0]

    env.run_cli("sale", "publish", name)
    assert sale.get_status()["state"] == "upcoming" and name in list_public_sales(env)[0]
    changed = admin.send("PATCH", f"sales/{name}", {"hidden": True}).expect(200)
    assert changed["hidden"] is True and changed["test"] is False
    assert admin.send("PATCH", f"sales/{name}", {"test": True}).json["field"] == "test"
    env.http.get(sale.path).expect("404 no_such_sale")

    starts = datetime.now(timezone.utc) + timedelta(seconds=2)
    env.run_cli("sale", "set", name, "--starts", starts.isoformat())
    sale.wait_for_status(state="open")


def test_a_cursor_never_names_a_hidden_sale(env):
    prefix = make_sale_name()
    common = {"starts": FUTURE, "currency": "USD", "price": "1", "stock": 1}
    sales = [{"sale": f"{prefix}-{number:03}", "hidden": 0 < number < 201, **common}
             for number in range(202)]
    env.run_cli("sale", "import", "-", input=json.dumps(sales))
    try:
        names, cursors = list_public_sales(env)
        public = [f"{prefix}-000", f"{prefix}-201"]
        assert [name for name in names if name.startswith(prefix)] == public
        assert cursors and {cursor.removeprefix("?after=") for cursor in cursors} <= set(names)
    finally:
        env.run_sql("SET seckill.format_version = 1000;"
                    "UPDATE sales SET step = 'retiring' WHERE starts_with(name, %s)", prefix)
