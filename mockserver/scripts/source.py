"""Turns as the Python that builds them."""

import math
from collections.abc import Iterator

from msgspec.structs import asdict, astuple, replace

from stopreason.scripts.builders import usual_stop
from stopreason.scripts.conditions import Condition
from stopreason.scripts.parts import (
    Answer,
    Block,
    Call,
    Cited,
    Compaction,
    Fallback,
    Part,
    RedactedThinking,
    ServerCall,
    Structured,
    Text,
    Thinking,
)
from stopreason.scripts.turn import MIDWAY, Fault, Turn


def expression(function: str, /, *arguments: object, **keywords: object) -> str:
    """A call to `function`, without its trailing `None` arguments and `None` keywords."""
    given = list(arguments)
    while given and given[-1] is None:
        given.pop()
    named = [f"{name}={_literal(value)}" for name, value in keywords.items() if value is not None]
    return f"{function}({', '.join([*map(_literal, given), *named])})"


class _Code(str):
    pass


def _literal(value: object) -> str:
    if isinstance(value, _Code):
        return value
    if isinstance(value, str):
        quoted = repr(value)
        return f'"{quoted[1:-1]}"' if '"' not in value else quoted
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(key)}: {_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_literal, value)) + "]"
    if value == math.inf:
        return 'float("inf")'
    return getattr(value, "__name__", repr(value)) if callable(value) else repr(value)


def turn_source(turn: Turn) -> str:
    return ".".join([_content(turn), *_methods(turn)])


def _content(turn: Turn) -> str:
    if error := turn.error:
        keywords = {"type": error.type, "code": error.code, "retry_after": error.retry_after}
        return expression("error", error.status, error.message, **keywords)
    if turn.recorded:
        return expression("recorded", turn.recorded.message)
    if turn.compute:
        return expression("computed", turn.compute)
    parts, details = turn.parts, turn.stop_details
    if turn.stop == "pause_turn" and turn.cut_at is None and not details and parts:
        last = parts[-1]
        if last == ServerCall(waiting=True) and not any(isinstance(part, ServerCall | Block) for part in parts[:-1]):
            return expression("pause", *map(_piece, parts[:-1]))
        if isinstance(last, ServerCall) and last.waiting:
            return expression("pause", *map(_piece, (*parts[:-1], replace(last, waiting=False))))
    pieces = list(map(_piece, parts))
    if turn.cut_at is not None:
        whole = _Code(_content(Turn(parts, usual_stop(parts))))
        pieces = [_Code(expression("truncated", whole, at=None if turn.cut_at == MIDWAY else turn.cut_at))]
    if turn.stop == "refusal" and all(key in ("category", "explanation") and details[key] for key in details or {}):  # type: ignore[index]
        return expression("refuse", *pieces, **details or {})
    implied = "stop_sequence" if turn.stop_sequence is not None else usual_stop(parts, turn.cut_at)
    stop = None if turn.stop == implied else turn.stop
    if len(pieces) == 1 and (stop, turn.stop_sequence, details) == (None, None, None):
        if isinstance(pieces[0], _Code):
            return pieces[0]
        if isinstance(pieces[0], str):
            return expression("say", pieces[0])
    return expression("reply", *pieces, stop=stop, stop_sequence=turn.stop_sequence, stop_details=details)


def _piece(part: Part) -> object:
    match part:
        case Text(text):
            return text
        case Block(block):
            return block
        case Call(name, arguments, call_id, from_code):
            code = expression("call", name, arguments, id=call_id, from_code=from_code or None)
        case Thinking(text):
            code = expression("thinking", text or None)
        case RedactedThinking():
            code = "redacted_thinking()"
        case Cited(text, quote, document, url):
            code = expression("cited", text, quote, document=document or None, url=url)
        case Structured(value):
            code = expression("structured", value)
        case Answer(text):
            code = expression("answer", None if part == Answer() else text)
        case Compaction(summary):
            code = f"compaction({_literal(summary)})"
        case Fallback():
            code = expression("fallback", *astuple(part))
        case ServerCall(name, arguments, result, error, server, waiting):
            keywords = {"error": error, "server": server, "waiting": waiting or None}
            code = expression("server_tool", name, arguments, result, **keywords)
    return _Code(code)


def _methods(turn: Turn) -> Iterator[str]:
    if turn.usage:
        yield _with_keywords("with_usage", turn.usage)
    if turn.fields:
        yield _with_keywords("with_fields", turn.fields)
    if turn.headers:
        yield expression("with_headers", turn.headers)
    if turn.chunking:
        yield expression("chunks", turn.chunking)
    if turn.packet:
        yield expression("packets", turn.packet)
    if turn.latency or turn.gap:
        yield expression("delay", turn.latency, between=turn.gap or None)
    yield from map(_fault, turn.all_faults)
    if turn.condition:
        yield condition_source("when", turn.condition)
    yield from (condition_source("expect", condition) for condition in turn.expectations)
    if turn.reusable:
        yield "always()"
    if turn.meant:
        yield "anyway()"


def _with_keywords(method: str, keywords: dict[str, object]) -> str:
    # The names may come from a file, so they are written as strings, not as code.
    if all(name.endswith("_tokens") and name.isidentifier() and keywords[name] is not None for name in keywords):
        return expression(method, **keywords)
    return f"{method}(**{_literal(keywords)})"


def _fault(fault: Fault) -> str:
    match fault.kind:
        case "drop" | "close":
            return expression("cut", after=fault.after, clean=fault.kind == "close" or None)
        case "error":
            return expression("fail", fault.status, after=fault.after)
        case "stall":
            return expression("stall", None if fault.seconds == math.inf else fault.seconds, after=fault.after)
        case "event":
            return expression("unknown_event", fault.name, after=fault.after)


def condition_source(method: str, condition: Condition) -> str:
    terms = asdict(condition)
    return expression(method, terms.pop("predicate"), **terms)
