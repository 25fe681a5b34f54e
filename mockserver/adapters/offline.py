"""Blocks connections to the real API, below every mock, so that tests which use respx or vcrpy are not caught."""

import os
import subprocess
import sys
from functools import cache
from typing import Any

from stopreason.adapters.environment import BASE_URL_VARIABLES, fake_environment, set_variables, without_proxy
from stopreason.adapters.hosts import API_HOST, address_of, is_api_host
from stopreason.adapters.loopback import loopback
from stopreason.adapters.patches import Patches
from stopreason.engine import Engine

_guards: list["OfflineGuard"] = []


class OfflineGuard:
    """Covers the API's host, any base URL that is in the environment when it opens, and child processes."""

    def __init__(self) -> None:
        self.suspended = False
        self._attempts: list[str] = []
        self._bases = {name: os.environ.get(name) for name in BASE_URL_VARIABLES}
        self._addresses = {address_of(base) for base in self._bases.values() if base}
        self._children = Engine()  # with no script, it refuses whatever child processes send
        self._patches = Patches()

    def open(self) -> None:
        _install_hook()
        # Through a proxy, the API's name would never be looked up here.
        self._undo = set_variables(without_proxy(API_HOST, *(host for host, _ in self._addresses)))
        loopback().engines.insert(0, self._children)
        self._patches.wrap(subprocess.Popen, "__init__", self._redirecting)
        _guards.append(self)

    def close(self) -> None:
        _guards.remove(self)
        self._patches.undo()
        loopback().release(self._children)
        set_variables(self._undo)

    def take_attempts(self) -> list[str]:
        """What was blocked since the last call."""
        attempts, self._attempts = self._attempts, []
        if self._children.transcript.exchanges:
            self._children.transcript.exchanges.clear()
            attempts.append("from a child process")
        return list(dict.fromkeys(attempts))

    def block_if_api(self, host: Any, port: Any) -> None:
        name = host.decode() if isinstance(host, bytes) else str(host)
        if not self.suspended and (is_api_host(name) or (name, port) in self._addresses):
            self._attempts.append(f"at {name}")
            raise ConnectionRefusedError(f"stopreason blocked a connection to the real API at {name}")

    def _redirecting(self, original: Any) -> Any:
        def start(process: Any, *arguments: Any, env: Any = None, **options: Any) -> None:
            given = os.environ if env is None else env
            if not self.suspended and all(given.get(name) in (None, base) for name, base in self._bases.items()):
                env = {**given, **fake_environment(loopback().ambient_url)}
            original(process, *arguments, env=env, **options)

        return start


@cache  # an audit hook cannot be removed, so there is only ever one
def _install_hook() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _guards and event in ("socket.getaddrinfo", "socket.connect"):
            address = arguments if event == "socket.getaddrinfo" else arguments[1]
            if isinstance(address, tuple) and len(address) > 1:
                _guards[-1].block_if_api(*address[:2])

    sys.addaudithook(hook)
