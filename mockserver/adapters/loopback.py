"""The process's one loopback server. Clients outlive a test and keep their URL, so it outlives every fake."""

import os
import socket
import threading
from itertools import count
from select import select
from typing import TYPE_CHECKING

from stopreason.adapters.server.incoming import CLOSE, Incoming, forward, refusal
from stopreason.engine import Engine
from stopreason.protocol.response import Response
lazy from stopreason.adapters.server.carrier import serve

if TYPE_CHECKING:
    from stopreason.adapters.server.listener import App


class Loopback:
    """Two ports lead to the fakes.

    `ambient_url` goes into the environment, for subprocesses; in process, calls to it are intercepted. Calls to
    `url_of(engine)` always cross the socket.
    """

    def __init__(self) -> None:
        self.engines: list[Engine] = []  # the last is the current one
        self._named: dict[str, Engine] = {}
        self._apps: dict[Engine, App] = {}
        self._names = count(1)
        self._sockets = [socket.create_server(("127.0.0.1", 0), backlog=2048) for _ in range(2)]
        self.ambient_url, self._direct_url = (f"http://127.0.0.1:{sock.getsockname()[1]}" for sock in self._sockets)
        self._direct_port = self._sockets[1].getsockname()[1]
        threading.Thread(target=self._serve, name="stopreason-server", daemon=True).start()

    def url_of(self, engine: Engine) -> str:
        """The same for one fake after another. A fake that overlaps another gets a path of its own."""
        with _lock:
            prefix = next((prefix for prefix, named in self._named.items() if named is engine), None)
            if prefix is None:
                prefix = f"/fake/{next(self._names)}" if "" in self._named else ""
                self._named[prefix] = engine
        return self._direct_url + prefix

    def divert(self, engine: Engine, app: App) -> None:
        """Makes the engine the current one, and has an ASGI app take its requests until it is released."""
        with _lock:
            self._apps[engine] = app
            self.engines = [*self.engines, engine]

    def release(self, engine: Engine) -> None:
        with _lock:
            self.engines = [other for other in self.engines if other is not engine]
            self._apps.pop(engine, None)
            self._named = {prefix: named for prefix, named in self._named.items() if named is not engine}

    def _resolve(self, port: int, path: str) -> tuple[Engine | None, str]:
        prefix = "/".join(path.split("/", 3)[:3]) if path.startswith("/fake/") else ""
        named = self._named.get(prefix) if port == self._direct_port else None
        return named or next(reversed(self.engines), None), prefix

    def _diversion(self, port: int, path: str) -> tuple[App, str] | None:
        engine, prefix = self._resolve(port, path)
        return (app, prefix) if engine and (app := self._apps.get(engine)) else None

    def _answer(self, request: Incoming) -> Response:
        engine, prefix = self._resolve(request.port, request.target)
        response = forward(engine, request, prefix) if engine else refusal(400, "no FakeClaude is active.")
        # A connection that was redirected here from the API's own host must not outlive the redirection.
        if not request.headers.get("host", "").endswith(f":{request.port}"):
            response.headers = [*response.headers, CLOSE]
        return response

    def _serve(self) -> None:
        # Most test runs never use the socket, so the server is not even imported until somebody connects.
        select(self._sockets, [], [])
        serve(self._answer, self._sockets, diverter=self._diversion)


_lock = threading.Lock()
_by_process: dict[int, Loopback] = {}


def loopback() -> Loopback:
    with _lock:
        if os.getpid() not in _by_process:
            _by_process[os.getpid()] = Loopback()
        return _by_process[os.getpid()]
