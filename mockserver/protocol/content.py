"""Small facts about content blocks."""

import json
from typing import Any

from stopreason.protocol.jsontext import JSON

SERVER_CALLS = ("server_tool_use", "mcp_tool_use")
CALLS = ("tool_use", *SERVER_CALLS)


def text_of(content: Any) -> str:
    """The text in a string or a list of blocks, that of tool results included."""
    if isinstance(content, str):
        return content
    if not isinstance(content, list):
        return ""
    blocks = [block for block in content if isinstance(block, dict)]
    texts = (text_of(block.get("content" if block.get("type") == "tool_result" else "text")) for block in blocks)
    return "\n".join(filter(None, texts))


def input_json(block: JSON) -> str:
    """A call's input as it is streamed: spaced, and nothing at all when there are no arguments."""
    value = block.get("input")
    return "" if value in ({}, None) else json.dumps(value, ensure_ascii=False)


def is_from_code(block: JSON) -> bool:
    caller = block.get("caller")
    return isinstance(caller, dict) and caller.get("type") != "direct"


def waiting_server_calls(blocks: list[JSON]) -> list[JSON]:
    answered = {str(block["tool_use_id"]) for block in blocks if "tool_use_id" in block}
    return [block for block in blocks if block.get("type") in SERVER_CALLS and str(block.get("id")) not in answered]
