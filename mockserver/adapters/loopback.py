"""The process's one loopback server. Clients outlive a test and keep their URL, so it outlives every fake."""

import os
import socket
import threading
from itertools import count
from select import select

from stopreason.engine import Engine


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

    def _resolve(self, port: int, path: str) -> tuple[Engine | None, str]:
        prefix = "/".join(path.split("/", 3)[:3]) if path.startswith("/fake/") else ""
        named = self._named.get(prefix) if port == self._direct_port else None
        return named or next(reversed(self.engines), None), prefix

    def _serve(self) -> None:
        # Most test runs never use the socket, so the server is not even imported until somebody connects.
        select(self._sockets, [], [])
        from stopreason.adapters.server import serve_forever

        serve_forever(self._sockets, self._resolve)


_lock = threading.Lock()
_by_process: dict[int, Loopback] = {}


def loopback() -> Loopback:
    with _lock:
        if os.getpid() not in _by_process:
            _by_process[os.getpid()] = Loopback()
        return _by_process[os.getpid()]
