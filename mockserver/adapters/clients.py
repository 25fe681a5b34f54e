"""The patches that divert each HTTP client library. With no interception open, each passes everything through."""

import http.client
import os
import socket
import sys
from collections.abc import Callable
from copy import copy
from functools import cache, partial
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from stopreason.adapters.hosts import below
from stopreason.adapters.langchain import patch_langchain
from stopreason.adapters.patches import Patches
from stopreason.adapters.processes import patch_multiprocessing
from stopreason.adapters.sdk import patch_sdk

if TYPE_CHECKING:
    from stopreason.adapters.interception import Interception, Target

type Current = Callable[[], Interception | None]

_FORWARDED = "stopreason.forwarded"


@cache
def httpx_libraries() -> list[ModuleType]:
    """SDK 0.x runs on httpx, and later ones on httpx2."""
    return [import_module(name) for name in ("httpx", "httpx2") if find_spec(name)]


def patch_all(patches: Patches, current: Current) -> None:
    for lib in httpx_libraries():
        _patch_httpx(patches, current, lib)
    patch_sdk(patches, current)
    patch_langchain(patches, current)
    patch_multiprocessing(patches, current)
    for module, name, method, wrapper in _REDIRECTED:
        if owner := getattr(sys.modules.get(module), name, None):
            patches.wrap(owner, method, partial(wrapper, current))
    patches.wrap(http.client.HTTPSConnection, "connect", partial(_stdlib_connect, current))
    patches.wrap(socket, "getaddrinfo", partial(_guarded_lookup, current))


def _patch_httpx(patches: Patches, current: Current, lib: ModuleType) -> None:
    def diverted(transport: Any, url: Any) -> _Diverted | None:
        interception = current()
        base = interception and interception.hosts.base_of(url)
        if not interception or not base:
            return None
        return _Diverted(lib, interception.target, base, transport)

    def transport_for_url(original: Any) -> Any:
        def patched(client: Any, url: Any) -> Any:
            transport = original(client, url)
            return transport if _keeps_its_own(lib, transport) else diverted(transport, url) or transport

        return patched

    def handle(name: str, original: Any) -> Any:
        def patched(transport: Any, request: Any) -> Any:
            if _FORWARDED in request.extensions:
                return original(transport, request)
            way = diverted(SimpleNamespace(**{name: partial(original, transport)}), request.url)
            return getattr(way, name)(request) if way else original(transport, request)

        return patched

    patches.wrap(lib.Client, "_transport_for_url", transport_for_url)
    patches.wrap(lib.AsyncClient, "_transport_for_url", transport_for_url)
    patches.wrap(lib.HTTPTransport, "handle_request", partial(handle, "handle_request"))
    patches.wrap(lib.AsyncHTTPTransport, "handle_async_request", partial(handle, "handle_async_request"))
    patches.wrap(
        sys.modules[f"{lib.__name__}._transports.default"], "create_ssl_context", partial(_shared_context, lib)
    )


class _Diverted:
    """Stands in for a transport, for one request."""

    def __init__(self, lib: ModuleType, target: Target, base: str, transport: Any) -> None:
        self._lib, self._target, self._base, self._transport = lib, target, base, transport

    def handle_request(self, request: Any) -> Any:
        return self._target.send(
            self._lib, request, self._base, lambda: self._transport.handle_request(onward(request))
        )

    def handle_async_request(self, request: Any) -> Any:
        def forward() -> Any:
            return self._transport.handle_async_request(onward(request))

        return self._target.asend(self._lib, request, self._base, forward)


def onward(request: Any) -> Any:
    """Marks a request as one that the patched transports are to let through."""
    request.extensions = {**request.extensions, _FORWARDED: True}
    return request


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


def _redirected(current: Current, url: str) -> str | None:
    interception, parts = current(), urlsplit(url)
    if interception is None:
        return None
    base = interception.hosts.base_for(parts.scheme, parts.hostname or "", parts.port, unquote(parts.path))
    local = base and interception.redirect(base)
    if not base or not local or url.startswith(local):
        return None
    return local + below(base, parts.path) + (parts.query and f"?{parts.query}")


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


def _botocore_send(current: Current, original: Any) -> Any:
    def send(session: Any, request: Any) -> Any:
        request.url = _redirected(current, request.url) or request.url
        return original(session, request)

    return send


def _urllib_open(current: Current, original: Any) -> Any:
    def open_url(opener: Any, fullurl: Any, *arguments: Any, **options: Any) -> Any:
        if local := _redirected(current, getattr(fullurl, "full_url", fullurl)):
            if isinstance(fullurl, str):
                fullurl = local
            else:
                fullurl = copy(fullurl)
                fullurl.full_url = local
        return original(opener, fullurl, *arguments, **options)

    return open_url


_REDIRECTED = (
    ("aiohttp.client", "ClientSession", "_request", _aiohttp_request),
    ("requests.adapters", "HTTPAdapter", "send", _requests_send),
    ("botocore.httpsession", "URLLib3Session", "send", _botocore_send),
    ("urllib.request", "OpenerDirector", "open", _urllib_open),
)
PATCHED_IF_IMPORTED = {
    "anthropic",
    "langchain_anthropic.chat_models",
    "multiprocessing.context",
    *(module for module, *_ in _REDIRECTED),
}


def _stdlib_connect(current: Current, original: Any) -> Any:
    def connect(connection: Any) -> None:
        interception = current()
        if (
            interception
            and interception.loopback
            and interception.hosts.serves_only_the_api(connection._tunnel_host or connection.host)
        ):
            local = urlsplit(interception.loopback)
            connection.sock = socket.create_connection((local.hostname, local.port or 80), connection.timeout)
        else:
            original(connection)

    return connect


def _guarded_lookup(current: Current, original: Any) -> Any:
    def getaddrinfo(host: Any, *arguments: Any, **keywords: Any) -> Any:
        interception, name = current(), host.decode() if isinstance(host, bytes) else str(host)
        if interception and interception.escaped and interception.hosts.serves_only_the_api(name):
            interception.escaped(name)
            raise socket.gaierror(socket.EAI_NONAME, f"stopreason blocked a connection to {name}")
        return original(host, *arguments, **keywords)

    return getaddrinfo
