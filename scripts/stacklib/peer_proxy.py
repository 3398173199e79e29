"""The network between the nodes of a RabbitMQ cluster, as a proxy that can isolate a node.

usage: peer_proxy.py EPMD_ROUTE NODE=ROUTE...     where a route is PROXY_PORT:TARGET_PORT

Nodes find each other through epmd, whose replies are rewritten to name the proxy's ports. While
the file NODE.isolated exists in the working directory, nothing passes between NODE and its peers,
not even a close: as in a real partition, each side has to time out. Clients and rabbitmqctl still
reach the node.
"""
import asyncio
import contextlib
import functools
import sys
from pathlib import Path

HOST = "127.0.0.1"
POLL_INTERVAL_S = 0.05
# The start of epmd's successful PORT2_RESP, which the port follows as two bytes.
PORT_REPLY = bytes([119, 0])


class PeerProxy:
    def __init__(self, epmd_route: tuple[int, int], routes: dict[str, tuple[int, int]]) -> None:
        self.epmd_route = epmd_route
        self.routes = routes
        self.port_replies = {PORT_REPLY + target.to_bytes(2): PORT_REPLY + port.to_bytes(2)
                             for port, target in routes.values()}
        # The list of names begins with epmd's own port as four bytes, which the node verifies.
        self.port_replies[epmd_route[1].to_bytes(4)] = epmd_route[0].to_bytes(4)

    async def handle_connection(self, node: str | None, target_port: int,
                                reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Proxies a connection to `node`, or to epmd if it is None."""
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
            # Both protocols begin with a length-prefixed message. A node's ends with its name.
            length = await reader.readexactly(2)
            greeting = await reader.readexactly(int.from_bytes(length))
            callers = [name for name in self.routes if greeting.endswith(name.encode())]
            ends = [node, *callers] if node and callers else []
            await wait_while_isolated(ends)
            target_reader, target_writer = await asyncio.open_connection(HOST, target_port)
            target_writer.write(length + greeting)
            rewrites = {} if node else self.port_replies
            await asyncio.gather(forward_bytes(reader, target_writer, ends, {}),
                                 forward_bytes(target_reader, writer, ends, rewrites))

    async def serve_forever(self) -> None:
        for node, (port, target) in [*self.routes.items(), (None, self.epmd_route)]:
            await asyncio.start_server(functools.partial(self.handle_connection, node, target),
                                       HOST, port)
        await asyncio.Event().wait()


async def wait_while_isolated(nodes: list[str]) -> None:
    while any(Path(f"{node}.isolated").exists() for node in nodes):
        await asyncio.sleep(POLL_INTERVAL_S)


async def forward_bytes(reader: asyncio.StreamReader, writer: asyncio.StreamWriter,
                        ends: list[str], rewrites: dict[bytes, bytes]) -> None:
    """`rewrites` replaces the first four bytes of a chunk."""
    with contextlib.suppress(OSError):
        while chunk := await reader.read(1 << 18):
            await wait_while_isolated(ends)
            writer.write(rewrites.get(chunk[:4], chunk[:4]) + chunk[4:])
            await writer.drain()
    await wait_while_isolated(ends)
    writer.close()


def parse_route(text: str) -> tuple[int, int]:
    port, target = text.split(":")
    return int(port), int(target)


if __name__ == "__main__":
    node_routes = (argument.split("=") for argument in sys.argv[2:])
    proxy = PeerProxy(parse_route(sys.argv[1]),
                      {node: parse_route(route) for node, route in node_routes})
    asyncio.run(proxy.serve_forever())
