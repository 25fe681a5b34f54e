"""JSON in and out, within the nesting limit that everything else relies on."""

import re
from typing import Any
lazy import json

import msgspec

type JSON = dict[str, Any]

MAX_NESTING = 200

encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode

# Each escape in JSON text. The group matches half of a surrogate pair, as JavaScript leaves when it cuts an emoji.
ESCAPE = re.compile(rb"\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f][0-9a-f]{2})|.)", re.IGNORECASE)


class BadJSON(ValueError):
    """The text is not JSON, or is nested past the limit."""


class HalfACharacter(BadJSON):
    """A string has half of a surrogate pair. The argument is in the API's words."""


def too_deep() -> BadJSON:
    return BadJSON(f"nested more than {MAX_NESTING} levels deep")


def decode(raw: bytes) -> Any:
    try:
        value = _decode(raw)
    except RecursionError:
        raise too_deep() from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise _half_a_character(raw) or BadJSON(str(error)) from None
    # Counting brackets is far cheaper than walking, and settles nearly every input.
    if len(raw) > 2 * MAX_NESTING and raw.count(b"{") + raw.count(b"[") > MAX_NESTING:
        check_nesting(value)
    return value


def _half_a_character(raw: bytes) -> HalfACharacter | None:
    half = next((each for each in ESCAPE.finditer(raw) if each[1]), None) if b"\\ud" in raw.lower() else None
    if half is None:
        return None
    if int(half[1][1:], 16) >= 0xDC00:
        fault, end = "invalid high", half.start()
    else:
        fault, end = "invalid low" if raw.startswith(b"\\u", half.end()) else "no low", half.end()
    before = raw[:end].decode(errors="replace")
    line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
    return HalfACharacter(f"{fault} surrogate in string: line {line} column {column} (char {len(before)})")


def check_nesting(value: Any) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_NESTING):
        if not level:
            return
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
    if level:
        raise too_deep()


def plain(value: Any) -> Any:
    """A copy made only of JSON types. SDK objects become what the SDK would send for them."""
    try:
        return decode(msgspec.json.encode(value, enc_hook=_sdk_object))
    except RecursionError:
        raise too_deep() from None
    except UnicodeEncodeError:
        return decode(json.dumps(value, default=_sdk_object, separators=(",", ":")).encode())  # for the API's words


def _sdk_object(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        excluded = getattr(value, "__api_exclude__", None)
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=excluded)
    raise TypeError(f"{type(value).__name__} cannot be written as JSON")
