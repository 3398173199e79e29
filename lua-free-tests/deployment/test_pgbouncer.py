"""The worker and the commands keep no session state, so they work through a transaction pooler."""
from harness import count_outcomes, make_buyers, make_unique_name
from harness.database import PgBouncer
from harness.epochs import start_rebuild, wait_until_reopened
from stacklib.settings import Settings


def test_a_whole_sale_runs_through_transaction_mode_pgbouncer(env, monkeypatch):
    pooler = env.add_server(PgBouncer(env.settings, make_unique_name("pgbouncer")))
    env.kill_service("worker")
    with monkeypatch.context() as patch:
        patch.setattr(Settings, "database_url", pooler.url)
        worker = env.start_worker()
        env.run_cli("migrate")
        sale = env.create_sale(stock=20, pay_within="2s", grace="0")
        env.pay_order(sale.buy_item("alice")).expect(202)
        assert count_outcomes(sale.post_orders(make_buyers(19))) == {"202": 19}
        wait_until_reopened(sale, start_rebuild(sale))
        sale.wait_for_status(left=19)

        assert sorted(order["state"]
                      for order in sale.export_orders()) == ["expired"] * 19 + ["paid"]
        sale.run_audit()
        env.run_cli("doctor")
    assert "PostgreSQL" not in env.read_log(worker)
    assert "login attempt" in env.read_log(pooler)
