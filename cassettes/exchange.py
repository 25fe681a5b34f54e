"""One request to the Messages API, and what came back."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from stopreason.cassettes.splicing import SplicedRequest
from stopreason.protocol import sse
from stopreason.protocol.clouds import cloud_route
from stopreason.protocol.errors import error_object
from stopreason.protocol.jsontext import JSON, BadJSON, decode
from stopreason.protocol.redaction import Redactor, allowed_headers, credentials

MESSAGES_URL = "https://api.anthropic.com/v1/messages"

_STREAM_START = re.compile(rb"\s*(?:event|data|id|retry|):")


class _SpelledOutLater:
    """Stands behind the `request` of an exchange that was given a `SplicedRequest`, until that is first read."""

    def __get__(self, exchange: Exchange | None, owner: type | None = None) -> JSON | None:
        if exchange is None:
            return None  # the default
        exchange.request = exchange._spliced.spelled_out()
        return exchange.request


@dataclass
class Exchange:
    """Requests share their messages and tools with one another: read them, and use `dataclasses.replace` to edit."""

    request: JSON | None = _SpelledOutLater()  # type: ignore[assignment]
    """The body as a dict; `None` if it was not recorded or was not a JSON object."""
    status: int | None = None
    """`None` if no reply was recorded, as for the last request of a logged history."""
    body: bytes = b""
    """The reply's bytes, uncompressed: JSON, or the event stream."""
    url: str = MESSAGES_URL
    request_headers: dict[str, str] = field(default_factory=dict)
    """Allow-listed, in lower case. Recorders drop headers, so a missing one proves nothing."""
    response_headers: dict[str, str] = field(default_factory=dict)
    timing: list[tuple[int, float]] = field(default_factory=list)
    """For each chunk: how many bytes of `body` had arrived, and the seconds since the request. Empty if not known."""
    started: float | None = None
    """When the request was sent, in seconds since 1970."""
    dropped: bool = False
    """The connection failed after `body`, or before any reply if `status` is `None`."""
    exact_request: bool = True
    """False if the request was rebuilt from a history. It may then lack everything but `messages`."""
    exact_reply: bool = True
    """False if the reply was rebuilt, so that its id, usage or stop reason may be inferred."""
    malformed_request: bytes | None = None
    """The bytes that were sent, if they were not a JSON object. `request` is set too if a log could be read anyway."""
    secrets: frozenset[str] = field(default=frozenset(), repr=False, compare=False)
    """Credentials that the request carried. They are never written, and are removed from whatever is."""

    def __post_init__(self) -> None:
        if type(self.request) is SplicedRequest:
            self._spliced = self.request
            del self.request

    @classmethod
    def from_http(
        cls,
        request_body: bytes | JSON | None,
        request_headers: Mapping[str, str],
        status: int | None = None,
        response_headers: Mapping[str, str] | None = None,
        body: bytes = b"",
        *,
        url: str = MESSAGES_URL,
        **fields: Any,
    ) -> Exchange:
        """From traffic as it was on the wire, all headers included. `fields` are `timing`, `started`, `dropped`."""
        request = _json_object(request_body) if isinstance(request_body, bytes) else request_body
        return cls(
            request,
            status,
            body,
            url,
            allowed_headers(request_headers),
            allowed_headers(response_headers or {}),
            malformed_request=request_body
            if request is None and isinstance(request_body, bytes) and request_body
            else None,
            secrets=credentials(request_headers, request, url),
            **fields,
        )

    @property
    def answered(self) -> bool:
        """Whether there is a reply to play. Some logs have a status of 200 and no body."""
        return self.status is not None and bool(self.body or self.dropped or self.status >= 300)

    @property
    def streamed(self) -> bool:
        """Whether the reply is an event stream. A request for one that was refused gets plain JSON."""
        if self.body:
            return _STREAM_START.match(self.body) is not None
        return self.status == 200 and "event-stream" in self.response_headers.get("content-type", "")

    @cached_property
    def stream(self) -> sse.Stream | None:
        """How far a streamed reply got, with the partial message even if an error ended it."""
        if not self.streamed:
            return None
        fine_grained = "fine-grained-tool-streaming" in self.request_headers.get("anthropic-beta", "")
        return sse.accumulate(sse.events(self.body), keep_cut_strings=fine_grained)

    @cached_property
    def message(self) -> JSON | None:
        """The reply, or `None` for an error. A stream that ended early gives what arrived, with no stop reason."""
        if self.status is None or not 200 <= self.status < 300:
            return None
        if self.stream:
            return self.stream.message if self.stream.error is None else None
        reply = _json_object(self.body)
        return None if reply is None or ("error" in reply and "content" not in reply) else reply

    @cached_property
    def error(self) -> JSON | None:
        """The API's error object (`type`, `message`), from an error reply or from an `error` event."""
        if self.stream and self.stream.error is not None:
            return self.stream.error
        if self.status is None or self.message is not None:
            return None
        reply = _json_object(self.body) or {}
        if type(error := reply.get("error")) is dict:
            return error
        if 200 <= self.status < 300 and error is None:
            return None
        # Gateways and Bedrock have envelopes of their own.
        return error_object(self.status, str(error or reply.get("message") or self.body.decode(errors="replace")))

    @property
    def platform(self) -> str:
        """`anthropic` (gateways too), `bedrock` or `vertex`."""
        route = cloud_route(self.url)
        return route.platform if route else "anthropic"

    @property
    def api_request(self) -> JSON | None:
        """`request` as the first-party API takes it. Bedrock and Vertex have the model in the URL instead."""
        route = cloud_route(self.url)
        return route.first_party(self.request) if route and self.request is not None else self.request

    def redacted_body(self, redactor: Redactor) -> tuple[bytes, list[tuple[int, float]]]:
        """`body` without its secrets, and `timing` to fit."""
        offsets = [offset for offset, _ in self.timing]
        if self.streamed:
            body, offsets = redactor.stream(self.body, offsets)
        else:
            body = redactor.body(self.body)
            offsets = [len(body) if offset >= len(self.body) else min(offset, len(body)) for offset in offsets]
        return body, [(offset, seconds) for offset, (_, seconds) in zip(offsets, self.timing, strict=True)]


def is_messages_url(url: str) -> bool:
    """Whether a POST to this URL is a Messages call: to the API, through a gateway, or to Bedrock or Vertex."""
    if route := cloud_route(url):
        return route.names_claude and not route.counts_tokens
    return url.partition("?")[0].rstrip("/").endswith("/v1/messages")


def _json_object(raw: bytes) -> JSON | None:
    try:
        value = decode(raw)
    except BadJSON:
        return None
    return value if type(value) is dict else None
