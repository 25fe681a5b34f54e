"""Scripted replies that the real API could not send for the request at hand."""

import re
from itertools import takewhile
from typing import Any

from stopreason.engine.draft import Draft
from stopreason.protocol.content import CALLS, SERVER_CALLS, is_from_code, text_of
from stopreason.protocol.jsontext import BadJSON, decode
from stopreason.protocol.request import Settings
from stopreason.scripts.parts import Answer, Call, Structured
from stopreason.scripts.turn import Turn
lazy from stopreason.scripts.inputs import schema_error  # it would slow the server's start

_ID = re.compile(r"[a-zA-Z0-9_-]+")


def output_schema(settings: Settings) -> Any:
    return settings.field("output_config", "format", "schema") or settings.field("output_format", "schema")


def impossibility(draft: Draft, settings: Settings, turn: Turn) -> str | None:
    """Why the API could not have sent this, or None if it could. What the fake made up is not the author's doing."""
    calls = [block for block in draft.content if block["type"] == "tool_use"]
    if calls and (reason := _bad_id([str(call["id"]) for call in calls])):
        return reason
    if "tool_choice" in settings.data and (reason := _against_tool_choice(draft, settings)):
        return reason
    for call in calls[:-1] if draft.partial_json is not None else calls:
        tool = settings.tools_by_name.get(str(call.get("name")), {})
        checked = tool.get("strict") and not _is_made_up(turn, call["name"])
        if checked and (reason := _schema_error(tool.get("input_schema"), call["input"])):
            return f"its input for the strict tool {call['name']!r} breaks the schema: {reason}"
    if draft.stop == "end_turn" and draft.content and (schema := output_schema(settings)):
        try:
            reason = _schema_error(schema, decode(_final_text(draft).encode() or b"null"))
        except BadJSON:
            reason = "it is not JSON"
        if reason and draft.content[-1]["type"] == "text" and not _is_made_up(turn, None):
            return f"its text does not fit the request's output format: {reason}"
    return None


def _schema_error(schema: Any, value: Any) -> str | None:
    return schema_error(schema, value)


def _bad_id(ids: list[str]) -> str | None:
    if len(set(ids)) < len(ids):
        return "two of its calls have the same id"
    return next((f"{each!r} cannot be the id of a call" for each in ids if not _ID.fullmatch(each)), None)


def _final_text(draft: Draft) -> str:
    texts = takewhile(lambda block: block["type"] == "text", reversed(draft.content))
    return "".join(reversed([text_of([block]) for block in texts]))


def _is_made_up(turn: Turn, tool: str | None) -> bool:
    blank = Call(tool) if tool else Structured()
    return any(part == blank or isinstance(part, Answer) for part in turn.parts)


def _against_tool_choice(draft: Draft, settings: Settings) -> str | None:
    choice, name = settings.field("tool_choice", "type"), settings.field("tool_choice", "name")
    calls = [block for block in draft.content if block["type"] in CALLS and not is_from_code(block)]
    if choice == "none" and calls:
        return "it calls a tool, and tool_choice is `none`"
    client_calls = sum(call["type"] == "tool_use" for call in calls)
    if client_calls > 1 and settings.field("tool_choice", "disable_parallel_tool_use"):
        return f"it makes {client_calls} calls, and parallel tool use is off"
    # Once a server tool has run, the model has made its forced call and is free again.
    ran_server_tool = any(block["type"] in SERVER_CALLS or "tool_use_id" in block for block in draft.content)
    if choice not in ("any", "tool") or ran_server_tool:
        return None
    if any(block["type"] == "text" for block in draft.content):
        return "it has text, and tool_choice forces a tool call"
    if not calls and draft.stop == "end_turn":
        return "it has no call, and tool_choice forces one"
    if choice == "tool" and (others := [call["name"] for call in calls if call["name"] != name]):
        return f"it calls {others[0]!r}, and tool_choice forces {name!r}"
    return None
