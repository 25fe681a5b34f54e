"""A document becomes a script, through the very builders that tests call."""

import binascii
import re
from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import Any

from msgspec.structs import replace

from stopreason.protocol.jsontext import JSON
from stopreason.protocol.response import Drop, Step, Wait
from stopreason.scripts.builders import Piece, reply, say
from stopreason.scripts.files.definition import (
    ENDINGS,
    FAULTS,
    METHODS,
    PARTS,
    REGEX_FLAGS,
    STOP,
    VERSION,
    WHOLE_REPLIES,
    Form,
)
from stopreason.scripts.files.validation import Mistake, Path, validate
from stopreason.scripts.script import Script
from stopreason.scripts.turn import Turn


def script_from(document: Any) -> Script:
    """Raises `ScriptFileError`."""
    if type(document) is not dict:
        raise Mistake("a script is a mapping with `turns`, `then` or both", ())
    if type(version := document.get("version")) is int and version > VERSION:
        raise Mistake(f"this release reads scripts up to version {VERSION}; upgrade stopreason", ("version",))
    validate(document)
    if "turns" not in document and "then" not in document:
        raise Mistake("a script has `turns`, `then` or both", ())
    turns = [turn for entry, path in _each(document, "turns", ()) for turn in _routed(entry, path)]
    tail = [_turn(entry, path) for entry, path in _each(document, "then", ())]
    if any(turn.condition for turn in tail):
        raise Mistake("answers every request, so it has no `when`; use a turn with `when` and `always`", ("then",))
    options = {key: document[key] for key in ("max_requests", "checks", "ignore") if key in document}
    return Script(turns, then=tail, **options)


def _each(mapping: JSON, key: str, path: Path) -> list[tuple[Any, Path]]:
    """The entries of a list, or the one value that stands for a list."""
    value = mapping.get(key, [])
    if type(value) is not list:
        return [(value, (*path, key))]
    return [(entry, (*path, key, index)) for index, entry in enumerate(value)]


def _at[T](path: Path, function: Callable[..., T], /, *arguments: Any, **keywords: Any) -> T:
    try:
        return function(*arguments, **keywords)
    except (ValueError, TypeError, OverflowError, RecursionError, re.error) as error:
        raise Mistake(str(error), path) from None


def _routed(entry: str | JSON, path: Path) -> list[Turn]:
    if isinstance(entry, str) or "route" not in entry:
        return [_turn(entry, path)]
    turns = [_turn(*each) for each in _each(entry, "route", path)]
    if any(turn.condition for turn in turns):
        raise Mistake("its turns share the route's `when`, and have none of their own", (*path, "route"))
    terms = _terms(entry["when"], (*path, "when"))
    return [turn.when(**terms) for turn in turns]


def _turn(entry: str | JSON, path: Path) -> Turn:
    if isinstance(entry, str):
        return say(entry)
    turn = _apply(METHODS, _content(entry, path), entry, path)
    for fault, place in _each(entry, "faults", path):
        turn = _apply(FAULTS, turn, fault, place)
    if "when" in entry:
        turn = turn.when(**_terms(entry["when"], (*path, "when")))
    for condition, place in _each(entry, "expect", path):
        turn = turn.expect(**_terms(condition, place))
    return turn


def _content(entry: JSON, path: Path) -> Turn:
    if "recorded_stream" in entry and "recorded" not in entry:
        raise Mistake("needs `recorded` beside it", (*path, "recorded_stream"))
    for key in WHOLE_REPLIES.keys() & entry.keys():
        _refuse_beside(key, [*WHOLE_REPLIES, *PARTS, "input", "reply", *ENDINGS, *STOP], entry, path)
        turn = _made(WHOLE_REPLIES, entry, path)[0]
        if turn.recorded and "recorded_stream" in entry:
            stream = tuple(_at(place, _wire_step, step) for step, place in _each(entry, "recorded_stream", path))
            return replace(turn, recorded=replace(turn.recorded, stream=stream))
        return turn
    pieces: list[Piece] = []
    if "reply" in entry:
        _refuse_beside("reply", [*PARTS, "input"], entry, path)
        for part, place in _each(entry, "reply", path):
            pieces += [part] if isinstance(part, str) or "type" in part else _parts(part, place)
    elif entry.keys().isdisjoint([*PARTS, "input", *ENDINGS, *STOP, *FAULTS, "faults"]):
        raise Mistake("says nothing; add `text`, `call`, `reply` or `error`, or `reply: []` for an empty reply", path)
    else:
        pieces += _parts(entry, path)
    if entry.get("pause"):
        _refuse_beside("pause", ["truncated", "refuse"], entry, path)
    turn = _apply(ENDINGS, _at(path, reply, *pieces), entry, path)
    stop = {key: entry[key] for key in STOP if key in entry}
    return _at((*path, next(iter(stop))), reply, turn, **stop) if stop else turn


def _refuse_beside(key: str, rivals: list[str], entry: JSON, path: Path) -> None:
    for rival in rivals:
        if rival != key and entry.get(rival, False) is not False:
            raise Mistake(f"cannot be in one turn with `{key}`", (*path, rival))


def _parts(entry: JSON, path: Path) -> list[Turn]:
    if "input" in entry:
        if not isinstance(entry.get("call"), str):
            raise Mistake("needs `call: NAME` beside it", (*path, "input"))
        entry = entry | {"call": {"name": entry["call"], "input": entry["input"]}}
    return _made(PARTS, entry, path)


def _made(forms: dict[str, Form], entry: JSON, path: Path) -> list[Turn]:
    return [
        _at((*path, key), form.function, **arguments)
        for key, form in forms.items()
        if key in entry and (arguments := form.arguments(entry[key])) is not None
    ]


def _apply(forms: dict[str, Form], turn: Turn, entry: JSON, path: Path) -> Turn:
    for key, form in forms.items():
        if key in entry and (arguments := form.arguments(entry[key])) is not None:
            turn = _at((*path, key), form.function, turn, **arguments)
    return turn


def _terms(condition: JSON, path: Path) -> JSON:
    return {
        key: _at((*path, key), _pattern, **term) if key != "fields" and type(term) is dict else term
        for key, term in condition.items()
    }


def _pattern(regex: str, flags: str = "") -> re.Pattern[str]:
    if not REGEX_FLAGS.keys() >= set(flags):
        raise ValueError(f"`flags` is made of the letters {''.join(REGEX_FLAGS)}")
    return re.compile(regex, reduce(or_, (REGEX_FLAGS[letter] for letter in flags), 0))


def _wire_step(step: str | JSON) -> Step:
    match step:
        case str():
            return step.encode()
        case {"base64": packed} if len(step) == 1:
            return binascii.a2b_base64(packed, strict_mode=True)
        case {"wait": seconds} if len(step) == 1:
            return Wait(seconds)
        case {"drop": True} if len(step) == 1:
            return Drop()
    raise ValueError("a step is text, or just one of `base64`, `wait` and `drop: true`")
