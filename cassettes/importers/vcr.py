"""The VCR family, which stores a `request` beside a `response` and differs only in spelling.

That is vcrpy in all its forms, Ruby VCR, R vcr, go-vcr, PHP-VCR, Betamax, cassetter, http-snapshot and Datadog's test
agent.
"""

from itertools import zip_longest
from typing import Any

from msgspec import Struct

from stopreason.cassettes.cassette import Cassette
from stopreason.cassettes.importers.bodies import Encoded
from stopreason.cassettes.importers.records import Source, at
from stopreason.cassettes.importers.traffic import Traffic
from stopreason.protocol.documents import DocumentError


class _Part(Struct, kw_only=True):
    headers: Any = None
    body: Any = None
    parsed_body: Any = None


class _Request(_Part):
    method: str = "POST"
    uri: str = ""
    url: str = ""


class _Status(Struct):
    code: int | None = None
    status_code: int | None = None


class _Response(_Part):
    status: int | str | _Status | None = None
    status_code: int | None = None
    code: int | None = None
    content: Any = None  # where vcrpy once kept the body for httpx
    body_raw: Any = None


class _Interaction(Struct):
    request: _Request
    response: _Response | None = None
    recorded_at: Any = None


def read(source: Source) -> Cassette | None:
    format, items = _interactions(source)
    if not format:
        return None
    traffic = Traffic(format, source.allowance)
    for entry in traffic.entries(items, _Interaction):
        request, response = entry.request, entry.response or _Response()
        traffic.add(
            request.method,
            request.uri or request.url,
            request_headers=request.headers,
            request_body=_body(request),
            status=_status(response),
            response_headers=response.headers,
            response_body=_body(response) or response.content or response.body_raw,
            started=entry.recorded_at,
        )
    return traffic.cassette


def _interactions(source: Source) -> tuple[str, list[Any]]:
    addressed = (item for item in source.objects if at(item, "request", "url") or at(item, "request", "uri"))
    if any("response" in item for item in addressed):
        return "request and response pairs", [item for item in source.objects if "request" in item]
    format, found = "", []
    for document in source.objects:
        if "interactions" in document:
            items = _listed(document, "interactions")
            format = "go-vcr" if at(items, 0, "request", "url") else "vcrpy"
        elif "http_interactions" in document:
            items = _listed(document, "http_interactions")
            format = "R vcr" if "vcr/" in str(document.get("recorded_with")) else "Ruby VCR"
        elif "requests" in document and "responses" in document:
            pairs = zip_longest(_listed(document, "requests"), _listed(document, "responses"))
            format, items = "vcrpy", [{"request": request, "response": response} for request, response in pairs]
        else:
            continue
        found += items
    return format, found


def _listed(document: dict[str, Any], key: str) -> list[Any]:
    items = document[key] or []
    if not isinstance(items, list):
        raise DocumentError("must be a list", f"`{key}`")
    return items


def _status(response: _Response) -> int | None:
    status = response.status
    if isinstance(status, _Status):
        status = status.code or status.status_code
    elif isinstance(status, str):  # "200 OK"
        status = int(status[:3]) if status[:3].isdecimal() else None
    return response.code or response.status_code or status


def _body(part: _Part) -> Any:
    body = part.body if part.parsed_body is None else part.parsed_body
    if type(body) is dict and part.parsed_body is None:
        if packed := body.get("base64_string") or body.get("raw_gzip"):
            return Encoded([packed])
        if body.keys() <= {"string", "encoding", "file", "base64_string"}:
            body = body.get("string")
        elif body.keys() <= {"type", "content"} and body.get("type") in ("json", "text", "binary", "none"):
            return Encoded([body.get("content")], bytes.fromhex) if body["type"] == "binary" else body.get("content")
        elif body.keys() == {"state"}:  # a pickled BytesIO
            body = at(body, "state", 0)
    if type(body) is list and all(type(chunk) in (bytes, str) for chunk in body):
        return Encoded(body, str.encode)
    return Encoded([body.removeprefix("base64:")]) if type(body) is str and body.startswith("base64:") else body
