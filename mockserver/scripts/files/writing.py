"""A script becomes a document, in the shortest spelling that reads back as the same script."""

import math
import re
from base64 import b64encode
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, fields

from stopreason.protocol.jsontext import JSON
from stopreason.protocol.response import Step, Wait
from stopreason.scripts import parts
from stopreason.scripts.builders import usual_stop
from stopreason.scripts.conditions import Condition
from stopreason.scripts.files.definition import FAULTS, METHODS, PARTS, REGEX_FLAGS, VERSION, WHOLE_REPLIES, Form
from stopreason.scripts.script import Script
from stopreason.scripts.turn import MIDWAY, Fault, Turn

_KEYS: dict[type, str] = {
    parts.Call: "call",
    parts.Thinking: "thinking",
    parts.RedactedThinking: "redacted_thinking",
    parts.Cited: "cited",
    parts.Answer: "answer",
    parts.Compaction: "compaction",
    parts.Fallback: "fallback",
    parts.ServerCall: "server_tool",
}


def document_of(script: Script) -> JSON:
    """Raises `ValueError` for a script that holds a Python function."""
    tail = list(map(_turn, script.tail))
    document = {"version": VERSION, "turns": list(map(_turn, script.turns))}
    return document | _given(
        then=tail[0] if len(tail) == 1 else tail or None,
        max_requests=script.max_requests,
        checks=list(script.checks) or None,
        ignore=list(script.ignore) or None,
    )


def _given(**values: Any) -> JSON:
    return {key: value for key, value in values.items() if value is not None}


def _spelled(form: Form, arguments: JSON) -> Any:
    if list(arguments) == list(form.parameters)[:1] and arguments:
        return next(iter(arguments.values()))
    return arguments or True


def _changed(value: Struct) -> JSON:
    return {each.name: getattr(value, each.name) for each in fields(value) if getattr(value, each.name) != each.default}


def _turn(turn: Turn) -> str | JSON:
    if turn.compute or any(each and each.predicate for each in (turn.condition, *turn.expectations)):
        raise ValueError(f"{turn!r} holds a Python function, which a file cannot")
    chunking, expectations = turn.chunking, list(map(_condition, turn.expectations))
    delay = _given(seconds=turn.latency or None, between=turn.gap or None)
    if math.inf in delay.values():
        raise ValueError(f"{turn!r} has an endless delay, which a file cannot; use .stall()")
    entry = _content(turn) | _given(
        usage=turn.usage,
        fields=turn.fields,
        headers=turn.headers,
        chunks=list(chunking) if isinstance(chunking, tuple) else chunking,
        packets=turn.packet,
        delay=_spelled(METHODS["delay"], delay) if delay else None,
    )
    faults = list(map(_fault, turn.faults))
    entry |= {"faults": faults} if faults[1:] else faults[0] if faults else {}
    entry |= _given(
        when=turn.condition and _condition(turn.condition),
        expect=expectations[0] if len(expectations) == 1 else expectations or None,
        always=turn.reusable or None,
        anyway=turn.meant or None,
    )
    return str(entry["text"]) if list(entry) == ["text"] else entry


def _content(turn: Turn) -> JSON:
    if turn.error:
        return {"error": _spelled(WHOLE_REPLIES["error"], _changed(turn.error))}
    if recorded := turn.recorded:
        stream = None if recorded.stream is None else list(map(_wire_step, recorded.stream))
        return _given(recorded=recorded.message, recorded_stream=stream)
    pieces = list(map(_part, turn.parts))
    if len(pieces) == 1 and isinstance(pieces[0], str):
        entry: JSON = {"text": pieces[0]}
    else:
        entry = pieces[0] if len(pieces) == 1 and "type" not in pieces[0] else {"reply": pieces}
    implied = "stop_sequence" if turn.stop_sequence is not None else usual_stop(turn.parts, turn.cut_at)
    return entry | _given(
        truncated=True if turn.cut_at == MIDWAY else turn.cut_at,
        stop=None if turn.stop == implied else turn.stop,
        stop_sequence=turn.stop_sequence,
        stop_details=turn.stop_details,
    )


def _part(part: parts.Part) -> Any:
    match part:
        case parts.Text(text):
            return text or {"type": "text", "text": ""}
        case parts.Block(block):
            return block
        case parts.Structured(value):
            return {"structured": value}
        case parts.Call(name, arguments, None, False) if arguments is not None:
            return {"call": name, "input": arguments}
    key = _KEYS[type(part)]
    return {key: _spelled(PARTS[key], _changed(part))}


def _fault(fault: Fault) -> JSON:
    match fault.kind:
        case "drop" | "close":
            key, arguments = "cut", _given(clean=fault.kind == "close" or None)
        case "error":
            key, arguments = "fail", _given(status=fault.status)
        case "stall":
            key, arguments = "stall", _given(seconds=None if fault.seconds == math.inf else fault.seconds)
        case "event":
            key, arguments = "unknown_event", _given(name=fault.name)
    return {key: _spelled(FAULTS[key], arguments | _given(after=fault.after))}


def _condition(condition: Condition) -> JSON:
    terms = _given(**asdict(condition))
    return {key: _pattern(term) if isinstance(term, re.Pattern) else term for key, term in terms.items()}


def _pattern(pattern: re.Pattern[str]) -> JSON:
    flags = "".join(letter for letter, flag in REGEX_FLAGS.items() if pattern.flags & flag)
    return _given(regex=pattern.pattern, flags=flags or None)


def _wire_step(step: Step) -> str | JSON:
    if not isinstance(step, bytes):
        return {"wait": step.seconds} if isinstance(step, Wait) else {"drop": True}
    try:
        return step.decode()
    except UnicodeDecodeError:  # a character that is split between two writes
        return {"base64": b64encode(step).decode()}
