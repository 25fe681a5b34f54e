"""Holds a document against the format's schema, and words the first mistake for the person who typed it."""

from collections.abc import Iterable, Iterator
from typing import Any
lazy from difflib import get_close_matches

from stopreason.protocol.documents import DocumentError
from stopreason.protocol.jsontext import JSON, encode
from stopreason.scripts.files.definition import SCHEMA

type Path = tuple[str | int, ...]

_TYPES: dict[str, tuple[str, tuple[type, ...]]] = {
    "string": ("text", (str,)),
    "boolean": ("true or false", (bool,)),
    "integer": ("a whole number", (int,)),
    "number": ("a number", (int, float)),
    "null": ("null", (type(None),)),
    "array": ("a list", (list,)),
    "object": ("a mapping", (dict,)),
}
# What people write who know the builders, or the API, better than this format.
_OTHER_NAMES = {
    **{f"with_{name}": name for name in ("usage", "fields", "headers")},
    **dict.fromkeys(("content", "parts", "calls"), "reply"),
    **dict.fromkeys(("arguments", "args", "params"), "input"),
    **dict.fromkeys(("tool", "tool_use", "tool_call"), "call"),
    **dict.fromkeys(("replies", "responses", "steps"), "turns"),
    "say": "text",
    "stop_reason": "stop",
    "latency": "delay",
}


class ScriptFileError(DocumentError):
    """A script file that cannot be used."""


class Mistake(ScriptFileError):
    def __init__(self, cause: str, path: Path) -> None:
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
        super().__init__(cause, "".join(steps).removeprefix("."))
        self.path = path


def validate(value: Any, schema: JSON = SCHEMA, path: Path = ()) -> None:
    """Knows just the keywords that the format's own schema uses."""
    choices = list(_choices(schema))
    fitting = [choice for choice in choices if "type" not in choice or _has_type(value, choice["type"])]
    if not fitting:
        raise Mistake(_wrong_type(value, choices), path)
    if type(value) is dict:
        chosen = next((each for each in fitting if each.get("required", [None])[0] in value), fitting[-1])
        return _validate_mapping(value, chosen, path)
    chosen = fitting[0]
    if "items" in chosen:
        for index, item in enumerate(value):
            validate(item, chosen["items"], (*path, index))
    elif "enum" in chosen and value not in chosen["enum"]:
        raise Mistake(f"cannot be {_shown(value)}; {suggestion(str(value), map(str, chosen['enum']))}", path)
    elif "minimum" in chosen and not chosen["minimum"] <= value <= chosen.get("maximum", value):
        bounds = "from {minimum} to {maximum}" if "maximum" in chosen else "at least {minimum}"
        raise Mistake(f"must be {bounds.format_map(chosen)}, not {value}", path)
    return None


def _validate_mapping(value: JSON, schema: JSON, path: Path) -> None:
    properties, others = schema.get("properties", {}), schema.get("additionalProperties")
    for key, item in value.items():
        if key in properties or others:
            validate(item, properties.get(key, others), (*path, key))
        elif others is False:
            raise Mistake(f"unknown key; {_advice(key, value, properties)}", (*path, key))
    for key in schema.get("required", ()):
        if key not in value:
            raise Mistake(f"`{key}` is missing", path)


def _choices(schema: JSON) -> Iterator[JSON]:
    if "$ref" in schema:
        yield from _choices(SCHEMA["$defs"][schema["$ref"].rpartition("/")[2]])
    elif "anyOf" in schema:
        for choice in schema["anyOf"]:
            yield from _choices(choice)
    else:
        yield schema


def _has_type(value: Any, name: str) -> bool:
    return type(value) in _TYPES[name][1]


def _wrong_type(value: Any, choices: list[JSON]) -> str:
    names = list(dict.fromkeys(choice["type"] for choice in choices))
    cause = f"must be {' or '.join(_TYPES[name][0] for name in names)}, not {_shown(value)}"
    if "string" in names and type(value) is not list:
        return f"{cause}; put it in quotes if it is meant as text"
    return cause


def _shown(value: Any) -> str:
    if value is None:
        return "empty"
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "a mapping"
    text = encode(value).decode()
    return text if len(text) <= 40 else "this text"


def _advice(key: str, siblings: JSON, properties: JSON) -> str:
    for sibling in siblings.keys() & properties.keys():
        if any(key in choice.get("properties", ()) for choice in _choices(properties[sibling])):
            return f"it belongs inside `{sibling}`, as in `{sibling}: {{{key}: ...}}`"
    if "reply" in properties and key == "type":
        return "a raw block goes in a list under `reply`"
    if "text" in properties and (" " in key or key.istitle()) and key.lower() not in properties:
        return "put text that holds a colon in quotes"
    return suggestion(key, properties)


def likely(word: str, known: Iterable[str]) -> str | None:
    known = list(known)
    if _OTHER_NAMES.get(word) in known:
        return _OTHER_NAMES[word]
    return next(iter(get_close_matches(word.lower()[:100], known, 1, 0.7)), None)


def suggestion(word: str, known: Iterable[str]) -> str:
    known = list(known)
    return f"did you mean `{meant}`?" if (meant := likely(word, known)) else f"use one of {', '.join(known)}"
