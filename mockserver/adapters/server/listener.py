"""Runs an ASGI app on sockets, with connections that it can drop, until a signal comes."""

import asyncio
import signal
import socket
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import httptools
from uvicorn.config import Config
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle
from uvicorn.server import ServerState
lazy import uvloop  # not installed on Windows

type App = Callable[[Any, Any, Any], Awaitable[None]]
type Ready = Callable[[Callable[[], None]], object]

BACKLOG = 4096
_MAX_HEAD_BYTES = 1024 * 1024
_PATIENCE = 600  # seconds, for a client that has stopped reading
_GRACE = 0.5  # seconds, for an app to notice that its client is gone


class Connection(HttpToolsProtocol):
    """An idle connection is never closed, since closing it would race with the client's next request."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app_state = {"connection": self}
        self._running: RequestResponseCycle | None = None
        self._giving_up: asyncio.TimerHandle | None = None
        self._head_bytes = 0
        self.in_head = False

    def connection_lost(self, exc: Exception | None) -> None:
        # uvicorn tells only the last of several pipelined requests, and it is the first that is running.
        self.cycle = self._running or self.cycle
        super().connection_lost(exc)
        self._keep_waiting()
        self.pipeline.clear()
        self.app_state = {}

    def data_received(self, data: bytes | memoryview) -> None:
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrade(bytes(data[upgrade.args[0] :]))
        except httptools.HttpParserError:
            self.send_400_response("Invalid HTTP request.")
        else:
            self._head_bytes = self._head_bytes + len(data) if self.in_head else 0
            if self._head_bytes > _MAX_HEAD_BYTES:
                self.send_400_response("The headers are too large.")

    def _decline_upgrade(self, rest: bytes) -> None:
        """Java's client offers HTTP/2 with each request, and httptools skips the body of one that does."""
        method = self.parser.get_method()
        lines = [b"%b: %b\r\n" % header for header in self.headers if header[0].lower() != b"upgrade"]
        if len(lines) == len(self.headers):
            return self.send_400_response("This is not a proxy.")
        self.parser = httptools.HttpRequestParser(self)
        return self.data_received(b"%b %b HTTP/1.1\r\n%b\r\n%b" % (method, self.url, b"".join(lines), rest))

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self.in_head = True

    def on_headers_complete(self) -> None:
        self.in_head = False
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._running = cycle
        super()._start_asgi_task(cycle, app)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._unset_keepalive_if_required()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._giving_up = self.loop.call_later(_PATIENCE, self.transport.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._keep_waiting()

    def _keep_waiting(self) -> None:
        if self._giving_up:
            self._giving_up.cancel()

    def drop(self) -> None:
        if self._running:
            self._running.disconnected = True
        self.transport.close()


def drop(scope: Any) -> None:
    """Closes a request's connection after what has been sent so far. The app then just returns."""
    scope["state"]["connection"].drop()


def listen(host: str, port: int) -> socket.socket:
    """Raises `OSError`."""
    return socket.create_server(
        (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=BACKLOG
    )


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(
    app: App,
    sockets: Sequence[socket.socket],
    *,
    ready: Ready | None = None,
    connection: Callable[..., Connection] = Connection,
) -> None:
    """Serves until it is stopped, and then closes the sockets. In the main thread, SIGINT and SIGTERM stop it.

    `ready` is called once requests and signals are taken, with a function that stops the server from any thread.
    """
    loop = _new_loop()
    try:
        loop.run_until_complete(_serve(app, sockets, ready, connection))
        loop.run_until_complete(loop.shutdown_asyncgens())
    finally:
        loop.close()


def _new_loop() -> asyncio.AbstractEventLoop:
    return asyncio.new_event_loop() if sys.platform == "win32" else uvloop.new_event_loop()


async def _serve(
    app: App,
    sockets: Sequence[socket.socket],
    ready: Ready | None,
    connection: Callable[..., Connection],
) -> None:
    loop, state, stopping = asyncio.get_running_loop(), ServerState(), asyncio.Event()
    options: dict[str, Any] = {"ws": "none", "lifespan": "off", "interface": "asgi3", "proxy_headers": False}
    config = Config(partial(_quietly, app), http=Connection, log_config=None, **options)
    config.load()

    def connect() -> Connection:
        made = connection(config, state, {}, loop)
        made.access_log = False
        return made

    def stop() -> None:
        with suppress(RuntimeError):  # it has stopped already
            loop.call_soon_threadsafe(stopping.set)

    with _on_signals(stop):
        servers = [await loop.create_server(connect, sock=each, backlog=BACKLOG) for each in sockets]
        if ready:
            ready(stop)
        await stopping.wait()
        for server in servers:
            server.close()
        for each in list(state.connections):
            each.transport.abort()
        await asyncio.sleep(0)
        if state.tasks:
            await _end(state.tasks)


async def _quietly(app: App, scope: Any, receive: Any, send: Any) -> None:
    with suppress(asyncio.CancelledError):  # uvicorn would log it as the app's own failure
        await app(scope, receive, send)


async def _end(tasks: set[asyncio.Task[None]]) -> None:
    _, late = await asyncio.wait(tasks, timeout=_GRACE)
    for task in late:
        task.cancel()
    await asyncio.gather(*late, return_exceptions=True)


@contextmanager
def _on_signals(stop: Callable[[], None]) -> Iterator[None]:
    """After the first, they stay ignored: a launcher often passes Ctrl-C on again, which would lose the summary."""
    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()

    def on_signal(*_: object) -> None:
        before.update(dict.fromkeys(numbers, signal.SIG_IGN))
        stop()

    before = {number: signal.getsignal(number) for number in numbers}
    for number in numbers:
        signal.signal(number, on_signal)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
