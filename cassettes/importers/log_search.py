"""Finds requests, replies and histories in an application's log records, under any name and inside strings."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from stopreason.cassettes.importers.rebuilding import status_for
from stopreason.cassettes.importers.records import at, list_at, scan, text_at
from stopreason.protocol.jsontext import JSON

_DEPTH = 8
_WORTH_PARSING = re.compile(r"""["'](?:messages|role|stop_reason)\\*["']|stop_reason=|\{"type": ?"error\"""")
# What a record may say about the call beside it.
_CONTEXT = ("headers", "request_headers", "api_key", "status", "status_code", "request_id", "requestId", "trace_id")


class Found(NamedTuple):
    kind: Literal["request", "history", "reply", "cut"]
    value: Any
    context: JSON


def search(value: Any, context: JSON, depth: int = _DEPTH) -> Iterator[Found]:
    """In the order of the log, except that a record's request comes before its reply."""
    if status_of(value):
        yield Found("reply", value, context)
    elif _is_history(value):
        yield Found("history", {"messages": value}, context)
    elif not depth:
        return
    elif type(value) is list:
        for item in value:
            yield from search(item, context, depth - 1)
    elif type(value) is str and _WORTH_PARSING.search(value):
        inside = scan(value)
        for item in inside.values:
            yield from search(item, context, depth - 1)
        if inside.broken:
            yield Found("cut", value, context)
    elif type(value) is dict and not _is_message(value) and value.get("type") != "message_start":
        context = context | {name: value[name] for name in _CONTEXT if name in value}
        if "messages" in value and ("model" in value or any(at(each, "role") for each in list_at(value, "messages"))):
            yield Found("request" if "model" in value or "max_tokens" in value else "history", value, context)
            yield from (Found("reply", item, context) for item in value.values() if status_of(item))
            return
        found = [each for item in value.values() for each in search(item, context, depth - 1)]
        yield from sorted(found, key=lambda each: each.kind == "reply") if len(found) == 2 else found


def status_of(reply: Any) -> int | None:
    """The status that came with this reply, or `None` if it is not a reply of the API."""
    if type(reply) is str:
        return 200 if reply.startswith("event:") and "\ndata:" in reply else None
    if at(reply, "type") == "error" and (kind := text_at(reply, "error", "type")):
        return status_for(kind) or 500
    return 200 if at(reply, "type") == "message" and "stop_reason" in reply else None


def _is_message(value: Any) -> bool:
    return type(value) is dict and "role" in value and "content" in value


def _is_history(value: Any) -> bool:
    return type(value) is list and any(_is_message(item) and not status_of(item) for item in value)
