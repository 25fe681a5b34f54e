"""HTTP archives, from browsers, proxies and Polly.JS."""

import re
from typing import Any

from msgspec import Struct, field

from stopreason.cassettes.cassette import Cassette
from stopreason.cassettes.importers.bodies import Encoded, event_frame
from stopreason.cassettes.importers.records import Source, at, list_at, text_at
from stopreason.cassettes.importers.traffic import Traffic
from stopreason.protocol import sse

_CHUNK_LIST = re.compile(r'\[\s*"[\w+/=",\s]*\]')


class _Content(Struct):
    text: str | None = None
    encoding: str | None = None


class _Request(Struct, rename="camel"):
    method: str
    url: str
    headers: Any = None
    post_data: _Content | None = None


class _Response(Struct):
    status: int | None = None
    headers: Any = None
    content: _Content | None = None
    error: Any = field(default=None, name="_error")


class _Entry(Struct, rename="camel"):
    request: _Request
    response: _Response | None = None
    started_date_time: Any = None
    time: float | None = None
    timings: Any = None
    events: Any = field(default=None, name="_eventSourceMessages")  # Chrome's, where it did not keep the body


def read(source: Source) -> Cassette | None:
    logs = [entries for document in source.objects if type(entries := at(document, "log", "entries")) is list]
    if not logs:
        return None
    traffic = Traffic("HAR", source.allowance)
    for entry in traffic.entries([entry for entries in logs for entry in entries], _Entry):
        response = entry.response or _Response()
        exchange = traffic.add(
            entry.request.method,
            entry.request.url,
            request_headers=entry.request.headers,
            request_body=_body(entry.request.post_data),
            status=max(response.status or 0, 0),
            response_headers=response.headers,
            response_body=_body(response.content) or _stream(entry.events),
            started=entry.started_date_time,
        )
        if exchange:
            # A client that hangs up after the last event leaves an error, and has missed nothing.
            exchange.dropped = bool(response.error) and not (exchange.stream and exchange.stream.complete)
            if exchange.body and entry.time and 0 < entry.time < 1e9:
                receiving = at(entry.timings, "receive")
                if type(receiving) in (int, float) and 0 < receiving < entry.time:
                    exchange.timing.append((0, (entry.time - receiving) / 1000))
                exchange.timing.append((len(exchange.body), entry.time / 1000))
    return traffic.cassette


def _stream(events: Any) -> bytes:
    pieces = (text_at(event, "data").encode() for event in list_at(events))
    return b"".join(event_frame(sse.event_of(b"data:" + data), data) for data in pieces)


def _body(content: _Content | None) -> Any:
    if content is None or not content.text:
        return None
    if _CHUNK_LIST.fullmatch(content.text):  # Polly.JS, for a compressed body
        chunks = re.findall(r"[\w+/=]+", content.text)
        return Encoded(chunks) if content.encoding == "base64" else Encoded(chunks, bytes.fromhex)
    if content.encoding == "base64" and not content.text.startswith(("{", "event:")):
        return Encoded([content.text])
    return content.text
