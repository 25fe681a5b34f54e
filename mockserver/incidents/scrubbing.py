"""Takes out of a failing case all the recorded text that its fault can do without."""

import re
from collections.abc import Callable, Container, Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from stopreason.protocol.redaction import Redactor
from stopreason.scripts.parts import Block, Call, Cited, Compaction, ServerCall, Text, Thinking
from stopreason.scripts.turn import MIDWAY, ApiError, Turn

Holds = Callable[[Any], bool]

_FILLER = "Hello."
_WORDS = re.compile(r"(\w+|[^\w\s])")
_MOST_TRIES = 200  # for one string
# The fields that can hold recorded text. The optional ones have a value that the engine makes up.
_REQUIRED: dict[type, tuple[str, ...]] = {
    **dict.fromkeys((Text, Cited, Thinking), ("text",)),
    Compaction: ("summary",),
    Block: ("block",),
    Turn: ("parts", "error"),
}
_OPTIONAL: dict[type, tuple[str, ...]] = {
    Call: ("input", "id"),
    ServerCall: ("input", "result"),
    ApiError: ("message",),
    Turn: ("usage", "stop_sequence", "stop_details"),
}


class Scrubber:
    """`own_keys` are names that the agent's schemas give, and so no part of the recording's data."""

    def __init__(self, redactor: Redactor, own_keys: Container[str]) -> None:
        self._redactor, self._own_keys = redactor, own_keys

    def scrub(self, value: Any, holds: Holds, field: str = "") -> Any:
        """The plainest value for which `holds` is true. Credentials go even if it is not true without them."""
        for candidate in _plainer(value, field):
            if candidate == value or holds(candidate):
                return candidate
        if isinstance(value, str):
            return _needed_words(self._redactor.value(value, field), holds)
        if isinstance(value, Struct):
            return self._fields(value, holds)
        if isinstance(value, dict):
            return self._members(value, holds, removable=field != "block")
        if isinstance(value, list | tuple):
            return self._items(value, holds)
        return value

    def _fields(self, value: Struct, holds: Holds) -> Struct:
        if isinstance(value, Turn) and value.meant and holds(unforced := replace(value, meant=False)):
            value = unforced
        optional = _OPTIONAL.get(type(value), ())
        for name in (*optional, *_REQUIRED.get(type(value), ())):

            def holds_with(item: Any, name: str = name, whole: Struct = value) -> bool:
                return holds(replace(whole, **{name: item}))

            item = getattr(value, name)
            is_spare = item is None or (name in optional and holds_with(None))
            value = replace(value, **{name: None if is_spare else self.scrub(item, holds_with, name)})
        return value

    def _members(self, value: dict[str, Any], holds: Holds, removable: bool) -> dict[str, Any]:
        for number, key in enumerate(list(value)):
            if key == "type" and not removable:
                continue
            if removable:
                if holds(without := {name: item for name, item in value.items() if name != key}):
                    value = without
                    continue
                # A key can be data too.
                is_spare = key not in self._own_keys and holds(_renamed(value, key, f"key{number}"))
                other = f"key{number}" if is_spare else self._redactor.text(key)
                value, key = _renamed(value, key, other), other

            def holds_with(item: Any, key: str = key, whole: dict[str, Any] = value) -> bool:
                return holds(whole | {key: item})

            value = value | {key: self.scrub(value[key], holds_with, key)}
        return value

    def _items(self, value: list[Any] | tuple[Any, ...], holds: Holds) -> Any:
        kind = type(value)
        items = list(value) if kind is tuple else fewest(list(value), holds)
        for index in range(len(items)):

            def holds_with(item: Any, index: int = index) -> bool:
                return holds(kind([*items[:index], item, *items[index + 1 :]]))

            items[index] = self.scrub(items[index], holds_with)
        return kind(items)


def _renamed(members: dict[str, Any], old: str, new: str) -> dict[str, Any]:
    return {new if key == old else key: item for key, item in members.items()}


def fewest(items: list[Any], holds: Holds, most_tries: int = _MOST_TRIES) -> list[Any]:
    """Removes runs of items, from the longest down, for as long as that is true of the rest."""
    size = len(items)
    while size and most_tries > 0:
        start = 0
        while start < len(items) and (most_tries := most_tries - 1) >= 0:
            if holds(rest := items[:start] + items[start + size :]):
                items = rest
            else:
                start += size
        size //= 2
    return items


def _plainer(value: Any, field: str) -> Iterator[Any]:
    yield _blank(value, field)
    if isinstance(value, str):
        yield "x" * len(value)  # the fault may need only its size


def _blank(value: Any, field: str = "") -> Any:
    if isinstance(value, str):
        return _FILLER if value.strip() else value
    if isinstance(value, Struct):
        changes = {name: _blank(getattr(value, name), name) for name in _REQUIRED.get(type(value), ())}
        changes |= dict.fromkeys(_OPTIONAL.get(type(value), ()))
        if isinstance(value, Turn):
            changes |= {"meant": False, "cut_at": None if value.cut_at is None else MIDWAY}
        return replace(value, **changes)
    if isinstance(value, dict):
        return {key: item if key == "type" else _blank(item) for key, item in value.items()} if field == "block" else {}
    if isinstance(value, list | tuple):
        return tuple(map(_blank, value)) if isinstance(value, tuple) else []
    return value if value is None or isinstance(value, bool) else 1


def _needed_words(text: str, holds: Holds) -> str:
    """The others are masked, and not removed, unless the fault does not mind."""
    pieces = _WORDS.split(text)

    def masked(kept: list[int]) -> str:
        shown = set(kept)
        return "".join(piece if at % 2 == 0 or at in shown else "x" * len(piece) for at, piece in enumerate(pieces))

    kept = fewest(list(range(1, len(pieces), 2)), lambda kept: holds(masked(kept)))
    short = "".join(pieces[at] + pieces[at + 1][:1] for at in kept).strip()
    return short if holds(short) else masked(kept)
