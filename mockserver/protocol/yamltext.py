"""YAML to JSON types, built straight from the parser's events. Use it through `documents.parse_yaml`.

PyYAML's own loaders recurse in C, so deep nesting crashes the process, and they take several times as long.
"""

import binascii
import math
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import yaml
from yaml import events

from stopreason.protocol.documents import Allowance, DocumentError
from stopreason.protocol.jsontext import MAX_NESTING, check_nesting, too_deep

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_STANDARD = "tag:yaml.org,2002:"
_PLAIN_TAGS = {"!", *(_STANDARD + name for name in ("str", "int", "float", "bool", "null", "seq", "map"))}
_TYPED_TAGS = {_STANDARD + name for name in ("int", "float", "bool", "null")}
# Dates, `no` and `012` stay text, which is what they are in JSON.
_WORDS = {"": None, "~": None} | {
    spelling: value
    for word, value in {"null": None, "true": True, "false": False}.items()
    for spelling in (word, word.title(), word.upper())
}
_NUMBER = re.compile(r"[-+]?(?:(0|[1-9][0-9]{0,99})|[0-9]+\.[0-9]*(?:[eE][-+][0-9]+)?|\.[0-9]+)")
_VALUE_COST = 32  # about what one value takes once it is copied


def build_documents(text: str, allowance: Allowance, any_tag: bool) -> list[Any]:
    try:
        return _build(_Parser(text).get_event, allowance, any_tag)
    except yaml.MarkedYAMLError as error:
        cause = ", ".join(filter(None, (error.context, error.problem)))
        raise DocumentError(f"not valid YAML: {cause}", _place(error.problem_mark)) from None
    except yaml.YAMLError as error:
        line = text.encode(errors="replace").count(b"\n", 0, getattr(error, "position", 0)) + 1
        raise DocumentError(f"not valid YAML: {str(error).splitlines()[0]}", f"line {line}") from None


def _build(next_event: Callable[[], Any], allowance: Allowance, any_tag: bool) -> list[Any]:
    items: list[Any] = []  # of the open collection; a mapping's keys and values alternate
    in_mapping = aliased = False
    parents: list[tuple[list[Any], bool, str | None, int]] = []
    anchors: dict[str, tuple[Any, int]] = {}
    size = 0  # of everything so far, with aliases expanded
    scalar, opening = events.ScalarEvent, (events.MappingStartEvent, events.SequenceStartEvent)
    closing = (events.MappingEndEvent, events.SequenceEndEvent)
    while True:
        event = next_event()
        kind = type(event)
        try:
            if kind is scalar:
                value = event.value
                cost = len(value) + _VALUE_COST
                size += cost
                if in_mapping and not len(items) & 1:
                    if value == "<<" and not event.style:
                        value = ...
                elif event.tag:
                    value = _tagged(value, event.tag, any_tag)
                elif not event.style:
                    value = _plain(value)
                if event.anchor:
                    anchors[event.anchor] = event.value if value is ... else value, cost
                items.append(value)
            elif kind in opening:
                if len(parents) >= MAX_NESTING:
                    raise too_deep()
                if event.tag:
                    _check_tag(event.tag, any_tag)
                parents.append((items, in_mapping, event.anchor, size))
                items, in_mapping = [], kind is opening[0]
                size += _VALUE_COST
            elif kind in closing:
                value = _mapping(items, any_tag and len(parents) > 1) if in_mapping else items
                items, in_mapping, anchor, size_before = parents.pop()
                if in_mapping and not len(items) & 1:
                    value = _complex_key(value, any_tag)
                if anchor:
                    anchors[anchor] = value, size - size_before
                items.append(value)
            elif kind is events.AliasEvent:
                if event.anchor not in anchors:
                    raise ValueError(f"the alias *{event.anchor} has no finished anchor before it")
                value, cost = anchors[event.anchor]
                if in_mapping and not len(items) & 1 and type(value) is not str:
                    raise ValueError("a key must be text")
                allowance.spend(cost)
                size += cost
                aliased = True
                items.append(value)
            elif kind is events.StreamEndEvent:
                for document in items if aliased else ():
                    check_nesting(document)
                return [document for document in items if document is not None]
        except ValueError as error:
            raise DocumentError(str(error), _place(event.start_mark)) from None


def _mapping(items: list[Any], may_repeat: bool) -> dict[str, Any]:
    pairs = iter(items)
    mapping = dict(zip(pairs, pairs, strict=True))
    if not may_repeat and 2 * len(mapping) < len(items):
        repeated = next(key for key, count in Counter(items[::2]).items() if count > 1)
        raise ValueError(f"the mapping that ends here has the key {'<<' if repeated is ... else repeated!r} twice")
    if ... not in mapping:
        return mapping
    sources = mapping.pop(...)
    merged: dict[str, Any] = {}
    for source in reversed(sources) if type(sources) is list else [sources]:
        if type(source) is not dict:
            raise ValueError("`<<` takes a mapping or a list of mappings")
        merged |= source
    return merged | mapping


def _complex_key(value: Any, any_tag: bool) -> str:
    """PyYAML writes a subclass of `str`, such as aiohttp's header names, as a call with the text as its argument."""
    arguments = value.get("args") if type(value) is dict else value
    if any_tag and type(arguments) is list and arguments and type(arguments[0]) is str:
        return arguments[0]
    raise ValueError("a key must be text")


def _plain(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if not (match := _NUMBER.fullmatch(text)):
        return text
    if match[1]:
        return int(text)
    return number if math.isfinite(number := float(text)) else text


def _tagged(text: str, tag: str, any_tag: bool) -> Any:
    _check_tag(tag, any_tag)
    if tag.endswith(("binary", "python/bytes")):
        return binascii.a2b_base64(text)
    return _plain(text) if tag in _TYPED_TAGS else text


def _check_tag(tag: str, any_tag: bool) -> None:
    if not any_tag and tag not in _PLAIN_TAGS:
        raise ValueError(f"the tag {tag.replace(_STANDARD, '!!')} is not supported; use plain YAML")


def _place(mark: Any) -> str:
    return f"line {mark.line + 1}, column {mark.column + 1}" if mark else ""
