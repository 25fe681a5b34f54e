"""Takes out of a failing case all the recorded text that its fault can do without."""

import re
from collections.abc import Callable, Iterator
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
_REQUIRED = {Text: ("text",), Cited: ("text",), Thinking: ("text",), Compaction: ("summary",), Block: ("block",)}
_REQUIRED |= {Turn: ("parts", "error")}
_OPTIONAL = {Call: ("input", "id"), ServerCall: ("input", "result"), ApiError: ("message",)}
_OPTIONAL |= {Turn: ("usage", "stop_sequence", "stop_details")}


class Scrubber:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor

    def scrub(self, value: Any, holds: Holds, field: str = "") -> Any:
        """The plainest value for which `holds` is true. Credentials go even if it is not true without them."""
        if field == "type":
            return value
        for candidate in _plainer(value):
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
            if removable and key != "type":
                if holds(without := {name: item for name, item in value.items() if name != key}):
                    value = without
                    continue
                # A key can be data too.
                for other in dict.fromkeys([f"key{number}", self._redactor.text(key)]):
                    renamed = {other if name == key else name: item for name, item in value.items()}
                    if other == self._redactor.text(key) or holds(renamed):
                        value, key = renamed, other
                        break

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


def _plainer(value: Any) -> Iterator[Any]:
    yield _blank(value)
    if isinstance(value, str):
        yield "x" * len(value)  # the fault may need only its size


def _blank(value: Any, field: str = "") -> Any:
    if isinstance(value, str):
        return value if field == "type" or not value.strip() else _FILLER
    if isinstance(value, Struct):
        changes = {name: _blank(getattr(value, name), name) for name in _REQUIRED.get(type(value), ())}
        changes |= dict.fromkeys(_OPTIONAL.get(type(value), ()))
        if isinstance(value, Turn):
            changes |= {"meant": False, "cut_at": None if value.cut_at is None else MIDWAY}
        return replace(value, **changes)
    if isinstance(value, dict):
        return {key: _blank(item, key) for key, item in value.items() if field == "block" or key == "type"}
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
