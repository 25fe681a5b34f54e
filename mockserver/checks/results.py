"""What tool results give away about the tools that ran."""

from collections.abc import Iterator
from itertools import permutations
from typing import Any

from stopreason.checks.finding import Finding
from stopreason.checks.replies import client_calls, conversation_of, results_for, why_unfinished
from stopreason.protocol.jsontext import encode
from stopreason.transcript import Exchange, ToolCall, Transcript


def truncated_calls(transcript: Transcript) -> Iterator[Finding]:
    exchanges = conversation_of(transcript)
    for index, exchange in enumerate(exchanges):
        if why_unfinished(exchange):
            results = results_for(exchanges, index)
            for call in client_calls(exchange):
                result = results.get(str(call.get("id")))
                if result is not None and result.get("is_error") is not True:
                    yield truncated_call(transcript, exchange, str(call.get("id")), str(call.get("name")))


def truncated_call(transcript: Transcript, exchange: Exchange, call_id: str, name: str) -> Finding:
    return Finding(
        "truncated-call",
        f"your loop ran `{name}` from {why_unfinished(exchange)}.",
        "Run tools only once `stop_reason` is `tool_use`; drop any other call, or answer it with `is_error`.",
        transcript=transcript,
        exchange=exchange.number,
        ids=(call_id,),
    )


def swapped_results(transcript: Transcript) -> Iterator[Finding]:
    """A result that echoes another call's input and not its own, or is what that other call gets on its own."""
    by_reply: dict[int, list[ToolCall]] = {}
    for call in transcript.calls:
        if call.answered_in is not None and not call.is_error:
            by_reply.setdefault(call.asked_in, []).append(call)
    alone = {_asked(calls[0]): calls[0].result for calls in by_reply.values() if len(calls) == 1}
    for calls in by_reply.values():
        for call, other in permutations(calls, 2):
            belongs_to_other = alone.get(_asked(other), other.result) == call.result != other.result
            echoes = echoes_other(str(call.result), call.input, other.input)
            if _asked(call) != _asked(other) and (belongs_to_other or echoes):
                yield swapped_result(transcript, call, other)


def swapped_result(transcript: Transcript, call: ToolCall, other: ToolCall) -> Finding:
    return Finding(
        "pairing",
        f"your loop sent the result of one call (`{other.name}`) under the id of another (`{call.name}`).",
        "Keep each result with the id of its own call, not with its position or its tool's name.",
        "swapped-results",
        transcript=transcript,
        exchange=call.answered_in,
        ids=(call.id, other.id),
    )


def _asked(call: ToolCall) -> tuple[str, bytes]:
    return call.name, encode(call.input)


def echoes_other(result: str, own_input: Any, other_input: Any) -> bool:
    result = result.lower()
    own, others = ({text.lower() for text in values_in(each) if len(text) > 3} for each in (own_input, other_input))
    return any(text in result for text in others - own) and not any(text in result for text in own - others)


def values_in(value: Any) -> Iterator[str]:
    """The strings and numbers in a call's input, as text."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from values_in(item)
    elif value is not None:
        yield str(value)
