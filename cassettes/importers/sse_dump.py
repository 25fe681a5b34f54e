"""Raw event streams, as `curl -N` or a proxy's log has them, and logs with one event's JSON to a line."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

from stopreason.cassettes.cassette import Cassette
from stopreason.cassettes.exchange import Exchange
from stopreason.cassettes.importers import history
from stopreason.cassettes.importers.bodies import event_frame
from stopreason.cassettes.importers.python_repr import repr_at
from stopreason.cassettes.importers.records import Source, at, scan
from stopreason.protocol.documents import Allowance, DocumentError, parse_json
from stopreason.protocol.jsontext import encode

# Whatever stands before `data:` is a log's prefix. `Request data: {...}` is no event.
_DATA = re.compile(r"(?<![\w\"'])data: ?(\{(?!\s*[\"'](?:model|max_tokens|messages|system)[\"']).*|$)")
_PRINTED = re.compile(r"[^{']*?(b?'(?:event|data): )")  # a line or a chunk, as Python prints it
SIGNATURE = re.compile(r'data: ?\{.{0,2000}?"type": ?"(?:message_start|content_block_\w+|error|ping)"')


class _Event(NamedTuple):
    value: Any
    data: bytes
    line: int = 0


def read_text(text: str) -> Cassette:
    rows, notes = "\n".join(map(_unquoted, text.split("\n"))).split("\n"), list[str]()
    cassette, starts = _cassette(_data_lines(rows, notes))
    # A proxy's log has the requests too, and the replies that were not streamed.
    others = ["" if _DATA.search(row) else row for row in rows]
    if any("messages" in row for row in others):
        log = Source(Allowance(len(text)))
        for number, (start, end) in enumerate(pairwise([0, *starts, len(rows)])):
            log.values += scan("\n".join(others[start:end])).values
            log.values += [each.body.decode() for each in cassette.exchanges[number : number + 1]]
        if (whole := history.read(log)) and any(each.request for each in whole.exchanges):
            whole.notes += cassette.notes[1:]
            cassette = whole
    cassette.notes += notes
    return cassette


def _unquoted(row: str) -> str:
    if printed := _PRINTED.match(row):
        with suppress(DocumentError):
            return str(repr_at(row, printed.start(1), 1)[0])
    return row


def read(source: Source) -> Cassette | None:
    if SIGNATURE.search(source.logged_text):
        return read_text(source.logged_text)
    events = [
        item["event"] if item.get("type") == "stream_event" and "event" in item else item for item in source.objects
    ]
    if not any(at(event, "type") == "message_start" for event in events):
        return None
    source.refuse_holes()
    return _cassette(_Event(event, encode(event)) for event in events if at(event, "type"))[0]


def _data_lines(rows: list[str], notes: list[str]) -> Iterator[_Event]:
    cut: DocumentError | None = None
    for number, line in enumerate(rows, 1):
        if not (match := _DATA.search(line)):
            continue
        data = match[1].rstrip()
        try:
            event = parse_json(data, number)
        except DocumentError as error:
            if cut:
                raise cut from None
            cut = error
            notes.append(f"Line {number} was cut short, and is left out.")
            continue
        # A stream may break off, but a hole in the middle of one would change what it says.
        if cut and at(event, "type") != "message_start":
            raise cut
        cut = None
        yield _Event(event, data.encode(), number)


def _cassette(events: Iterable[_Event]) -> tuple[Cassette, list[int]]:
    """Also gives the line at which each stream starts."""
    starts = []
    streams: list[list[bytes]] = []
    ended, strays = True, 0
    cassette = Cassette(format="SSE dump", notes=["A stream dump has no requests. The status is taken to be 200."])
    for event, data, line in events:
        kind = at(event, "type")
        if kind == "message_start" or (kind == "error" and ended):
            streams.append([])
            starts.append(line)
        elif ended:
            strays += kind != "ping"
            continue
        streams[-1].append(event_frame(event, data))
        ended = kind in ("message_stop", "error")
    if strays:
        cassette.notes.append(f"Left out {strays} events that have no `message_start` before them.")
    for number, frames in enumerate(streams, 1):
        headers = {"content-type": "text/event-stream; charset=utf-8"}
        cassette.exchanges.append(Exchange(None, 200, b"".join(frames), response_headers=headers))
        if not frames[-1].startswith((b"event: message_stop\n", b"event: error\n")):
            cassette.notes.append(f"Stream {number} was cut: it ends before `message_stop`.")
    return cassette, starts
