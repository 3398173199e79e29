"""Directives of the surrounding site that must not change the routes."""


def test_an_outer_expires_and_a_regex_for_files_leave_the_routes_alone(env):
    node = env.start_nginx(
        server=r"expires 30d; add_header X-Site yes; location ~ \.svg$ { return 410; }")
    sale = env.create_sale(pay_url="https://shop.example/pay/{id}").route_via(node)
    sale.buy_item("alice")

    for response, cache_control in [
            (node.http.get(sale.path), "public, max-age=1"),
            (node.http.send(sale.make_request("GET", "order/qr.svg", "alice")),
             "private, no-store")]:
        response.expect(200)
        assert response.headers["cache-control"] == cache_control
        assert response.headers["x-site"] == "yes" and "expires" not in response.headers
    assert "expires" in node.http.get("/hello").headers
    assert node.http.get("/logo.svg").status == 410
