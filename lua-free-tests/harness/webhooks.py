"""A loopback receiver of the worker's webhooks."""
import json
import os
import subprocess
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from stacklib.settings import HOST, ROOT

from .timing import wait_until


@dataclass
class Delivery:
    headers: dict
    body: str
    received_at: float

    @property
    def event(self):
        return json.loads(self.body)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        delivery = Delivery(dict(self.headers), body, time.monotonic())
        self.server.deliveries.append(delivery)
        status, headers = self.server.respond(delivery.event)
        self.send_response(status)
        for name, value in {"Content-Length": 0, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """Records every request. `respond(event)` returns a status and headers, and may block."""
    request_queue_size = 64

    def __init__(self, tls_context=None):
        super().__init__((HOST, 0), Handler)
        if tls_context:
            self.socket = tls_context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls_context else 'http'}://{HOST}:{self.server_port}/hooks"
        self.deliveries = []
        self.set_response(200)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def set_response(self, status, headers=None):
        self.respond = lambda _: (status, headers or {})

    def get_deliveries(self, sale):
        return [delivery for delivery in self.deliveries if delivery.event["sale"] == sale.name]

    def get_seqs(self, sale):
        return [delivery.event["seq"] for delivery in self.get_deliveries(sale)]

    def wait_for_seq(self, sale, seq):
        """Returns the seq of each of the sale's requests, once `seq` is among them."""
        wait_until(lambda: seq in self.get_seqs(sale), 30)
        return self.get_seqs(sale)


def verify_with_npm(secret, deliveries):
    """Runs signers/verify.mjs, and returns the CompletedProcess."""
    requests = [{"headers": delivery.headers, "body": delivery.body} for delivery in deliveries]
    return subprocess.run(["node", ROOT / "lua-free-tests/signers/verify.mjs"], text=True,
                          input=json.dumps(requests), capture_output=True, timeout=60,
                          env=os.environ | {"SECRET": secret})
