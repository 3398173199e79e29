"""The buyer's page and the demo shop, served by a test's own nginx."""
import subprocess
from collections import namedtuple

from stacklib.nginx import DEMO_TEMPLATE, quote_conf_value
from stacklib.product import DemoShop
from stacklib.server import Server
from stacklib.settings import HOST, ROOT

from .browser import Page
from .ports import find_free_port

LOG_FORMAT = "log_format calls '$msec $request_method $uri $status $sent_http_retry_after';"

LoggedRequest = namedtuple("Call", "time_s method path status retry_after")


class Shop(DemoShop):
    def __init__(self, settings):
        Server.__init__(self, settings, "page-shop", [find_free_port()])


class BuyerPage(Page):
    """The page and the demo shop on an nginx of the test's own, which logs each request."""

    def __init__(self, driver, env):
        self.env = env
        self.log = env.directory / "calls.log"
        demo = DEMO_TEMPLATE.format(address=f"{HOST}:{env.add_server(Shop(env.settings)).ports[0]}")
        server_conf = f"""
            root {quote_conf_value(ROOT / "web")};
            access_log {quote_conf_value(self.log)} calls;
            {demo}"""
        self.nginx = env.start_nginx(http=LOG_FORMAT, server=server_conf)
        super().__init__(driver, self.nginx.http.url)

    def create_sale(self, **flags):
        sale = self.env.create_sale(**{"pay_url": self.origin + "/demo/pay?order={id}", **flags})
        sale.route_via(self.nginx).wait_for_status()
        return sale

    def open_sale(self, sale, phase="open", buyer="alice"):
        if buyer:
            self.sign_in(self.env.sign_jwt(buyer))
        self.open(f"/?sale={sale.name}")
        self.wait_for_phase(phase)

    def click_buy(self, phase="unpaid"):
        self.click("#buy[aria-disabled=false]")
        self.wait_for_phase(phase)

    def hide_tab(self):
        """Simulates a background tab, which stops refreshing, so the next click has stale state."""
        self.run_script(
            "Object.defineProperty(document, 'hidden', {value: true, configurable: true})")

    def show_tab(self):
        """Simulates the tab's return to the foreground."""
        self.run_script(
            "delete document.hidden; document.dispatchEvent(new Event('visibilitychange'))")

    def shorten_timers(self):
        """Makes the page's waits ten times shorter, but not its 35 s timeout for a request."""
        self.run_script("""
            const wait = setTimeout;
            window.setTimeout = (then, ms) => wait(then, ms > 30000 ? ms : ms / 10);""")

    def shorten_long_polls(self):
        """Makes each long poll time out after one second."""
        self.run_script(r"""
            const send = fetch;
            window.fetch = (url, options) => send(url.replace(/wait=\d+/, "wait=1"), options);""")

    def scan_qr_code(self):
        image = self.find_element("#qr-image")
        self.run_script("await document.getElementById('qr-image').decode()")
        return subprocess.run(["zbarimg", "--quiet", "--raw", "--nodbus", "-"], capture_output=True,
                              input=image.screenshot_as_png).stdout.decode().strip()

    def list_posts(self, route):
        requests = (LoggedRequest(*line.split()) for line in self.log.read_text().splitlines())
        return [request for request in requests
                if request.method == "POST" and request.path.endswith(route)]
