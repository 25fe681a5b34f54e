"""What `stopreason serve` answers: the API for each session, the control API and the health check."""

import time
from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING

from stopreason.adapters.server.incoming import Incoming, refusal
from stopreason.adapters.server.log import RequestLog
from stopreason.adapters.server.origins import is_local_origin, is_own_host
from stopreason.adapters.server.session import Session
from stopreason.adapters.server.sessions import Sessions
from stopreason.protocol.response import Response
from stopreason.protocol.secrets import credentials
from stopreason.transcript import Exchange
lazy from stopreason.adapters.server.control import Control

if TYPE_CHECKING:
    from stopreason.adapters.server.control import CassetteReader

_CONTROLLED = ("", "script", "cassette", "transcript", "findings", "verify", "clock")


class Standalone:
    """`hosts` are further names that clients may know this server by."""

    def __init__(
        self,
        sessions: Sessions,
        read_cassette: CassetteReader,
        log: RequestLog | None = None,
        hosts: Collection[str] = (),
    ) -> None:
        self._sessions, self._read_cassette, self._log = sessions, read_cassette, log
        self._hosts = {host.lower() for host in hosts}
        self._last_keys: object = None

    def __call__(self, request: Incoming) -> Response:
        headers = request.headers
        keys = headers.get("x-api-key"), headers.get("authorization"), len(headers)
        if keys != self._last_keys or "?" in request.target:
            self._last_keys = keys
            self._sessions.learn(credentials(headers, None, request.target))
        session: Session | None
        if request.target == "/v1/messages" and request.method == "POST" and "origin" not in headers:
            session = self._sessions.default
            response, exchange = session.answer(request, "")
        else:
            session, response, exchange = self._route(request)
        if self._log:
            self._log.add(request, session, response, exchange)
        return response

    def _route(self, request: Incoming) -> tuple[Session | None, Response, Exchange | None]:
        path = request.target.partition("?")[0]
        if path == "/health":
            return None, Response(200, [(b"content-type", b"application/json")], b'{"status":"ok"}'), None
        session: Session | None = self._sessions.default
        prefix, is_control = "", False
        if path == "/sessions" or path.startswith("/sessions/"):
            name, _, action = path.removeprefix("/sessions").removeprefix("/").partition("/")
            session, prefix, is_control = self._sessions.open.get(name), f"/sessions/{name}", action in _CONTROLLED
        if objection := self._objection(request, is_control):
            return None, refusal(403, objection), None
        if session is None and (prefix != "/sessions/" or not is_control):
            return None, refusal(404, "there is no such session; it may have been deleted."), None
        if session:
            session.used_at = time.monotonic()
        if is_control or session is None:
            return session, self._control.answer(request, session, action), None
        if "origin" in request.headers:
            return session, *_for_page(request, session, prefix)
        return session, *session.answer(request, prefix)

    def _objection(self, request: Incoming, is_control: bool) -> str | None:
        headers = request.headers
        origin = headers.get("origin")
        from_page = origin is not None or headers.get("sec-fetch-site", "none") != "none"
        if from_page and is_control:
            return "web pages cannot use the control API."
        if from_page and not is_local_origin(origin or ""):
            return "only pages that are served from this machine can use this server."
        # A page names its origin on every POST, but not on a GET to its own host, which it may have pointed here.
        if (is_control or request.method != "POST") and not is_own_host(headers.get("host", ""), self._hosts):
            return "this server is not known by the name in the Host header; start it with --allow-host NAME."
        return None

    @cached_property
    def _control(self) -> Control:
        return Control(self._sessions, self._read_cassette)


def _for_page(request: Incoming, session: Session, prefix: str) -> tuple[Response, Exchange | None]:
    """The API, for a front end that is being developed on this machine."""
    allowed = {"allow-origin": request.headers["origin"], "expose-headers": "*"}
    if request.method == "OPTIONS":
        response, exchange = Response(200, []), None
        allowed["allow-methods"] = "GET, POST, DELETE"
        allowed["allow-headers"] = request.headers.get("access-control-request-headers", "*")
    else:
        response, exchange = session.answer(request, prefix)
    added = [(f"access-control-{name}".encode(), value.encode("latin-1")) for name, value in allowed.items()]
    response.headers = [*response.headers, *added]
    return response, exchange
