"""Our own format: JSON lines that are only ever appended. docs/formats.md describes it.

Version 1 files must open in every later release, so a field may be added here but never changed or removed.
"""

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from stopreason.cassettes.cassette import Cassette, Outcome
from stopreason.cassettes.exchange import MESSAGES_URL, Exchange
from stopreason.cassettes.splicing import Spliced, SplicedRequest
from stopreason.protocol.documents import DocumentError, parse_json
from stopreason.protocol.jsontext import decode, too_deep

VERSION = 1
MAX_ITEMS = 200_000  # in one list; the API takes 100,000 messages
# A header, after at most one other that was cut within its first words.
SIGNATURE = re.compile(rb'(?:\{[a-z":]{0,23}\n)?\s*\{[^\n]{0,2000}?"stopreason"\s*:\s*"cassette"')

_NOTHING = msgspec.Raw()
_LISTS = (list, Spliced)
_SHORT = 64  # items, which are cheaper to copy than to splice


class Slice(msgspec.Struct, array_like=True, gc=False):
    """Before item `at` of the list as stored, insert items `start` to `stop` of the same list in request `source`."""

    at: int
    source: str
    start: int
    stop: int


class Line(msgspec.Struct, omit_defaults=True, gc=False):
    """A header if it has `stopreason`, an exchange if it has `id`, and otherwise the outcome."""

    stopreason: str = ""
    version: int = 0
    origin: str = ""
    notes: tuple[str, ...] = ()
    skipped: dict[str, int] | None = None

    id: str = ""  # a hash of the request, so that writers who share a file cannot clash
    url: str = MESSAGES_URL
    request: msgspec.Raw = _NOTHING
    reuse: dict[str, str | list[Slice]] = {}
    malformed_request: str | None = None
    status: int | None = None
    reply: msgspec.Raw = _NOTHING  # the body, if it is one line of JSON
    body: str = ""  # otherwise as text
    body_end: bytes = b""  # and in base64 from the first byte that is not UTF-8
    dropped: bool = False
    exact_request: bool = True
    exact_reply: bool = True
    request_headers: dict[str, str] = {}
    response_headers: dict[str, str] = {}
    started: float | None = None
    timing: list[tuple[int, float]] = []

    outcome: Outcome | None = None


_decode = msgspec.json.Decoder(Line).decode


def read(rows: Iterable[bytes]) -> Cassette:
    cassette = Cassette()
    requests: dict[str, dict[str, Any]] = {}
    cut: DocumentError | None = None
    for number, row in enumerate(rows, 1):
        if row.isspace():
            continue
        # A writer starts with a header, so only the line before one, or the last, can have been cut by a crash.
        if cut and not SIGNATURE.match(row):
            raise cut
        cut = None
        try:
            line = _decode(row)
            if line.id:
                cassette.exchanges.append(_exchange(line, requests))
            elif line.stopreason:
                _add_header(line, cassette)
            elif line.outcome:
                cassette.outcome = line.outcome
            else:
                raise ValueError("neither a header, an exchange nor an outcome")
        except RecursionError:
            raise DocumentError(str(too_deep()), f"line {number}") from None
        except ValueError as error:
            try:
                parse_json(row.rstrip().decode(errors="replace"), number)
            except DocumentError as not_json:
                cut = not_json
                cassette.notes.append(f"Line {number} was cut short, and is left out.")
            else:
                raise DocumentError(str(error), f"line {number}") from None
    if cut and row.endswith((b"}\n", b"}\r\n")):
        raise cut  # the line was finished, so this is an edit and no crash
    return cassette


def _add_header(line: Line, cassette: Cassette) -> None:
    if line.version != VERSION:
        raise ValueError(f"the cassette has format version {line.version}; upgrade stopreason, which reads {VERSION}")
    cassette.origin = cassette.origin or line.origin
    cassette.notes += line.notes
    cassette.skipped.update(line.skipped)


def _exchange(line: Line, requests: dict[str, dict[str, Any]]) -> Exchange:
    request = decode(bytes(line.request)) if line.request else None
    if request is not None:
        if type(request) is not dict:
            raise ValueError("`request` must be an object")
        for name, reuse in line.reuse.items():
            if isinstance(reuse, str):
                value = request[name] = _earlier(requests, reuse, name)
            else:
                value = request[name] = _splice(request.get(name), reuse, requests, name)
            if type(value) is Spliced:
                request = SplicedRequest(request)
        requests[line.id] = request
    return Exchange(
        request,
        line.status,
        bytes(line.reply) or line.body.encode() + line.body_end,
        line.url,
        line.request_headers,
        line.response_headers,
        line.timing,
        line.started,
        line.dropped,
        line.exact_request,
        line.exact_reply,
        None if line.malformed_request is None else line.malformed_request.encode(),
    )


def _earlier(requests: dict[str, dict[str, Any]], source: str, name: str) -> Any:
    try:
        return requests[source][name]
    except KeyError:
        raise ValueError(f"reuses `{name}` of request {source}, which no earlier line has; was one deleted?") from None


def _splice(stored: Any, slices: list[Slice], requests: dict[str, dict[str, Any]], name: str) -> Spliced | list[Any]:
    if type(stored) is not list:
        raise ValueError(f"`request.{name}` must be a list, as `reuse` inserts into it")
    parts: list[tuple[Spliced | list[Any], int, int]] = []
    done = 0
    for each in slices:
        source = _earlier(requests, each.source, name)
        at, start, stop = each.at, each.start, each.stop
        if type(source) not in _LISTS or not (0 <= start < stop <= len(source) and done <= at <= len(stored)):
            raise ValueError(f"`reuse.{name}` asks for items that request {each.source} does not have")
        if stop <= _SHORT and type(source) is list and len(slices) == 1:
            stored[at:at] = source[start:stop]
            return stored
        if done < at:
            parts.append((stored, done, at))
        parts.append((source, start, stop))
        done = at
    if done < len(stored):
        parts.append((stored, done, len(stored)))
    spliced = Spliced(parts)
    if spliced.length > MAX_ITEMS:
        raise ValueError(f"`{name}` expands to more than {MAX_ITEMS:,} items")
    return spliced
