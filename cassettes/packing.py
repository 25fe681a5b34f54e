"""Finds what a request repeats from earlier ones, so that each message, tool and system prompt is written once."""

from collections import defaultdict
from dataclasses import dataclass
from hashlib import sha256
from itertools import takewhile
from operator import eq, is_
from typing import Any

from stopreason.cassettes.native import Slice
from stopreason.protocol.jsontext import JSON, encode
from stopreason.protocol.redaction import Redactor

_WORTH_REUSING = 48  # bytes; a reference takes about as many


@dataclass(eq=False, slots=True)
class _Written:
    """One list of one request, as the digests of its items."""

    request_id: str
    digests: list[bytes]


class Packer:
    """Remembers digests only, so its memory follows the number of distinct messages and not their size.

    With `frozen`, the requests stay alive and unchanged while it is in use, so an object seen before is not read again.
    """

    def __init__(self, *, frozen: bool = False) -> None:
        self._frozen = frozen
        self._by_identity: dict[int, bytes] = {}
        self._latest: dict[int, tuple[list[Any], list[bytes]]] = {}  # a list and its digests, by its first item
        self._values: dict[tuple[str, bytes], str] = {}  # (field, digest of its whole value): request id
        self._items: dict[str, dict[bytes, tuple[_Written, int]]] = defaultdict(dict)  # where each was last seen
        self._redacted: dict[bytes, bytes] = {}  # digest before redaction: digest after
        self._redactor: Redactor | None = None

    def pack(self, request: JSON | None, redactor: Redactor) -> tuple[str, JSON | None, dict[str, str | list[Slice]]]:
        """The request's id, what must be stored of it (redacted), and where the rest is."""
        if request is None:
            return "none", None, {}
        if redactor is not self._redactor:
            self._redactor, self._redacted, self._by_identity, self._latest = redactor, {}, {}, {}
        # Ids come from redacted text, or they would let a guessed secret be confirmed.
        fields = {}
        for name, value in request.items():
            digests = self._digests(value, redactor) if type(value) is list else []
            whole = _hash(b"".join(digests)) if digests else self._digest({name: value}, redactor)
            fields[redactor.text(name)] = value, digests, whole
        request_id = _hash(b"".join(name.encode() + field[2] for name, field in fields.items()))[:6].hex()
        stored: JSON = {}
        reuse: dict[str, str | list[Slice]] = {}
        for name, (value, digests, whole) in fields.items():
            if len(digests) < 2 and len(encode(value)) < _WORTH_REUSING:
                stored[name] = redactor.value(value, name)
            elif source := self._values.get((name, whole)):
                stored[name], reuse[name] = None, source
            else:
                self._values[name, whole] = request_id
                if type(value) is list:
                    value, slices = _without_repeats(value, _Written(request_id, digests), self._items[name])
                    if slices:
                        reuse[name] = slices
                stored[name] = redactor.value(value, name)
        return request_id, stored, reuse

    def _digests(self, items: list[Any], redactor: Redactor) -> list[bytes]:
        if not (self._frozen and items):
            return [self._digest(item, redactor) for item in items]
        before, digests = self._latest.get(id(items[0]), ([], []))
        digests = digests[: sum(takewhile(bool, map(is_, before, items, strict=False)))]
        for item in items[len(digests) :]:
            if id(item) not in self._by_identity:
                self._by_identity[id(item)] = self._digest(item, redactor)
            digests.append(self._by_identity[id(item)])
        self._latest[id(items[0])] = items, digests
        return digests

    def _digest(self, item: Any, redactor: Redactor) -> bytes:
        before = _hash(encode(item))
        if before not in self._redacted:
            self._redacted[before] = _hash(encode(redactor.value(item)))
        return self._redacted[before]


def _without_repeats(
    items: list[Any], written: _Written, seen: dict[bytes, tuple[_Written, int]]
) -> tuple[list[Any], list[Slice]]:
    new: list[Any] = []
    slices, outgrown = [], set()
    digests, position = written.digests, 0
    # A history that has only grown takes over the record of the shorter one, so its old items cost nothing.
    first = seen[digests[0]][0] if digests and digests[0] in seen else None
    grown = first if first and digests[: len(first.digests)] == first.digests else None
    if grown:
        position = len(grown.digests)
        slices.append(Slice(0, grown.request_id, 0, position))
    added = range(position, len(digests))
    while position < len(digests):
        if digests[position] not in seen:
            new.append(items[position])
            position += 1
            continue
        source, start = seen[digests[position]]
        theirs = map(source.digests.__getitem__, range(start, len(source.digests)))
        length = sum(
            takewhile(bool, map(eq, theirs, map(digests.__getitem__, range(position, len(digests))), strict=False))
        )
        slices.append(Slice(len(new), source.request_id, start, start + length))
        position += length
        if length > max(len(source.digests) // 2, 8):
            outgrown.add(source)
    if grown:
        grown.request_id, grown.digests = written.request_id, digests
        outgrown.discard(grown)
    seen.update((digests[at], (grown or written, at)) for at in reversed(added))
    # One leftover item, such as a message whose cache mark has moved on, would keep each old list alive.
    for source in outgrown:
        for digest in set(source.digests).difference(digests):
            if digest in seen and seen[digest][0] is source:
                del seen[digest]
    return new, slices


def _hash(raw: bytes) -> bytes:
    return sha256(raw).digest()[:16]
