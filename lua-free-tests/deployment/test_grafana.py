"""The queries of conf/grafana-dashboard.json, on a real Prometheus that scrapes the stack."""
import json
import subprocess
from urllib.parse import urlencode

from harness import Client, make_unique_name, wait_until
from harness.ports import find_free_port
from harness.ranked import create_draw
from stacklib.server import is_listening
from stacklib.settings import HOST, ROOT

DASHBOARD = json.loads((ROOT / "conf/grafana-dashboard.json").read_text())


def run_query(prometheus, expression):
    """The values of the query's series. None while Prometheus is starting."""
    expression = expression.replace("$job", "seckill").replace("$__rate_interval", "1m")
    response = prometheus.get(f"/api/v1/query?{urlencode({'query': expression})}")
    if response.status == 503:
        return None
    return [series["value"][1] for series in response.expect(200)["data"]["result"]]


def test_every_query_of_the_dashboard_returns_a_number(env):
    sale, port = env.create_sale(stock=100_000), find_free_port()
    create_draw(env)
    config = env.write_file("prometheus.yml", json.dumps({"scrape_configs": [{
        "job_name": "seckill", "scrape_interval": "500ms",
        "static_configs": [{"targets": [f"{HOST}:{env.stack.nginx_nodes[0].ports[0]}"]}]}]}))
    pending = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
    assert len(pending) >= len(DASHBOARD["panels"]) > 0

    def has_checked_every_query():
        sale.post_order(make_unique_name("buyer"))
        pending[:] = [expression for expression in pending
                      if not set(run_query(prometheus, expression) or ()) - {"NaN"}]
        return not pending

    with subprocess.Popen(["prometheus", f"--config.file={config}",
                           f"--web.listen-address={HOST}:{port}",
                           f"--storage.tsdb.path={env.directory / 'tsdb'}"]) as server:
        try:
            wait_until(lambda: is_listening(port), 60)
            prometheus = Client(port)
            wait_until(has_checked_every_query, 60, 0.25)
        finally:
            print("queries without a number:", pending)
            server.kill()
