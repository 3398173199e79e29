"""nginx replaces a backend connection that has stopped responding."""
import threading

import pytest

from harness import wait_until


@pytest.mark.parametrize("broken, working", [("redis", "amqp"), ("amqp", "redis")])
def test_a_half_open_connection_is_replaced_while_the_other_backend_is_busy(env, broken, working):
    proxy, sale, stopping = env.start_proxy(broken), env.create_sale(), threading.Event()
    proxied = sale.route_via(env.start_nginx(workers=1, **{broken: proxy.url}))
    order = proxied.buy_item("alice")
    background_request = {"amqp": env.make_notification(order, "payment.failed"),
                          "redis": sale.make_request("GET", "order", "alice")}[working]

    def send_until_stopped():
        while not stopping.is_set():
            proxied.http.send(background_request)

    drop_trigger = proxy.add_trigger(b"dropped", "half_open")
    with proxied.http.connect() as connection:
        connection.send(sale.make_order_request("dropped"))
        drop_trigger.wait()
        sender = threading.Thread(target=send_until_stopped)
        sender.start()
        try:
            connection.receive().expect("503 unavailable")
            wait_until(lambda: proxied.post_order("bob").status in (200, 202))
        finally:
            stopping.set()
            sender.join()
    sale.wait_for_order("bob", state="unpaid")
