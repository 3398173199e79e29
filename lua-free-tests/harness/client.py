"""HTTP clients on plain sockets, so that a test controls every byte and its timing."""
import json
import re
import socket
import struct
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain

import h2.connection
import h2.events

from stacklib.settings import HOST

from .timing import wait_until

TIMEOUT_S = 30


@dataclass
class Request:
    method: str
    path: str
    headers: dict = field(default_factory=dict)
    body: bytes | dict | None = None

    @property
    def payload(self):
        return json.dumps(self.body).encode() if isinstance(self.body, dict) else self.body

    def encode(self, host):
        headers = {"Host": host}
        if self.payload is not None and "Transfer-Encoding" not in self.headers:
            headers["Content-Length"] = len(self.payload)
        lines = [f"{self.method} {self.path} HTTP/1.1",
                 *(f"{name}: {value}" for name, value in {**headers, **self.headers}.items())]
        head = "\r\n".join([*lines, "", ""]).encode(errors="surrogateescape")
        return head + (self.payload or b"")


@dataclass
class Response:
    status: int
    headers: dict = field(repr=False)  # The names are in lower case.
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def outcome(self):
        """Such as "202", or "409 sold_out" for a problem document."""
        if self.headers.get("content-type", "").startswith("application/problem+json"):
            return f"{self.status} {self.json['code']}"
        return str(self.status)

    def expect(self, *outcomes):
        """Asserts the outcome, and returns the JSON of the body if it has any."""
        assert self.outcome in [str(outcome) for outcome in outcomes], self
        return self.json if self.body and "json" in self.headers.get("content-type", "") else None


def count_outcomes(responses):
    return dict(Counter(response.outcome for response in responses))


class Socket:
    def __init__(self, port, source=None):
        self.host = f"{HOST}:{port}"
        self.socket = socket.create_connection((HOST, port), TIMEOUT_S, source and (source, 0))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.stream = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self, reset=False):
        if reset:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.stream.close()
        self.socket.close()


class Connection(Socket):
    """HTTP/1.1. Several sends in a row are pipelined."""

    def send(self, request):
        """`request` is a Request, or raw bytes."""
        self.socket.sendall(request if isinstance(request, bytes) else request.encode(self.host))
        return self

    def receive(self, head_only=False):
        status_line = self.stream.readline()
        if not status_line:
            raise ConnectionError("connection closed before a response")
        headers = {}
        while line := self.stream.readline().strip():
            name, _, value = line.decode(errors="replace").partition(":")
            headers[name.lower()] = value.strip()
        status = int(status_line.split()[1])
        bodiless = head_only or status < 200 or status in (204, 304)
        return Response(status, headers, b"" if bodiless else self.read_body(headers))

    def read_body(self, headers):
        if headers.get("transfer-encoding") != "chunked":
            return self.stream.read(int(headers.get("content-length", -1)))
        body = b""
        while size := int(self.stream.readline(), 16):
            body += self.stream.read(size + 2)[:-2]
        self.stream.readline()
        return body


class Http2Connection(Socket):
    """HTTP/2 without TLS."""

    def __init__(self, port):
        super().__init__(port)
        self.h2 = h2.connection.H2Connection()
        self.h2.initiate_connection()
        self.responses = {}
        self.ended = set()

    def flush(self):
        self.socket.sendall(self.h2.data_to_send())

    def send(self, request, end=True):
        """Returns the stream id. The body is sent without Content-Length."""
        stream_id = self.h2.get_next_available_stream_id()
        headers = [(":method", request.method), (":scheme", "http"), (":authority", self.host),
                   (":path", request.path),
                   *((name, str(value)) for name, value in request.headers.items())]
        self.h2.send_headers(stream_id, headers, end_stream=end and request.payload is None)
        if request.payload is not None:
            self.h2.send_data(stream_id, request.payload, end_stream=end)
        self.flush()
        return stream_id

    def reset(self, stream_id):
        self.h2.reset_stream(stream_id)
        self.flush()

    def receive(self, stream_id):
        while stream_id not in self.ended:
            data = self.stream.read1()
            if not data:
                raise ConnectionError("connection closed before a response")
            for event in self.h2.receive_data(data):
                self.handle_event(event)
            self.flush()
        return self.responses[stream_id]

    def handle_event(self, event):
        if isinstance(event, h2.events.ResponseReceived):
            headers = {name.decode(): value.decode() for name, value in event.headers}
            self.responses[event.stream_id] = Response(int(headers[":status"]), headers, b"")
        elif isinstance(event, h2.events.DataReceived):
            self.responses[event.stream_id].body += event.data
            self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        elif isinstance(event, (h2.events.StreamEnded, h2.events.StreamReset)):
            self.ended.add(event.stream_id)


@dataclass
class Client:
    """A client of one nginx, bound to the loopback address `source`."""

    port: int
    h2c_port: int | None = None
    source: str | None = None

    @property
    def url(self):
        return f"http://{HOST}:{self.port}"

    def connect(self):
        return Connection(self.port, self.source)

    def connect_http2(self):
        return Http2Connection(self.h2c_port)

    def send(self, request):
        """On a new connection, so that requests spread over nginx's workers."""
        with self.connect() as connection:
            return connection.send(request).receive(head_only=request.method == "HEAD")

    def get(self, path, headers=None):
        return self.send(Request("GET", path, headers or {}))

    def post(self, path, body=None, headers=None):
        return self.send(Request("POST", path, headers or {}, body))

    def send_concurrently(self, requests, connections=256):
        return send_concurrently([self], requests, connections)

    def list_sales(self):
        """Every page of GET sales, as a dict by name. None unless every response is a 200."""
        sales, query = {}, ""
        while (response := self.get(f"/seckill/sales{query}")).status == 200:
            sales.update((sale["sale"], sale) for sale in response.json)
            if "link" not in response.headers:
                return sales
            query = re.fullmatch('<(.+)>; rel="next"', response.headers["link"])[1]
        return None

    def get_metrics(self):
        """Values by the name and labels as printed: metrics()['seckill_link_up{link="amqp"}']."""
        lines = self.get("/metrics").body.decode().splitlines()
        samples = (line.rpartition(" ") for line in lines if line and not line.startswith("#"))
        return {name: float(value) for name, _, value in samples}

    def wait_for_window(self, in_flight, waiting, timeout_s=20):
        """Waits until the concurrency limit's gauges have these values."""
        def get_gauges():
            metrics = self.get_metrics()
            return metrics["seckill_window_in_flight"], metrics["seckill_window_waiting"]

        wait_until(lambda: get_gauges() == (in_flight, waiting), timeout_s, interval_s=0.005)


def send_concurrently(clients, requests, connections=256):
    """Sends batches of `connections` concurrent requests. Returns the responses in order."""
    requests = list(requests)
    sources = [clients[i % len(clients)] for i in range(min(connections, len(requests)))]
    pool = [client.connect() for client in sources]
    responses = []
    try:
        for start in range(0, len(requests), connections):
            batch = requests[start:start + connections]
            for connection, request in zip(pool, batch):
                connection.send(request)
            for i in range(len(batch)):
                responses.append(pool[i].receive())
                if responses[-1].headers.get("connection") == "close":
                    pool[i].close()
                    pool[i] = sources[i].connect()
    finally:
        for connection in pool:
            connection.close()
    return responses


def send_pipelined(client, chunks):
    """For millions of requests: pipelines `chunks` on one connection, and counts statuses.

    It is several times faster if nginx has `tcp_nodelay off`, and so fills its packets.
    """
    statuses, unread = Counter(), b""
    last = Request("HEAD", "/hello", {"Connection": "close"})
    with client.connect() as connection, ThreadPoolExecutor(1) as sender:
        sending = sender.submit(lambda: list(map(connection.send, chain(chunks, [last]))))
        while data := connection.socket.recv(1 << 22):
            lines, _, unread = (unread + data).rpartition(b"\n")
            statuses.update(re.findall(rb"HTTP/1\.1 (\d+)", lines))
            time.sleep(0.002)  # Lets responses accumulate, which is far cheaper than a wakeup each.
        sending.result()
    return {int(status): count for status, count in (statuses - Counter([b"200"])).items()}
