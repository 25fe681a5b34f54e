"""JSON in and out, within the nesting limit that everything else relies on."""

from typing import Any, TypeAlias

import msgspec

JSON: TypeAlias = dict[str, Any]

MAX_NESTING = 200

encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode


class BadJSON(ValueError):
    """The text is not JSON, or is nested past the limit."""


def too_deep() -> BadJSON:
    return BadJSON(f"nested more than {MAX_NESTING} levels deep")


def decode(raw: bytes) -> Any:
    try:
        value = _decode(raw)
    except RecursionError:
        raise too_deep() from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadJSON(str(error)) from None
    # Counting brackets is far cheaper than walking, and settles nearly every input.
    if len(raw) > 2 * MAX_NESTING and raw.count(b"{") + raw.count(b"[") > MAX_NESTING:
        check_nesting(value)
    return value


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
    return decode(msgspec.json.encode(value, enc_hook=_sdk_object))


def _sdk_object(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        excluded = getattr(value, "__api_exclude__", None)
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=excluded)
    raise TypeError(f"{type(value).__name__} cannot be written as JSON")
