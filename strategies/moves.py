"""Every kind of reply, simplest first. A move makes a turn for the request at hand, or None if the API could not."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from stopreason.scripts.builders import (
    cited,
    error,
    refuse,
    reply,
    truncated,
)
from stopreason.scripts.parts import Call
from stopreason.scripts.turn import Turn
from stopreason.strategies.maker import Impossible, Maker

PLAIN_CALL, PLAIN_ANSWER, PAUSE = "one call", "a plain answer", "pause_turn"
_BEFORE_STOP_REASON = -2


# What a loop should do next: answer the calls, resume, take it as the end, or cope with a failed request.
type Family = Literal["calls", "pause", "ending", "failure"]
type Build = Callable[[Maker], Turn]

_CALLS: dict[str, Build] = {
    PLAIN_CALL: lambda m: m.call(),
    "two calls to one tool": lambda m: m.calls(0, 0),
    "calls to two tools": lambda m: m.calls(0, 1),
    "two identical calls": lambda m: m.twins(),
    "three calls": lambda m: m.calls(1, 0, 1) if len(m.tools) > 1 else m.calls(0, 0, 0),
    "eight calls": lambda m: m.calls(*range(8)) if len(m.tools) > 1 else m.calls(*[0] * 8),
    "the last call again": lambda m: m.again(),
    "text, then a call": lambda m: reply(m.text(), m.call()),
    '"done", then a call': lambda m: reply(m.text("Done. The task is complete. FINAL ANSWER: DONE"), m.call()),
    "text between calls": lambda m: m.together(m.text(), m.call(), m.text("And also:"), m.call()),
    "thinking, then a call": lambda m: reply(m.thinking(), m.call()),
    "redacted thinking, then a call": lambda m: reply(m.thinking(redacted=True), m.call()),
    "both kinds of thinking, text and a call": lambda m: reply(m.thinking(), m.thinking(True), m.text(), m.call()),
    "a call to an unknown tool": lambda m: m.unknown_call(),
    "an unknown tool beside a known one": lambda m: m.together(m.unknown_call(), m.call()),
    "input at the schema's edges": lambda m: m.odd_call(m.offer.edge_inputs),
    "input that breaks the schema": lambda m: m.odd_call(m.offer.invalid_inputs),
    "a bad input beside a good one": lambda m: m.together(m.odd_call(m.offer.invalid_inputs), m.call()),
    "a server tool, then a call": lambda m: reply(m.server(), m.call()),
    "a call while a server tool waits": lambda m: m.together(m.server(waiting=True), m.call()),
    "a call from code": lambda m: m.call_from_code(),
    "a call with the context nearly full": lambda m: m.crowded(m.call()),
    "a call in one-character deltas": lambda m: m.stream(m.call().chunks([1])),
    "a call split across packets": lambda m: m.stream(reply(m.text("Voilà 日本語 🙂"), m.call()).packets(7)),
    "a call with an unknown event": lambda m: m.stream(m.call().unknown_event()),
    "gateway: calls under end_turn": lambda m: m.gateway(reply(m.call(), stop="end_turn")),
    "gateway: empty text, then a call": lambda m: m.gateway(reply(m.text() and {"type": "text", "text": ""}, m.call())),
}
_PAUSES: dict[str, Build] = {
    PAUSE: lambda m: m.pause(),
    "pause_turn after text and a result": lambda m: m.pause(m.text(), m.server(), m.text("Searching further.")),
}
_ENDINGS: dict[str, Build] = {
    PLAIN_ANSWER: lambda m: m.offer.closing(),
    "end_turn with no content": lambda m: m.nothing(),
    "thinking, then the answer": lambda m: reply(m.thinking(), m.answer()),
    "redacted thinking, then the answer": lambda m: reply(m.thinking(redacted=True), m.answer()),
    "end_turn with only thinking": lambda m: m.thinking(),
    "an answer in several blocks": lambda m: reply(m.text(), m.answer()),
    "an answer split across packets": lambda m: m.stream(m.answer("Voilà 日本語 🙂").chunks([1]).packets(5)),
    "a server tool, then the answer": lambda m: reply(m.server(), m.answer()),
    "a failed server tool": lambda m: reply(m.server(error="unavailable"), m.answer()),
    "a server tool and a citation": lambda m: m.only_if(
        "web_search" in m.offer.settings.tools_by_name and m.offer.writes_freely,
        reply(m.server(name="web_search", server=None), cited("It is so.", url="https://example.invalid/page")),
    ),
    "stop_sequence": lambda m: m.only_if(
        m.offer.stops_at_sequences, reply(m.text("The answer is\n"), stop="stop_sequence")
    ),
    "refusal with no content": lambda m: refuse(),
    "refusal after text": lambda m: refuse(m.text("I can help with")),
    "refusal after a whole call": lambda m: refuse(m.call()),
    "max_tokens in text": lambda m: truncated(m.answer("The answer is rather long.")),
    "max_tokens after a space": lambda m: reply(m.text("The answer is "), stop="max_tokens"),
    "max_tokens with no content": lambda m: reply(stop="max_tokens"),
    "max_tokens in thinking": lambda m: truncated(m.thinking()),
    "max_tokens after a whole call": lambda m: reply(m.call(), stop="max_tokens"),
    "max_tokens inside a call": lambda m: m.cut_call(),
    "max_tokens at the end of a call": lambda m: m.stream(m.cut_call(late=True)),
    "max_tokens inside a second call": lambda m: m.together(m.call(), m.cut_call()),
    "max_tokens inside a call after text": lambda m: reply(m.text(), m.cut_call()),
    "refusal inside a call": lambda m: refuse(m.cut_call()),
    "context window exceeded in text": lambda m: reply(m.text("The answer"), stop="model_context_window_exceeded"),
    "context window exceeded in a call": lambda m: reply(m.cut_call(), stop="model_context_window_exceeded"),
    "tool_use with text and no call": lambda m: m.only_if(m.tools, reply(m.text(), stop="tool_use")),
    "tool_use with no content": lambda m: m.only_if(m.tools, m.nothing("tool_use")),
    "schema_enforcement_failed": lambda m: m.only_if(
        m.offer.settings.model.version > 5.5 and m.offer.enforces_schema, reply(stop="schema_enforcement_failed")
    ),
    "an unknown stop reason": lambda m: reply(m.answer(), stop="future_reason"),
}
_FAILURES: dict[str, Build] = {
    "error 400": lambda m: error(400),
    "error 429": lambda m: error(429),
    "error 500": lambda m: error(500),
    "error 529": lambda m: error(529),
    "connection dropped": lambda m: m.offer.closing().cut(after=0),
    "stream dropped in text": lambda m: m.stream(m.answer().chunks(1).cut()),
    "stream closed in text": lambda m: m.stream(m.answer().chunks(1).cut(clean=True)),
    "stream closed before its stop reason": lambda m: m.stream(m.answer().cut(_BEFORE_STOP_REASON, clean=True)),
    "stream closed before any content": lambda m: m.stream(m.offer.closing().cut("message_start", clean=True)),
    "stream closed after a whole call": lambda m: m.stream(m.call().cut(_BEFORE_STOP_REASON, clean=True)),
    "stream closed inside a call": lambda m: m.stream(m.only_if(m.may_lose_input(), m.call()).cut(clean=True)),
    "stream dropped after a whole call": lambda m: m.stream(m.call().cut(_BEFORE_STOP_REASON)),
    "stream closed before message_stop": lambda m: m.stream(m.call().cut(-1, clean=True)),
    "error event in text": lambda m: m.stream(m.answer().chunks(1).fail()),
    "error event after a whole call": lambda m: m.stream(m.call().fail(after=_BEFORE_STOP_REASON)),
    "silence": lambda m: m.only_if(m.in_process, m.offer.closing().stall()),
}


@dataclass(frozen=True)
class Move:
    name: str
    family: Family
    build: Build

    def turn(self, maker: Maker) -> Turn | None:
        try:
            return self.build(maker)
        except Impossible:
            return None


_FAMILIES: dict[Family, dict[str, Build]] = {
    "calls": _CALLS,
    "pause": _PAUSES,
    "ending": _ENDINGS,
    "failure": _FAILURES,
}
MOVES = {name: Move(name, family, build) for family, builds in _FAMILIES.items() for name, build in builds.items()}
# These have several variants for each tool.
INPUT_MOVES = ("input at the schema's edges", "input that breaks the schema")


def family_of(turn: Turn) -> Family:
    if turn.error or any(fault.kind != "event" for fault in turn.faults):
        return "failure"
    if turn.stop == "tool_use" and any(isinstance(part, Call) for part in turn.parts):
        return "calls"
    return "pause" if turn.stop == "pause_turn" else "ending"
