"""The fake as a route on the user's own respx router."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import httpx
import respx

from stopreason.adapters.transport import InProcess

_CONSULTED = "stopreason.consulted"


class Mounted:
    """An interception target that asks the router first, whichever of httpx and httpx2 the client uses.

    So the user's own routes for the API come before the fake, and the router logs every call.
    """

    def __init__(self, router: respx.Router, target: InProcess, base_for: Callable[[Any], str | None]) -> None:
        self._router, self._target, self._base_for = router, target, base_for
        self.route = router.route(name="claude").mock(side_effect=self._side_effect)

    def _side_effect(self, request: httpx.Request) -> httpx.Response | None:
        if _CONSULTED in request.extensions:
            return httpx.Response(200, extensions={_CONSULTED: True})
        base = self._base_for(request.url)  # a client with `MockTransport(router.handler)` comes this way
        return None if base is None else self._target.send(httpx, request, base)

    def send(self, lib: ModuleType, request: Any, base: str, forward: Callable[[], Any]) -> Any:
        logged = self._router.handler(_mirror(request, request.read()))
        if _CONSULTED not in logged.extensions:
            return _converted(lib, logged)
        return _log(self._target.send(lib, request, base), logged)

    async def asend(self, lib: ModuleType, request: Any, base: str, forward: Callable[[], Any]) -> Any:
        logged = await self._router.async_handler(_mirror(request, await request.aread()))
        if _CONSULTED not in logged.extensions:
            return _converted(lib, logged)
        return _log(await self._target.asend(lib, request, base), logged)


def _mirror(request: Any, body: bytes) -> httpx.Request:
    url, headers = str(request.url), request.headers.raw
    return httpx.Request(request.method, url, headers=headers, content=body, extensions={_CONSULTED: True})


def _converted(lib: ModuleType, response: httpx.Response) -> Any:
    headers = [header for header in response.headers.raw if header[0].lower() != b"content-encoding"]
    return lib.Response(response.status_code, headers=headers, content=response.read())


def _log(response: Any, logged: httpx.Response) -> Any:
    """The router keeps the status and headers. The body is the client's to read."""
    logged.status_code, logged.headers = response.status_code, httpx.Headers(response.headers.raw)
    return response
