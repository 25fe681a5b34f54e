"""One call as it passes by. Every recorder fills a `Capture`, and makes an exchange of it afterwards."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from itertools import accumulate

from stopreason.cassettes.exchange import Exchange
from stopreason.protocol.documents import Allowance, DocumentError
lazy from stopreason.cassettes.importers.bodies import unpack_reply

Chunks = list[tuple[bytes, float]]  # each with the seconds since the request


class Capture:
    """`done` is called once, when the reply has ended in whatever way. Header names are in lower case."""

    def __init__(self, done: Callable[[Capture], object]) -> None:
        self.url = ""
        self.request_headers: dict[str, str] = {}
        self.request_body = b""
        self.status: int | None = None
        self.response_headers: dict[str, str] = {}
        self.chunks: Chunks = []
        self.started = time.time()
        self.whole = False
        self.broken = False  # the connection failed, as opposed to the client leaving
        self._start = time.perf_counter()
        self._done = [done]

    def add(self, chunk: bytes) -> None:
        if chunk and self._done:
            self.chunks.append((chunk, time.perf_counter() - self._start))

    def finish(self, *, whole: bool = False, broken: bool = False) -> None:
        try:
            done = self._done.pop()  # atomic, as a stream may be closed from another thread
        except IndexError:
            return
        self.whole, self.broken = whole, broken
        done(self)

    def sent(self) -> bytes:
        """The request's body, uncompressed."""
        return b"".join(chunk for chunk, _ in _uncompressed([(self.request_body, 0)], self.request_headers))

    def exchange(self, request_body: bytes | None) -> Exchange:
        chunks = _uncompressed(self.chunks, self.response_headers)
        if chunks and "amazon.eventstream" in self.response_headers.get("content-type", ""):
            chunks = [(_from_bedrock(b"".join(chunk for chunk, _ in chunks)), chunks[-1][1])]
            self.response_headers["content-type"] = "text/event-stream"
        ends = accumulate(len(chunk) for chunk, _ in chunks)
        exchange = Exchange.from_http(
            request_body,
            self.request_headers,
            self.status,
            self.response_headers,
            b"".join([chunk for chunk, _ in chunks]),
            url=self.url,
            timing=[(end, seconds) for end, (_, seconds) in zip(ends, chunks, strict=True)],
            started=round(self.started, 3),
        )
        # Many clients hang up as soon as they have the last event, and have missed nothing.
        has_it_all = self.whole or (exchange.stream and (exchange.stream.complete or exchange.stream.error))
        exchange.dropped = self.broken or not has_it_all
        return exchange


def _uncompressed(chunks: Chunks, headers: dict[str, str]) -> Chunks:
    """As much as can be unpacked. The rest is left out, because no secret could be removed from it."""
    encoding = headers.get("content-encoding", "identity")
    if encoding.lower() in ("", "identity"):
        return chunks
    httpx = sys.modules.get("httpx2") or import_module("httpx")  # the client's own knows whatever it asked for
    plain: Chunks = []
    allowance, now = Allowance(sum(len(chunk) for chunk, _ in chunks)), 0.0

    def packed() -> Iterator[bytes]:
        nonlocal now
        for chunk, seconds in chunks:
            now = seconds
            yield chunk

    with suppress(httpx.DecodingError, DocumentError):
        for piece in httpx.Response(200, headers={"content-encoding": encoding}, content=packed()).iter_bytes():
            allowance.spend(len(piece))
            plain.append((piece, now))
    return [] if plain == chunks else plain  # httpx passes on what it cannot unpack


def _from_bedrock(frames: bytes) -> bytes:
    """Bedrock's events are in base64, where no secret would be found."""
    events = unpack_reply(frames, {}, Allowance(len(frames)))
    return b"" if events == frames else events
