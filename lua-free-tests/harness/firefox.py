"""Headless Firefox, driven over its Marionette protocol, since Debian has no geckodriver."""
import contextlib
import json
import socket
import subprocess

from stacklib.settings import HOST

from .browser import find_program
from .ports import find_free_port
from .timing import wait_until

# Marionette's own defaults turn off updates and telemetry. The proxy, a closed loopback port,
# stops any other request from leaving the machine; Firefox never proxies loopback addresses.
PREFERENCES = {"intl.accept_languages": "en-US", "network.proxy.type": 1,
               "network.proxy.http": HOST, "network.proxy.ssl": HOST,
               "network.proxy.failover_direct": False, "network.dns.disabled": True}


class Firefox:
    def __init__(self, connection):
        self.stream = connection.makefile("rwb")
        self.read_message()
        self.send_command("WebDriver:NewSession")

    def read_message(self):
        length = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(length)))

    def send_command(self, name, **parameters):
        message = json.dumps([0, 1, name, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.read_message()
        assert error is None, error
        return result

    def open(self, url):
        self.send_command("WebDriver:Navigate", url=url)

    def run_script(self, body, *arguments):
        return self.send_command("WebDriver:ExecuteScript", script=body, args=arguments)["value"]

    def find_element(self, selector):
        """Waits for the element to be visible, and returns its reference."""
        element = wait_until(lambda: self.run_script("""
            const element = document.querySelector(arguments[0]);
            return element?.checkVisibility() ? element : null;""", selector))
        return next(iter(element.values()))

    def click(self, selector):
        self.send_command("WebDriver:ElementClick", id=self.find_element(selector))


@contextlib.contextmanager
def start_firefox(profile_directory):
    port, closed_port = find_free_port(), find_free_port()
    preferences = {**PREFERENCES, "marionette.port": port, "network.proxy.http_port": closed_port,
                   "network.proxy.ssl_port": closed_port}
    (profile_directory / "user.js").write_text("".join(
        f"user_pref({json.dumps(name)}, {json.dumps(value)});\n"
        for name, value in preferences.items()))

    def connect():
        with contextlib.suppress(ConnectionRefusedError):
            return socket.create_connection((HOST, port), timeout=60)

    command = [find_program("firefox-esr"), "--headless", "--marionette", "--no-remote",
               "--profile", profile_directory]
    with subprocess.Popen(command, env={"HOME": str(profile_directory), "PATH": "/usr/bin"},
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            with wait_until(connect, timeout_s=60) as connection:
                yield Firefox(connection)
        finally:
            process.terminate()
