"""An ASGI app that passes requests on to one upstream, and replies back as they come, through a tape."""

import asyncio
import os
import socket
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property, partial
from http.cookiejar import CookieJar, DefaultCookiePolicy
from queue import SimpleQueue
from typing import Any
from urllib.parse import unquote

import httpx

from stopreason.adapters.environment import BASE_URL_VARIABLES
from stopreason.adapters.hosts import API_HOST
from stopreason.adapters.server.incoming import refusal
from stopreason.adapters.server.listener import drop, run
from stopreason.adapters.server.origins import is_own_host
from stopreason.cassettes.recording.tape import Tape, is_recorded
from stopreason.protocol.documents import MEGABYTE
from stopreason.protocol.headers import header_dict
from stopreason.protocol.redaction import Redactor
from stopreason.protocol.request import MAX_BODY_BYTES
from stopreason.protocol.response import Headers

RELAYED = "stopreason.relayed"  # an extension on the proxy's own requests, which have been through the tape

_HOP_BY_HOP = {"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "host", "expect"}
_READABLE_ENCODINGS = ("gzip", "deflate", "br", "identity")
_TIMEOUT = httpx.Timeout(None, connect=30).as_dict()  # the client decides how long a reply may take


def upstream_url(given: str | None = None) -> httpx.URL:
    """By default, wherever the environment would have sent the calls. Raises `ValueError`."""
    text = given if given is not None else next(filter(None, map(os.environ.get, BASE_URL_VARIABLES)), None)
    with suppress(httpx.InvalidURL):
        url = httpx.URL(f"https://{API_HOST}" if text is None else text.strip())
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 65536:
            return url.copy_with(path=url.path.rstrip("/").removesuffix("/v1/messages").removesuffix("/v1"))
    raise ValueError(f"the upstream must be an http:// or https:// URL, not {Redactor().url(text or '')!r}")


def at_upstream(upstream: httpx.URL, path: str, query: str) -> str:
    """`path` and `query` are as sent. The scheme, host and port are the upstream's, whatever those hold."""
    if path.startswith(("/messages", "/models")):  # some clients expect `/v1` to be part of their base URL
        path = f"/v1{path}"
    query = "&".join(filter(None, [upstream.query.decode(), query]))
    prefix = upstream.raw_path.decode().partition("?")[0].rstrip("/")
    return str(upstream.copy_with(raw_path=(prefix + path + (query and f"?{query}")).encode("ascii")))


class Proxy:
    """`warn` hears why the upstream could not be reached."""

    def __init__(self, upstream: httpx.URL, tape: Tape, warn: Callable[[str], object] | None = None) -> None:
        self.upstream = upstream
        self._tape, self._warn = tape, warn
        self._loop: asyncio.AbstractEventLoop | None = None
        self._relays: set[asyncio.Task[None]] = set()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        self._loop = asyncio.get_running_loop()
        headers = header_dict(scope["headers"])
        path = scope["raw_path"].decode("latin-1").removeprefix(scope.get("root_path", ""))
        if "origin" in headers or "sec-fetch-site" in headers or not is_own_host(headers.get("host", "")):
            return await _refuse(send, 403, "the recorder takes no requests from web pages.")
        try:
            if not path.startswith("/") or ".." in unquote(path).replace("\\", "/").split("/"):
                raise ValueError
            url = at_upstream(self.upstream, path, scope["query_string"].decode("latin-1"))
        except ValueError, httpx.InvalidURL:
            return await _refuse(send, 400, "that path is not below the upstream's base URL.")
        upload = _Upload(receive)
        relay = asyncio.create_task(self._relay(scope, url, headers, upload, send))
        leaving = asyncio.create_task(upload.client_leaves())
        self._relays.add(relay)
        try:
            await asyncio.wait([relay, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            leaving.cancel()
            relay.cancel()
            await asyncio.wait([relay, leaving])
            self._relays.discard(relay)
        if relay.cancelled() or isinstance(relay.exception(), httpx.TransportError | _ClientLeft):
            return drop(scope)
        return relay.result()

    @contextmanager
    def serving(self, listener: socket.socket) -> Iterator[None]:
        """In a thread of its own."""
        stops: SimpleQueue[Callable[[], None]] = SimpleQueue()
        thread = threading.Thread(target=run, args=(self, [listener]), kwargs={"ready": stops.put}, daemon=True)
        thread.start()
        stop = stops.get()
        try:
            with closing(self):
                yield
        finally:
            stop()
            thread.join()

    def close(self) -> None:
        """From another thread, while the server is still running. Calls that are under way are cut."""
        if self._loop:
            asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()

    async def _close(self) -> None:
        for relay in self._relays:
            relay.cancel()
        await asyncio.gather(*self._relays, return_exceptions=True)
        if "_client" in vars(self):
            await self._client.aclose()

    @cached_property
    def _client(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        )

    async def _relay(self, scope: Any, url: str, headers: dict[str, str], upload: _Upload, send: Any) -> None:
        recorded = is_recorded(scope["method"], url)
        content: bytes | AsyncIterator[bytes] | None = upload.pieces()
        if recorded or not {"content-length", "transfer-encoding"} & headers.keys():
            content = await upload.whole()
            if content is None:
                return await _refuse(send, 413, f"the request is larger than {MAX_BODY_BYTES // MEGABYTE} MB.")
        request = httpx.Request(
            scope["method"],
            url,
            headers=_request_headers(scope["headers"], headers, recorded),
            content=content,
            extensions={"timeout": _TIMEOUT, RELAYED: True},
        )
        try:
            response = await self._tape.asend(httpx, request, partial(self._client.send, request, stream=True))
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            message = f"cannot reach {self.upstream.netloc.decode()}: {error or 'timed out'}"
            if self._warn:
                self._warn(message)
            return await _refuse(send, 502, message)
        try:
            # Without a length, the client has not got its reply until the exchange is in the file.
            passed = _end_to_end(response.headers.raw, *(["content-length"] if recorded else []))
            await send({"type": "http.response.start", "status": response.status_code, "headers": passed})
            async for chunk in response.aiter_raw():
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        finally:
            await response.aclose()
        await send({"type": "http.response.body", "body": b""})
        return None


class _ClientLeft(Exception):
    pass


class _Upload:
    """The client's side of a request: first its body, and then only the news that it has gone."""

    def __init__(self, receive: Any) -> None:
        self._receive = receive
        self._read = asyncio.Event()

    async def pieces(self) -> AsyncIterator[bytes]:
        while not self._read.is_set():
            event = await self._receive()
            if event["type"] == "http.disconnect":
                raise _ClientLeft
            if not event.get("more_body"):
                self._read.set()
            yield event["body"]

    async def whole(self) -> bytes | None:
        """None if it is past the API's own limit."""
        body = bytearray()
        async for piece in self.pieces():
            body += piece
            if len(body) > MAX_BODY_BYTES:
                return None
        return bytes(body)

    async def client_leaves(self) -> None:
        await self._read.wait()
        await self._receive()


def _request_headers(pairs: Headers, headers: dict[str, str], recorded: bool) -> Headers:
    if not recorded:
        return _end_to_end(pairs)
    offered = map(str.strip, headers.get("accept-encoding", "").split(","))
    readable = ", ".join(each for each in offered if each.partition(";")[0].strip().lower() in _READABLE_ENCODINGS)
    return [*_end_to_end(pairs, "accept-encoding"), (b"accept-encoding", (readable or "identity").encode("latin-1"))]


def _end_to_end(pairs: Headers, *unwanted: str) -> Headers:
    named = ((name.decode("latin-1").lower(), name, value) for name, value in pairs)
    left_out = _HOP_BY_HOP.union(unwanted)
    return [(name, value) for key, name, value in named if key not in left_out and not key.startswith("proxy-")]


async def _refuse(send: Any, status: int, message: str) -> None:
    response = refusal(status, message)
    await send({"type": "http.response.start", "status": status, "headers": response.headers})
    await send({"type": "http.response.body", "body": response.body})
