"""The process's one loopback server. Clients outlive a test and keep their URL, so it outlives every fake."""

import os
import socket
import threading
from itertools import count
from select import select

from stopreason.adapters.server.incoming import CLOSE, Incoming, forward, refusal
from stopreason.engine import Engine
from stopreason.protocol.response import Response


class Loopback:
    """Two ports lead to the fakes.

    `ambient_url` goes into the environment, for subprocesses; in process, calls to it are intercepted. Calls to
    `url_of(engine)` always cross the socket.
    """

    def __init__(self) -> None:
        self.engines: list[Engine] = []  # the last is the current one
        self._named: dict[str, Engine] = {}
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

    def release(self, engine: Engine) -> None:
        with _lock:
            self.engines = [other for other in self.engines if other is not engine]
            self._named = {prefix: named for prefix, named in self._named.items() if named is not engine}

    def _answer(self, request: Incoming) -> Response:
        path = request.target
        prefix = "/".join(path.split("/", 3)[:3]) if path.startswith("/fake/") else ""
        named = self._named.get(prefix) if request.port == self._direct_port else None
        engine = named or next(reversed(self.engines), None)
        response = forward(engine, request, prefix) if engine else refusal(400, "no FakeClaude is active.")
        # A connection that was redirected here from the API's own host must not outlive the redirection.
        if not request.headers.get("host", "").endswith(f":{request.port}"):
            response.headers = [*response.headers, CLOSE]
        return response

    def _serve(self) -> None:
        # Most test runs never use the socket, so the server is not even imported until somebody connects.
        select(self._sockets, [], [])
        from stopreason.adapters.server.carrier import serve

        serve(self._answer, self._sockets)


_lock = threading.Lock()
_by_process: dict[int, Loopback] = {}


def loopback() -> Loopback:
    with _lock:
        if os.getpid() not in _by_process:
            _by_process[os.getpid()] = Loopback()
        return _by_process[os.getpid()]
