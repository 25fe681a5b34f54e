"""Blocks and replies in words, without their secrets. The terminal and the page both use these."""

import json
from typing import Any

from stopreason.protocol.jsontext import JSON
from stopreason.protocol.redaction import Redactor, credentials
from stopreason.report.steps import Entry
from stopreason.transcript import Exchange, Transcript

_TEXT_FIELDS = {"text": "text", "thinking": "thinking", "compaction": "content"}
_FAULTS = {
    "drop": "the connection drops",
    "close": "the stream ends early",
    "stall": "the reply stalls",
    "error": "an error event ends the stream",
}


def redactor_for(transcript: Transcript | None, given: Redactor | None = None) -> Redactor:
    """It also knows the tokens that the requests carried for MCP servers, which a tool might echo."""
    exchanges = list(transcript.exchanges) if transcript else []
    settings = {exchange.sent.settings for exchange in exchanges if exchange.sent}
    return (given or Redactor()).knowing(secret for each in settings for secret in credentials({}, each.data))


def label(entry: Entry) -> str:
    kind = entry.block.get("type")
    return (entry.role or "message") if kind == "text" and entry.place else str(kind or "block")


def tool_name(entry: Entry) -> str:
    call = entry if entry.side == "call" else entry.partner
    return str(call.block.get("name")) if call else ""


def is_error(result: Entry) -> bool:
    return result.block.get("is_error") is True or result.block.get("status") == "failed"


def body(entry: Entry, redactor: Redactor) -> str:
    """A call's input, a result's content, or any other block's text."""
    block = entry.block
    if entry.side == "call":
        if entry.partial_json is not None:
            return redactor.body(entry.partial_json.encode(errors="replace")).decode(errors="replace")
        return _json(block.get("input"), redactor)
    return _content(block.get("content", "") if entry.side else [block], redactor)


def _content(content: Any, redactor: Redactor) -> str:
    if isinstance(content, str):
        return redactor.text(content)
    if isinstance(content, list):
        return "\n".join(
            _block(each, redactor) if isinstance(each, dict) else _json(each, redactor) for each in content
        )
    return "" if content is None else _json(content, redactor)


def _block(block: JSON, redactor: Redactor) -> str:
    kind, source = str(block.get("type")), block.get("source")
    if isinstance(text := block.get(_TEXT_FIELDS.get(kind, "")), str):
        return redactor.text(text)
    if isinstance(source, dict) and source.get("type") == "base64":
        return redactor.text(f"[{source.get('media_type')}, {len(str(source.get('data'))) * 3 // 4:,} bytes]")
    if kind == "redacted_thinking":
        return "[encrypted]"
    shown = {key: value for key, value in block.items() if value is not None and not key.startswith("encrypted_")}
    return _json({key: shown[key] for key in shown if key not in ("type", "cache_control")}, redactor)


def redacted_text(text: str, redactor: Redactor) -> str:
    """For text that may quote a script or a request: the values of secret fields in it go too."""
    if '"' not in text:
        return redactor.text(text)
    return redactor.text(redactor.body(b"[" + text.encode(errors="backslashreplace")).decode().removeprefix("["))


def _json(value: Any, redactor: Redactor) -> str:
    return json.dumps(redactor.value(value), ensure_ascii=False)


def ending(exchange: Exchange, redactor: Redactor) -> tuple[str, str]:
    """How the exchange ended: a word or a status, and whatever there is to add."""
    error = exchange.error or {}
    said = ": ".join(redactor.text(str(error[key])) for key in ("type", "message") if error.get(key))
    if exchange.fault:
        return "cut off", ", ".join(filter(None, [_FAULTS.get(exchange.fault, exchange.fault), said]))
    if exchange.error or (exchange.status or 0) >= 300:
        return "error" if exchange.status == 200 else str(exchange.status), said
    if exchange.message is None:
        return "no reply", ""
    if exchange.stop_reason is None:
        return "cut off", "no stop reason arrives"
    return redactor.text(str(exchange.stop_reason)), "" if exchange.content else "no content"
