"""Finds what a request repeats from earlier ones, so that each message, tool and system prompt is written once."""

from collections import defaultdict
from dataclasses import dataclass
from hashlib import sha256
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
    """Remembers digests only, so its memory follows the number of distinct messages and not their size."""

    def __init__(self) -> None:
        self._values: dict[tuple[str, bytes], str] = {}  # (field, digest of its whole value): request id
        self._items: dict[str, dict[bytes, tuple[_Written, int]]] = defaultdict(dict)  # where each was last seen
        self._redacted: dict[bytes, bytes] = {}  # digest before redaction: digest after
        self._redactor: Redactor | None = None

    def pack(self, request: JSON | None, redactor: Redactor) -> tuple[str, JSON | None, dict[str, str | list[Slice]]]:
        """The request's id, what must be stored of it (redacted), and where the rest is."""
        if request is None:
            return "none", None, {}
        if redactor is not self._redactor:
            self._redactor, self._redacted = redactor, {}
        # Ids come from redacted text, or they would let a guessed secret be confirmed.
        fields = {}
        for name, value in request.items():
            is_list = type(value) is list
            digests, size = self._digests(value if is_list else [{name: value}], redactor)
            fields[redactor.text(name)] = value, digests, size, _digest(b"".join(digests) + bytes(is_list))
        request_id = _digest(b"".join(name.encode() + field[3] for name, field in fields.items()))[:6].hex()
        stored: JSON = {}
        reuse: dict[str, str | list[Slice]] = {}
        for name, (value, digests, size, whole) in fields.items():
            if size < _WORTH_REUSING:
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

    def _digests(self, items: list[Any], redactor: Redactor) -> tuple[list[bytes], int]:
        digests, size = [], 0
        for item in items:
            raw = encode(item)
            size += len(raw)
            before = _digest(raw)
            if (after := self._redacted.get(before)) is None:
                after = self._redacted[before] = _digest(encode(redactor.value(item)))
            digests.append(after)
        return digests, size


def _without_repeats(
    items: list[Any], written: _Written, seen: dict[bytes, tuple[_Written, int]]
) -> tuple[list[Any], list[Slice]]:
    new: list[Any] = []
    slices, outgrown = [], set()
    digests, position = written.digests, 0
    while position < len(digests):
        if digests[position] not in seen:
            new.append(items[position])
            position += 1
            continue
        source, start = seen[digests[position]]
        length, most = 1, min(len(digests) - position, len(source.digests) - start)
        while length < most and digests[position + length] == source.digests[start + length]:
            length += 1
        slices.append(Slice(len(new), source.request_id, start, start + length))
        position += length
        if length > max(len(source.digests) // 2, 8):
            outgrown.add(source)
    for position in reversed(range(len(digests))):
        seen[digests[position]] = written, position
    # One leftover item, such as a message whose cache mark has moved on, would keep each old list alive.
    for source in outgrown:
        for digest in source.digests:
            if digest in seen and seen[digest][0] is source:
                del seen[digest]
    return new, slices


def _digest(raw: bytes) -> bytes:
    return sha256(raw).digest()[:16]
