"""An HTTP client that costs little, so that the benchmark's processor time goes to the services."""

import asyncio
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

KIB = 1 << 10
MIB = 1 << 20
PIECE = 256 * KIB
# A reply's first bytes are kept, and the rest is only read.
KEPT = MIB


@dataclass(frozen=True)
class Request:
    port: int
    method: str
    path: str
    headers: Mapping[str, str]
    body: Sequence[bytes] = field(default=())
    # Where the client stops, and waits until it is answered or given up.
    stalls: Literal["sending", "reading"] | None = None


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes

    def json(self) -> Any:
        assert 200 <= self.status < 300, (self.status, self.body[:500])
        return json.loads(self.body)


def encoded(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def head_of(head: bytes) -> tuple[list[str], dict[str, str]]:
    """The words of the first line, and the headers."""
    first, *lines = head.decode().strip().split("\r\n")
    return first.split(), {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}


def give_way() -> None:
    """Linux weighs a priority only within a session, and each of Postgres's processes has its own. So one that wakes
    would wait for the next tick behind a noisy client, whose work belongs on another machine."""
    if os.sched_getscheduler(0) == os.SCHED_IDLE:
        os.sched_yield()


async def write(writer: asyncio.StreamWriter, parts: Sequence[bytes]) -> None:
    for part in parts:
        for start in range(0, len(part), PIECE):
            writer.write(memoryview(part)[start : start + PIECE])
            give_way()
            await writer.drain()


async def send(request: Request) -> Reply:
    """The status is 0 if the connection broke."""
    length = sum(map(len, request.body))
    headers = {"host": "127.0.0.1", "content-type": "application/json", "content-length": length, **request.headers}
    # In HTTP/1.0 a stream ends with its connection, and has no chunks to decode.
    lines = [f"{request.method} {request.path} HTTP/1.0", *(f"{name}: {value}" for name, value in headers.items())]
    writer = None
    try:
        reader, writer = await asyncio.open_connection("127.0.0.1", request.port, limit=PIECE)
        body = request.body[:-1] if request.stalls == "sending" else request.body
        await write(writer, [("\r\n".join(lines) + "\r\n\r\n").encode(), *body])
        words, reply_headers = head_of(await reader.readuntil(b"\r\n\r\n"))
        if request.stalls == "reading" and words[1] == "200":
            await asyncio.Future[None]()
        kept = b""
        while piece := await reader.read(PIECE):
            kept += piece[: KEPT - len(kept)]
            give_way()
        return Reply(int(words[1]), reply_headers, kept)
    except (OSError, asyncio.IncompleteReadError):
        return Reply(0, {}, b"")
    finally:
        if writer:
            writer.transport.abort()
