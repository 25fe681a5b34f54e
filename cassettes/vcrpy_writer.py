"""Writes a cassette that stock vcrpy plays."""

import json
from collections.abc import Iterator
from http.client import responses
from typing import Any

import msgspec
import yaml

from stopreason.cassettes.cassette import Cassette, CassetteError
from stopreason.cassettes.exchange import MESSAGES_URL, Exchange
from stopreason.protocol import events
from stopreason.protocol.jsontext import JSON, encode
from stopreason.protocol.redaction import Redactor

_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


class _Block(msgspec.Struct):
    type: str
    text: str = ""
    thinking: str = ""
    citations: list[Any] | None = None


class _Message(msgspec.Struct):
    content: list[_Block]
    usage: JSON
    incomplete_content: list[_Block] | None = None


def vcrpy_file(cassette: Cassette, redactor: Redactor, *, as_json: bool) -> Iterator[bytes]:
    """vcrpy cannot play a request that got no reply, so those are left out."""
    playable = [exchange for exchange in cassette.exchanges if exchange.answered]
    if not playable:
        raise CassetteError("vcrpy needs a reply to play, and the recording has none")
    interactions = (_interaction(exchange, redactor) for exchange in playable)
    if as_json:
        yield json.dumps({"version": 1, "interactions": list(interactions)}, indent=4).encode() + b"\n"
        return
    yield b"interactions:\n"
    for interaction in interactions:
        yield yaml.dump([interaction], Dumper=_Dumper, allow_unicode=True, encoding="utf-8")
    yield b"version: 1\n"


def _interaction(exchange: Exchange, redactor: Redactor) -> JSON:
    body, _ = exchange.redacted_body(redactor)
    request, streamed = exchange.request, exchange.streamed
    if not streamed and request and request.get("stream") is True and _can_be_streamed(exchange.message):
        body, streamed = b"".join(events.frames(redactor.value(exchange.message))), True
    raw = exchange.malformed_request or b""
    sent = redactor.body(raw) if raw or request is None else encode(redactor.value(request))
    content_type = "text/event-stream; charset=utf-8" if streamed else "application/json"
    host = MESSAGES_URL.removesuffix("/v1/messages") if exchange.url.startswith("/") else ""
    return {
        "request": {
            "method": "POST",
            "uri": host + redactor.url(exchange.url),
            "headers": _headers(exchange.request_headers, "application/json", redactor),
            "body": sent.decode(errors="replace") or None,
        },
        "response": {
            "status": {"code": exchange.status, "message": responses.get(exchange.status or 0, "")},
            "headers": _headers(exchange.response_headers, content_type, redactor),
            "body": {"string": body.decode(errors="replace")},
        },
    }


def _can_be_streamed(message: JSON | None) -> bool:
    """A reply that was rebuilt from a log is JSON even where a stream was asked for, and may have any shape."""
    try:
        msgspec.convert(message, _Message)
    except msgspec.ValidationError:
        return False
    return True


def _headers(headers: dict[str, str], content_type: str, redactor: Redactor) -> dict[str, Any]:
    return {name: [value] for name, value in (redactor.headers(headers) | {"content-type": content_type}).items()}
