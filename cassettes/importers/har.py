"""HTTP archives, from browsers, proxies and Polly.JS."""

import re
from typing import Any

from msgspec import Struct, field

from stopreason.cassettes.cassette import Cassette
from stopreason.cassettes.importers.bodies import Encoded
from stopreason.cassettes.importers.records import Source, at
from stopreason.cassettes.importers.traffic import Traffic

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
    status: int = 0
    headers: Any = None
    content: _Content | None = None
    error: Any = field(default=None, name="_error")


class _Entry(Struct, rename="camel"):
    request: _Request
    response: _Response | None = None
    started_date_time: Any = None
    time: float | None = None
    timings: Any = None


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
            status=max(response.status, 0),
            response_headers=response.headers,
            response_body=_body(response.content),
            started=entry.started_date_time,
        )
        if exchange:
            exchange.dropped = bool(response.error)
            if exchange.body and entry.time and 0 < entry.time < 1e9:
                receiving = at(entry.timings, "receive")
                if type(receiving) in (int, float) and 0 < receiving < entry.time:
                    exchange.timing.append((0, (entry.time - receiving) / 1000))
                exchange.timing.append((len(exchange.body), entry.time / 1000))
    return traffic.cassette


def _body(content: _Content | None) -> Any:
    if content is None or not content.text:
        return None
    if _CHUNK_LIST.fullmatch(content.text):  # Polly.JS, for a compressed body
        chunks = re.findall(r"[\w+/=]+", content.text)
        return Encoded(chunks) if content.encoding == "base64" else Encoded(chunks, bytes.fromhex)
    if content.encoding == "base64" and not content.text.startswith(("{", "event:")):
        return Encoded([content.text])
    return content.text
