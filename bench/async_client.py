"""An asyncio HTTP client, for loads in which each request depends on an earlier response."""
import asyncio
import re
from dataclasses import dataclass

from .target import Target


@dataclass
class Response:
    status: int
    retry_after_s: int
    body: bytes


def parse_integer_header(head: bytes, name: bytes) -> int:
    match = re.search(rb"\r\n%s: (\d+)" % name, head)
    return int(match[1]) if match else 0


class Connection:
    """Connects on first use, and again after nginx has closed the connection."""

    def __init__(self, target: Target) -> None:
        self.url = target.url
        self.streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def send_request(self, request: bytes) -> None:
        if self.streams is None:
            self.streams = await asyncio.open_connection(self.url.hostname, self.url.port)
        self.streams[1].write(request)

    async def receive_response(self) -> Response:
        assert self.streams
        head = await self.streams[0].readuntil(b"\r\n\r\n")
        body = await self.streams[0].readexactly(parse_integer_header(head, b"Content-Length"))
        if b"\r\nConnection: close" in head:
            self.close()
        return Response(int(head.split()[1]), parse_integer_header(head, b"Retry-After"), body)

    async def fetch_response(self, request: bytes) -> Response:
        await self.send_request(request)
        return await self.receive_response()

    def close(self) -> None:
        if self.streams is not None:
            self.streams[1].close()
            self.streams = None


async def fetch_response(target: Target, request: bytes) -> Response:
    """Sends `request` on a connection of its own."""
    connection = Connection(target)
    try:
        return await connection.fetch_response(request)
    finally:
        connection.close()
