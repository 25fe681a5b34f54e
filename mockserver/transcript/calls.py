"""The client tool calls in a conversation, each with the result that the agent sent for it."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Struct

from stopreason.protocol.content import text_of
from stopreason.protocol.jsontext import JSON, plain
from stopreason.protocol.request import Request
from stopreason.transcript.exchange import Exchange


class ToolCall(Struct):
    id: str
    name: str
    input: JSON
    result: Any = None  # text where the result is all text, or else its blocks; None while unanswered
    is_error: bool = False
    asked_in: int = 0  # the numbers of the exchanges
    answered_in: int | None = None


def tool_calls(exchanges: Iterable[Exchange]) -> list[ToolCall]:
    calls: list[ToolCall] = []
    waiting: dict[str, ToolCall] = {}
    for exchange in exchanges:
        for block in _new_results(exchange.request) if waiting and exchange.request else ():
            if call := waiting.get(str(block.get("tool_use_id"))):
                call.result, call.answered_in = _result(block.get("content", "")), exchange.number
                call.is_error = block.get("is_error") is True or block.get("status") == "failed"
                if block.get("status") != "running":
                    del waiting[call.id]
        for block in exchange.content if exchange.delivered else ():
            if block.get("type") == "tool_use":
                call = ToolCall(str(block.get("id")), str(block.get("name")), plain(block.get("input")))
                call.asked_in = exchange.number
                calls.append(call)
                waiting[call.id] = call
    return calls


def _new_results(request: Request) -> Iterator[JSON]:
    messages = request.messages
    end = len(messages)
    while end and messages[end - 1].role == "assistant":  # a prefill
        end -= 1
    start = end
    while start and messages[start - 1].role != "assistant":
        start -= 1
    for message in messages[start:end]:
        yield from (block for block in message.blocks if block.get("type") == "tool_result")


def _result(content: Any) -> Any:
    if isinstance(content, list) and all(isinstance(block, dict) and block.get("type") == "text" for block in content):
        return text_of(content)
    return "" if content is None else plain(content)
