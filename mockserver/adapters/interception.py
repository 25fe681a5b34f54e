"""Sends the process's calls to the API to whichever target was activated last."""

import os
import threading
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, Protocol

from stopreason.adapters import clients
from stopreason.adapters.environment import BASE_URL_VARIABLES, CLOUD_URL_VARIABLES, set_variables
from stopreason.adapters.hosts import Hosts, below
from stopreason.adapters.late_imports import AfterImport
from stopreason.adapters.patches import Patches
from stopreason.adapters.stragglers import Stragglers
from stopreason.adapters.transport import Stopped


class Target(Protocol):
    """Answers an httpx or httpx2 request to the API at `base`. `forward()` sends it on to where it was going."""

    def send(self, lib: ModuleType, request: Any, base: str, forward: Callable[[], Any]) -> Any: ...

    async def asend(self, lib: ModuleType, request: Any, base: str, forward: Callable[[], Any]) -> Any: ...


class Interception:
    """While open, httpx and httpx2 clients send API calls to `target`, whenever they were built.

    `environment` is set meanwhile. Clients on other libraries go to `loopback`, if there is one; `escaped` hears of
    any that is blocked because it cannot be redirected. `skip_wait` gets the SDK's back-off in place of a sleep.
    """

    def __init__(
        self,
        target: Target,
        *,
        environment: dict[str, str] | None = None,
        hosts: Iterable[str] = (),
        loopback: str | None = None,
        escaped: Callable[[str], None] | None = None,
        skip_wait: Callable[[float], None] | None = None,
    ) -> None:
        self.target, self.loopback, self.escaped, self.skip_wait = target, loopback, escaped, skip_wait
        self._environment = environment or {}
        self._extra_hosts = [hosts] if isinstance(hosts, str) else list(hosts)
        self.hosts = Hosts([])
        self._threads_before: set[threading.Thread] = set()
        self.environment_before: dict[str, str | None] = {}

    def redirect(self, base: str) -> str | None:
        """Where clients on other libraries go in place of `base`, if anywhere."""
        return self.loopback

    def open(self) -> None:
        with _lock:
            configured = [
                os.environ[name] for name in (*BASE_URL_VARIABLES, *CLOUD_URL_VARIABLES) if os.environ.get(name)
            ]
            inherited = _active[-1].hosts.bases if _active else []
            self.hosts = Hosts([*inherited, *configured, *self._extra_hosts, *filter(None, [self.loopback])])
            try:
                clients.patch_all(_patches, current)
            except BaseException:
                _unpatch_if_idle()
                raise
            _late_imports.install()
            self._threads_before = set(threading.enumerate())
            self.environment_before = set_variables(self._environment)
            _active.append(self)

    def close(self) -> None:
        with _lock:
            position = _active.index(self)
            del _active[position]
            if position < len(_active):  # closed out of order: the one above now has the originals to restore
                _active[position].environment_before |= self.environment_before
            else:
                set_variables(self.environment_before)
            if self.loopback:
                _stragglers.note(set(threading.enumerate()) - self._threads_before)
                _refusal.hosts = self.hosts
            _unpatch_if_idle()


class _Refusing:
    def send(self, *_: object) -> Any:
        raise Stopped

    async def asend(self, *_: object) -> Any:
        raise Stopped


class _ToParent:
    """A forked child has only a copy of the engine, so it calls the parent's over the socket."""

    def __init__(self, loopback: str) -> None:
        self._loopback = loopback

    def send(self, lib: ModuleType, request: Any, base: str, forward: object) -> Any:
        return lib.HTTPTransport().handle_request(self._local(lib, request, base))

    async def asend(self, lib: ModuleType, request: Any, base: str, forward: object) -> Any:
        return await lib.AsyncHTTPTransport().handle_async_request(self._local(lib, request, base))

    def _local(self, lib: ModuleType, request: Any, base: str) -> Any:
        url = self._loopback + below(base, request.url.raw_path.decode())
        headers = lib.Headers(request.headers)
        headers.update({"host": self._loopback.partition("://")[2], "connection": "close"})
        local = lib.Request(request.method, url, headers=headers, stream=request.stream, extensions=request.extensions)
        return clients.onward(local)


_lock = threading.RLock()
_patches = Patches()
_active: list[Interception] = []
_disowned: set[threading.Thread] = set()
_stragglers = Stragglers()
_refusal = Interception(_Refusing(), escaped=lambda host: None)


def current() -> Interception | None:
    if _disowned and threading.current_thread() in _disowned:
        return _refusal
    return next(reversed(_active), None) or (_refusal if _stragglers.includes(threading.current_thread()) else None)


def disown(thread: threading.Thread) -> None:
    """Call with a fake active, for a thread that hangs. Should it wake, it reaches neither a later fake nor the API."""
    with _lock:
        _disowned.add(thread)
        _refusal.hosts = _active[-1].hosts


def _patch_again() -> None:
    with _lock:
        if _active:
            clients.patch_all(_patches, current)


_late_imports = AfterImport(clients.PATCHED_IF_IMPORTED, _patch_again)


def _unpatch_if_idle() -> None:
    _disowned.difference_update([thread for thread in _disowned if not thread.is_alive()])
    if not _active:
        _late_imports.remove()
        if not _stragglers.any_left() and not _disowned:
            _patches.undo()


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()
    for interception in _active:
        if interception.loopback:
            interception.target = _ToParent(interception.loopback)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
