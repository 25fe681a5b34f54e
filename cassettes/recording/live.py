"""Lets the calls of this process and its children through to the API, by way of a tape."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import Any

from stopreason.adapters.environment import DUMMY_KEY, redirecting_environment
from stopreason.adapters.interception import Interception, current
from stopreason.adapters.loopback import loopback
from stopreason.cassettes.recording.proxy import RELAYED, Proxy, at_upstream, upstream_url
from stopreason.cassettes.recording.tape import Tape
from stopreason.fake import FakeClaude


@contextmanager
def live(fake: FakeClaude, tape: Tape, upstream: str | None) -> Iterator[None]:
    """Takes the place of an open fake, at the same loopback URL, because clients outlive a test and keep that."""
    intercepting = current()
    with ExitStack() as stack:
        fake.close()  # which gives the real key and base URL back
        stack.callback(fake.open)
        recording = _Recording(tape, upstream, fake.url, intercepting.hosts.bases if intercepting else [])
        recording.open()
        stack.callback(recording.close)
        loopback().divert(fake.engine, recording.serve)
        stack.callback(loopback().release, fake.engine)
        yield


class _Recording(Interception):
    """httpx clients are recorded in process. Children and other clients get a proxy for each place that they call."""

    def __init__(self, tape: Tape, upstream: str | None, own_url: str, hosts: list[str]) -> None:
        self._ambient, self._upstream = loopback().ambient_url, upstream_url(upstream)
        if str(self._upstream).startswith(self._ambient):
            raise RuntimeError("cannot record inside another FakeClaude or recording, which has replaced the real API")
        self._proxies = [Proxy(self._upstream, tape)]
        self._tape, self._key = tape, os.environ.get("ANTHROPIC_API_KEY")
        self._own_url = own_url
        self._adding = threading.Lock()
        environment = redirecting_environment(self._ambient)
        self._behind_a_proxy = "NO_PROXY" in environment
        super().__init__(self, environment=environment, hosts=[*hosts, self._ambient, str(self._upstream)])

    def close(self) -> None:
        try:
            for proxy in self._proxies:
                proxy.close()
        finally:
            super().close()

    def send(self, lib: ModuleType, request: Any, base: str, forward: Callable[[], Any]) -> Any:
        return self._tape.send(lib, request, forward) if self._prepare(lib, request, base) else forward()

    async def asend(self, lib: ModuleType, request: Any, base: str, forward: Callable[[], Any]) -> Any:
        return await (self._tape.asend(lib, request, forward) if self._prepare(lib, request, base) else forward())

    def redirect(self, base: str) -> str | None:
        if base == self._ambient:
            return None
        upstream = upstream_url(base)
        with self._adding:
            if upstream not in (upstreams := [proxy.upstream for proxy in self._proxies]):
                upstreams.append(upstream)
                self._proxies.append(Proxy(upstream, self._tape))
        return f"{self._ambient}/to/{upstreams.index(upstream)}"

    async def serve(self, scope: Any, receive: Any, send: Any) -> None:
        for number, proxy in enumerate(self._proxies):
            if scope["path"].startswith(f"/to/{number}/"):
                return await proxy(scope | {"root_path": f"/to/{number}"}, receive, send)
        return await self._proxies[0](scope, receive, send)

    def _prepare(self, lib: ModuleType, request: Any, base: str) -> bool:
        """Points the request at the API. False if it is a proxy's to record."""
        if RELAYED in request.extensions or str(request.url).startswith(f"{self._own_url}/v1/"):
            return False
        # A client that was built under a fake, earlier in this test or in another, holds the dummy key.
        for name in ("x-api-key", "authorization"):
            if self._key and DUMMY_KEY in request.headers.get(name, ""):
                request.headers[name] = request.headers[name].replace(DUMMY_KEY, self._key)
        if base != self._ambient:
            return True
        if self._behind_a_proxy or self._upstream.userinfo:
            return False  # the client chose its route and its authentication for loopback
        path, _, query = request.url.raw_path.decode().partition("?")
        request.url = lib.URL(at_upstream(self._upstream, path, query))
        request.headers["host"] = request.url.netloc.decode()
        return True
