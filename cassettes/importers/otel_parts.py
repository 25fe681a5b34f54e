"""From the `parts` of OpenTelemetry's conventions back to the API's content blocks."""

from base64 import b64encode
from typing import Any

from stopreason.cassettes.importers.records import at, list_at, text_at
from stopreason.protocol.documents import DocumentError, parse_json
from stopreason.protocol.jsontext import JSON

NOT_RECORDED = "[not recorded]"
# Stands in for signatures and encrypted fields, without which the API would refuse the block.
_SEAL = b64encode(bytes(range(240))).decode()


def json_attribute(attributes: JSON, name: str) -> list[Any] | None:
    value = attributes.get(name)
    if type(value) is str:
        try:
            value = parse_json(value)
        except DocumentError as error:
            raise DocumentError(f"{error.cause}; an exporter may have shortened it", f"attribute `{name}`") from None
    return value if type(value) is list else None


def messages_from(messages: list[Any]) -> list[JSON]:
    roles = [text_at(message, "role").replace("tool", "user") for message in messages]
    return [
        {"role": role, "content": blocks_from(list_at(message, "parts"), role)}
        for role, message in zip(roles, messages, strict=True)
    ]


def blocks_from(parts: list[Any], role: str) -> list[JSON]:
    names = {text_at(part, "id"): text_at(part, "name") for part in parts if at(part, "type") == "tool_call"}
    return [_block(part, role, names) for part in parts]


def _block(part: Any, role: str, names: dict[str, str]) -> JSON:
    kind, call_id = text_at(part, "type"), text_at(part, "id")
    if kind == "text":
        return {"type": "text", "text": text_at(part, "content")}
    if kind == "reasoning":
        return {"type": "thinking", "thinking": text_at(part, "content"), "signature": _SEAL}
    if kind == "anthropic_redacted_thinking":
        return {"type": "redacted_thinking", "data": _SEAL}
    if kind == "tool_call":
        call = {"id": call_id, "name": text_at(part, "name"), "input": part.get("arguments") or {}}
        if server := part.get("anthropic_mcp_server_name"):
            return {"type": "mcp_tool_use", **call, "server_name": server}
        return {"type": "server_tool_use" if call_id.startswith("srvtoolu_") else "tool_use", **call}
    if kind == "tool_call_response":
        content = part.get("response", "")
        content = [_result_item(item) for item in content] if type(content) is list else content
        return {"type": _result_type(role, call_id, names), "tool_use_id": call_id, "content": content}
    return _placeholder(kind.removeprefix("anthropic_"))


def _result_type(role: str, call_id: str, names: dict[str, str]) -> str:
    if role != "assistant":
        return "tool_result"
    name = "mcp" if call_id.startswith("mcptoolu_") else names.get(call_id, "web_search")
    return "tool_search_tool_result" if name.startswith("tool_search") else f"{name}_tool_result"


def _result_item(item: Any) -> Any:
    if at(item, "type") == "web_search_result":
        return {**item, "encrypted_content": _SEAL}
    return _placeholder(text_at(item, "type")) if type(item) is dict and item.keys() == {"type"} else item


def _placeholder(kind: str) -> JSON:
    return {"type": "text", "text": f"[{kind} not recorded]"}
