"""Blocks connections to the real API, below every mock, so that tests which use respx or vcrpy are not caught."""

import mmap
import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cache
from typing import Any
from unittest.mock import patch

from stopreason.adapters.environment import BASE_URL_VARIABLES, fake_environment, set_variables, without_proxy
from stopreason.adapters.hosts import API_HOST, address_of, is_api_host
from stopreason.adapters.interception import Interception
from stopreason.adapters.loopback import loopback
from stopreason.engine import Engine

_guards: list[OfflineGuard] = []


class OfflineGuard:
    """Covers the API's host, any base URL that is in the environment when it opens, and child processes.

    It blocks nothing until `enforce` is called.
    """

    def __init__(self) -> None:
        self._enforced = False
        self._attempts: list[str] = []
        self._blocked = mmap.mmap(-1, 1)  # a flag that forked children share
        self._bases = {name: os.environ.get(name) for name in BASE_URL_VARIABLES}
        self._addresses = {address_of(base) for base in self._bases.values() if base}
        self._children = Engine()  # with no script, it refuses whatever child processes send
        self._exported: set[str] = set()
        self._patches = ExitStack()

    def open(self) -> None:
        _install_hook()
        # Through a proxy, the API's name would never be looked up here.
        self._undo = set_variables(without_proxy(API_HOST, *(host for host, _ in self._addresses)))
        loopback().engines.insert(0, self._children)
        self._wrap(subprocess.Popen, "__init__", self._redirecting)
        self._wrap(Interception, "close", self._enforcing_again)
        if sys.platform != "win32":  # uvloop works in C, where no audit hook hears of it
            import uvloop

            for name in ("getaddrinfo", "create_connection"):
                self._wrap(uvloop.Loop, name, self._checking)
            for name in ("subprocess_exec", "subprocess_shell"):
                self._wrap(uvloop.Loop, name, self._redirecting)
        _guards.append(self)

    def close(self) -> None:
        _guards.remove(self)
        self.enforce(False)
        self._patches.close()
        loopback().release(self._children)
        set_variables(self._undo)

    def enforce(self, enforced: bool) -> None:
        """Call it again after the environment has changed."""
        self._enforced = enforced
        # `os.system` and `multiprocessing` pass on the C library's environment, which clients here do not read.
        changes = self._for_child(os.environ)
        self._exported.update(changes)
        for name in self._exported:
            if (value := changes.get(name, os.environ.get(name))) is None:
                os.unsetenv(name)
            else:
                os.putenv(name, value)

    def take_attempts(self) -> list[str]:
        """What was blocked since the last call."""
        attempts, self._attempts = self._attempts, []
        if self._children.transcript.exchanges or (self._blocked[0] and not attempts):
            self._children.transcript.exchanges.clear()
            attempts.append("from a child process")
        self._blocked[0] = False
        return list(dict.fromkeys(attempts))

    def block_if_api(self, host: Any, port: Any) -> None:
        name = host.decode() if isinstance(host, bytes) else str(host)
        if self._enforced and (is_api_host(name) or (name, port) in self._addresses):
            self._attempts.append(f"at {name}")
            self._blocked[0] = True
            raise ConnectionRefusedError(f"stopreason blocked a connection to the real API at {name}")

    def _for_child(self, given: Mapping[str, str]) -> dict[str, str]:
        """The variables to change, unless the test has given its child a base URL of its own."""
        untouched = all(given.get(name) in (None, base) for name, base in self._bases.items())
        return fake_environment(loopback().ambient_url) if self._enforced and untouched else {}

    def _wrap(self, owner: type, name: str, wrapper: Any) -> None:
        self._patches.enter_context(patch.object(owner, name, wrapper(getattr(owner, name))))

    def _redirecting(self, original: Any) -> Any:
        def start(*arguments: Any, env: Any = None, **options: Any) -> Any:
            given = os.environ if env is None else env
            return original(*arguments, env={**given, **self._for_child(given)} if self._enforced else env, **options)

        return start

    def _enforcing_again(self, original: Any) -> Any:
        def close(interception: Interception) -> None:
            original(interception)  # which puts the real variables back
            self.enforce(self._enforced)

        return close

    def _checking(self, original: Any) -> Any:
        async def connect(loop: Any, *arguments: Any, **options: Any) -> Any:
            address = (each for each in arguments if not callable(each))  # after a protocol's factory, if any
            self.block_if_api(options.get("host", next(address, None)), options.get("port", next(address, None)))
            return await original(loop, *arguments, **options)

        return connect


@cache  # an audit hook cannot be removed, so there is only ever one
def _install_hook() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _guards and event in ("socket.getaddrinfo", "socket.connect"):
            address = arguments if event == "socket.getaddrinfo" else arguments[1]
            if isinstance(address, tuple) and len(address) > 1:
                _guards[-1].block_if_api(*address[:2])

    sys.addaudithook(hook)
