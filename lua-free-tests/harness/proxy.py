"""A TCP proxy between two loopback ports, which breaks connections on demand."""
import contextlib
import socket
import threading
import time

from stacklib.settings import HOST

# What each fault does to (requests, replies). Held bytes are sent by clear_faults().
FAULTS = {
    "none": ("pass", "pass"),
    "hold": ("hold", "hold"),
    "hold_replies": ("pass", "hold"),
    "drop_replies": ("pass", "drop"),
    "half_open": ("drop", "drop"),
    "cut": ("close", "close"),
}
REQUESTS, REPLIES = 0, 1


class Trigger:
    def __init__(self, pattern, fault, direction):
        self.pattern, self.fault, self.direction = pattern, fault, direction
        self.fired = threading.Event()
        self.connection = None

    def matches(self, direction, tail, chunk):
        """Only a match that ends in this chunk is new."""
        start = max(0, len(tail) - len(self.pattern) + 1)
        return direction == self.direction and self.pattern in tail[start:] + chunk

    def wait(self, timeout_s=20):
        """Returns the connection that it fired on."""
        assert self.fired.wait(timeout_s), f"{self.pattern!r} never passed the proxy"
        return self.connection


class ProxyConnection:
    """One connection. A thread forwards each direction."""

    def __init__(self, proxy, client, server):
        self.proxy = proxy
        self.sockets = (client, server)
        self.modes = FAULTS["none"]
        self.sent = bytearray()  # By the client, while the proxy is recording.
        for end in self.sockets:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def inject_fault(self, fault):
        with self.proxy.changed:
            self.modes = FAULTS[fault]
            self.proxy.changed.notify_all()
        if fault == "cut":
            for end in self.sockets:
                with contextlib.suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)

    def forward(self, direction):
        source, target = self.sockets[direction], self.sockets[1 - direction]
        tail = b""
        with contextlib.suppress(OSError):
            while chunk := source.recv(1 << 18):
                self.proxy.inspect(self, direction, tail, chunk)
                tail = (tail + chunk)[-256:]
                rewrites = (self.proxy.request_rewrites, self.proxy.rewrites)[direction]
                for old, new in rewrites.items():
                    chunk = chunk.replace(old, new)
                if self.proxy.delay_s:
                    time.sleep(self.proxy.delay_s)
                if self.wait_for_mode(direction) == "pass":
                    target.sendall(chunk)
        # A half-open connection does not propagate the peer's close.
        if self.wait_for_mode(direction) != "drop":
            self.inject_fault("cut")

    def wait_for_mode(self, direction):
        with self.proxy.changed:
            self.proxy.changed.wait_for(lambda: self.modes[direction] != "hold")
            return self.modes[direction]


class Proxy:
    """Point a client at `url` or `port`. Set `delay_s` to slow every chunk, in both directions."""

    def __init__(self, target_port, url=""):
        self.target_port = target_port
        self.listener = socket.create_server((HOST, 0))
        self.port = self.listener.getsockname()[1]
        self.url = url.replace(f"{HOST}:{target_port}", f"{HOST}:{self.port}")
        self.changed = threading.Condition()
        self.connections = []
        self.triggers = []
        self.fault = "none"
        self.delay_s = 0
        self.rewrites = {}  # Bytes to replace in replies, such as a server's own address.
        self.request_rewrites = {}
        self.recording = False
        threading.Thread(target=self.accept, daemon=True).start()

    def inject_fault(self, fault, persistent=True):
        """Applies one of FAULTS to every connection; if `persistent`, also to new ones."""
        with self.changed:
            self.fault = fault if persistent else "none"
            for connection in self.connections:
                connection.inject_fault(fault)

    def add_trigger(self, pattern, fault, direction=REQUESTS):
        """Once, applies a fault to the connection that carries `pattern`, before it is forwarded.

        `fault` may also be a function, which is called with that connection.
        """
        trigger = Trigger(pattern, fault, direction)
        with self.changed:
            self.triggers.append(trigger)
        return trigger

    def clear_faults(self):
        """Releases held connections, and cuts those that have lost bytes."""
        with self.changed:
            self.fault, self.delay_s, self.triggers = "none", 0, []
            for connection in self.connections:
                connection.inject_fault("none" if set(connection.modes) <= {"pass", "hold"}
                                        else "cut")

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
        self.inject_fault("cut")

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                threading.Thread(target=self.serve, args=[client], daemon=True).start()

    def serve(self, client):
        with client, contextlib.suppress(OSError), \
                socket.create_connection((HOST, self.target_port)) as server:
            connection = ProxyConnection(self, client, server)
            with self.changed:
                self.connections.append(connection)
                connection.inject_fault(self.fault)
            replies = threading.Thread(target=connection.forward, args=[REPLIES], daemon=True)
            replies.start()
            connection.forward(REQUESTS)
            replies.join()

    def inspect(self, connection, direction, tail, chunk):
        if self.recording and direction == REQUESTS:
            connection.sent += chunk
        with self.changed:
            matched = [trigger
                       for trigger in self.triggers if trigger.matches(direction, tail, chunk)]
            self.triggers = [trigger for trigger in self.triggers if trigger not in matched]
        for trigger in matched:
            trigger.connection = connection
            if callable(trigger.fault):
                trigger.fault(connection)
            else:
                connection.inject_fault(trigger.fault)
            trigger.fired.set()
