"""The patches that divert each HTTP client library. With no interception open, each passes everything through."""

import http.client
import os
import socket
import sys
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias
from urllib.parse import urlsplit

from stopreason.adapters.environment import DUMMY_KEY
from stopreason.adapters.patches import Patches

if TYPE_CHECKING:
    from stopreason.adapters.interception import Interception

Current: TypeAlias = "Callable[[], Interception | None]"

_FORWARDED = "stopreason.forwarded"


@cache
def httpx_libraries() -> list[ModuleType]:
    """SDK 0.x runs on httpx, and later ones on httpx2."""
    return [import_module(name) for name in ("httpx", "httpx2") if find_spec(name)]


def patch_all(patches: Patches, current: Current) -> None:
    for lib in httpx_libraries():
        _patch_httpx(patches, current, lib)
    _patch_sdk(patches, current)
    if aiohttp := sys.modules.get("aiohttp"):
        patches.wrap(aiohttp.ClientSession, "_request", partial(_aiohttp_request, current))
    if adapters := sys.modules.get("requests.adapters"):
        patches.wrap(adapters.HTTPAdapter, "send", partial(_requests_send, current))
    patches.wrap(http.client.HTTPSConnection, "connect", partial(_stdlib_connect, current))
    patches.wrap(socket, "getaddrinfo", partial(_guarded_lookup, current))


def _patch_httpx(patches: Patches, current: Current, lib: ModuleType) -> None:
    def route(request: Any) -> "tuple[Interception, str] | None":
        interception, url = current(), request.url
        if interception is None or _FORWARDED in request.extensions:
            return None
        base = interception.hosts.base_for(url.scheme, url.host, url.port, url.path)
        if base is None:
            return None
        _patch_sdk(patches, current)  # the agent may have imported it only now
        return interception, base

    def forward(original: Callable[[Any], Any], request: Any) -> Any:
        request.extensions = {**request.extensions, _FORWARDED: True}
        return original(request)

    def send(original: Callable[[Any], Any], request: Any) -> Any:
        if found := route(request):
            return found[0].target.send(lib, request, found[1], partial(forward, original, request))
        return original(request)

    async def asend(original: Callable[[Any], Any], request: Any) -> Any:
        if found := route(request):
            return await found[0].target.asend(lib, request, found[1], partial(forward, original, request))
        return await original(request)

    def transport_for_url(original: Any) -> Any:
        def patched(client: Any, url: Any) -> Any:
            transport = original(client, url)
            interception = current()
            if interception and interception.hosts.base_for(url.scheme, url.host, url.port, url.path):
                return transport if _keeps_its_own(lib, transport) else _Diverted(transport, send, asend)
            return transport

        return patched

    def handle(via: Any, original: Any) -> Any:
        return lambda transport, request: via(partial(original, transport), request)

    patches.wrap(lib.Client, "_transport_for_url", transport_for_url)
    patches.wrap(lib.AsyncClient, "_transport_for_url", transport_for_url)
    patches.wrap(lib.HTTPTransport, "handle_request", partial(handle, send))
    patches.wrap(lib.AsyncHTTPTransport, "handle_async_request", partial(handle, asend))
    patches.wrap(
        sys.modules[f"{lib.__name__}._transports.default"], "create_ssl_context", partial(_shared_context, lib)
    )


class _Diverted:
    def __init__(self, transport: Any, send: Any, asend: Any) -> None:
        self._transport, self._send, self._asend = transport, send, asend

    def handle_request(self, request: Any) -> Any:
        return self._send(self._transport.handle_request, request)

    def handle_async_request(self, request: Any) -> Any:
        return self._asend(self._transport.handle_async_request, request)


def _keeps_its_own(lib: ModuleType, transport: Any, depth: int = 3) -> bool:
    """True for a mock, and for the user's own layer (retries, say) over a standard transport, which is patched."""
    standard = (lib.HTTPTransport, lib.AsyncHTTPTransport)
    if type(transport) in standard:
        return depth < 3
    if isinstance(transport, (*standard, lib.MockTransport)) or getattr(transport, "answers_itself", False):
        return True
    inner = (value for value in getattr(transport, "__dict__", {}).values())
    layers = [value for value in inner if isinstance(value, (lib.BaseTransport, lib.AsyncBaseTransport))]
    return depth > 0 and bool(layers) and all(_keeps_its_own(lib, layer, depth - 1) for layer in layers)


_contexts: dict[tuple[object, ...], Any] = {}


def _shared_context(lib: ModuleType, original: Any) -> Any:
    """Loading the CA bundle is nearly all that building a client costs, and agents build one for each run."""

    def create_ssl_context(**options: Any) -> Any:
        if options.get("verify", True) is not True or options.get("cert"):
            return original(**options)
        key = (lib, *options.items(), os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
        if key not in _contexts:
            _contexts[key] = original(**options)
        return _contexts[key]

    return create_ssl_context


def _patch_sdk(patches: Patches, current: Current) -> None:
    sdk = sys.modules.get("anthropic._client")
    if sdk is None or not hasattr(sdk, "AsyncAnthropic"):
        return

    def auth_headers(original: property) -> property:
        # A client built at import time on a machine with no key would refuse to send anything.
        def get(client: Any) -> Any:
            headers, interception = original.__get__(client), current()
            return headers or ({"X-Api-Key": DUMMY_KEY} if interception and interception.loopback else {})

        return property(get)

    def retry_timeout(original: Any) -> Any:
        def calculate(*arguments: Any, **keywords: Any) -> Any:
            seconds, interception = original(*arguments, **keywords), current()
            if interception is None or interception.skip_wait is None:
                return seconds
            interception.skip_wait(seconds)
            return 0.0

        return calculate

    patches.wrap(sdk.Anthropic, "auth_headers", auth_headers)
    patches.wrap(sdk.AsyncAnthropic, "auth_headers", auth_headers)
    patches.wrap(sys.modules["anthropic._base_client"].BaseClient, "_calculate_retry_timeout", retry_timeout)


def _redirected(current: Current, url: str) -> str | None:
    interception, parts = current(), urlsplit(url)
    if interception is None or interception.loopback is None or url.startswith(interception.loopback):
        return None
    base = interception.hosts.base_for(parts.scheme, parts.hostname or "", parts.port, parts.path)
    if base is None:
        return None
    return interception.loopback + parts.path.removeprefix(urlsplit(base).path) + (parts.query and f"?{parts.query}")


def _aiohttp_request(current: Current, original: Any) -> Any:
    def request(session: Any, method: str, url: Any, **options: Any) -> Any:
        if local := _redirected(current, str(session._build_url(url))):
            url, options = local, options | {"proxy": None}
        return original(session, method, url, **options)

    return request


def _requests_send(current: Current, original: Any) -> Any:
    def send(adapter: Any, request: Any, *arguments: Any, **options: Any) -> Any:
        if local := _redirected(current, request.url):
            request, options = request.copy(), options | {"proxies": {}}
            request.url = local
        return original(adapter, request, *arguments, **options)

    return send


def _stdlib_connect(current: Current, original: Any) -> Any:
    def connect(connection: Any) -> None:
        interception = current()
        if (
            interception
            and interception.loopback
            and interception.hosts.is_api_host(connection._tunnel_host or connection.host)
        ):
            local = urlsplit(interception.loopback)
            connection.sock = socket.create_connection((local.hostname, local.port or 80), connection.timeout)
        else:
            original(connection)

    return connect


def _guarded_lookup(current: Current, original: Any) -> Any:
    def getaddrinfo(host: Any, *arguments: Any, **keywords: Any) -> Any:
        interception, name = current(), host.decode() if isinstance(host, bytes) else str(host)
        if interception and interception.escaped and interception.hosts.is_api_host(name):
            interception.escaped(name)
            raise socket.gaierror(socket.EAI_NONAME, f"stopreason blocked a connection to {name}")
        return original(host, *arguments, **keywords)

    return getaddrinfo
