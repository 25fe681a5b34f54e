"""Fixtures of nock, the Node.js recorder."""

import re
from typing import Any

from msgspec import Struct

from stopreason.cassettes.cassette import Cassette
from stopreason.cassettes.importers.bodies import Encoded
from stopreason.cassettes.importers.records import Source, text_at
from stopreason.cassettes.importers.traffic import Traffic

_HEX = re.compile("[0-9a-f]+")


class _Call(Struct, rename="camel"):
    scope: str
    path: str
    method: str = "GET"
    body: Any = None
    reqheaders: Any = None
    status: int = 200
    response: Any = None
    raw_headers: Any = None
    headers: Any = None


def read(source: Source) -> Cassette | None:
    if not any(text_at(item, "scope").startswith("http") and "path" in item for item in source.objects):
        return None
    traffic = Traffic("nock", source.allowance)
    for call in traffic.entries(source.items, _Call):
        traffic.add(
            call.method,
            call.scope.removesuffix(":443") + call.path,
            request_headers=call.reqheaders,
            request_body=_body(call.body),
            status=call.status,
            response_headers=call.raw_headers or call.headers,
            response_body=_body(call.response),
        )
    return traffic.cassette


def _body(body: Any) -> Any:
    """Binary and compressed bodies are in hex, whole or as a list of chunks."""
    chunks = body if type(body) is list else [body]
    return (
        Encoded(chunks, bytes.fromhex) if all(type(each) is str and _HEX.fullmatch(each) for each in chunks) else body
    )
