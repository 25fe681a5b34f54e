"""The opaque strings that a client must send back untouched: signatures, redacted thinking, search content.

Ours prove themselves, so any process can check one without having seen it issued.
"""

import base64
import struct
from functools import lru_cache
from hashlib import shake_128
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary
from zlib import crc32

import msgspec

from stopreason.protocol.jsontext import JSON
from stopreason.protocol.request import Message, Request, Settings

SIGNATURE, REDACTED, SEARCH = 1, 2, 3
THINKING_BLOCKS = ("thinking", "redacted_thinking")


class Seal(NamedTuple):
    kind: int
    response: int
    position: int = 0
    continues: bool = False  # the reply carried on an assistant turn, as after `pause_turn`
    bound: bool = False  # the fingerprints below are set
    model: int = 0
    system: int = 0
    tools: int = 0
    history: int = 0


_LAYOUT = struct.Struct(">BIH??IIII")
_OPENING = b"\x12\xb3\x01\x0a\x46\x08"  # as in a real one: a protobuf field of 179 bytes, and its first member
# Repeated all along a seal, so that any piece long enough to pass for a foreign one still shows it.
_MARK = "kq7Zr2Vx"
_MARK_BYTES = base64.b64decode(_MARK)
_NOISE = int.from_bytes(shake_128(_MARK_BYTES).digest(_LAYOUT.size))
_LENGTH = 248
_SHORTEST = 128  # the shortest recorded value has 200 characters
_sorted_json = msgspec.json.Encoder(order="sorted").encode


def thinking_signature(request: Request, message_id: str, index: int) -> str:
    return _write(_for_reply(SIGNATURE, request, message_id, index))


def redacted_data(request: Request, message_id: str, index: int) -> str:
    return _write(_for_reply(REDACTED, request, message_id, index))


def search_content(seed: str) -> str:
    return _write(Seal(SEARCH, crc32(seed.encode())))


@lru_cache(maxsize=2048)  # a loop sends the same seals again with every request
def _read_ours(text: str) -> Seal | None:
    try:
        seal = Seal(*_LAYOUT.unpack(_scrambled(base64.b64decode(text)[12 : 12 + _LAYOUT.size])))
    except ValueError:
        return None
    return seal if _write(seal) == text else None


def read(text: str) -> Seal | None:
    """What one of our seals says, or None for any other string, an altered seal included."""
    return _read_ours(text) if len(text) == _LENGTH and text[8:16] == _MARK else None


def is_genuine(text: str, kind: int) -> bool:
    """An intact seal of ours, or a string that the real API may have issued."""
    if seal := read(text):
        return seal.kind == kind
    return _MARK.lower() not in text.lower() and has_real_shape(text)


def has_real_shape(s: str) -> bool:
    """Long, varied base64. Where it opens like the recorded ones, it is also as long as it says."""
    if len(s) < _SHORTEST:
        return False
    try:
        raw = base64.b64decode(s, validate=True)
    except ValueError:
        return False
    if raw[0] == 0x12 and raw[1] >= 0x80 > raw[2] and raw[3] == 0x0A:
        rest = len(raw) - 3 - (raw[1] & 0x7F) - (raw[2] << 7)
        return rest == 0 or (rest >= 2 and raw[-rest] >= 0x18)
    return len(set(s[:_SHORTEST])) > 32


def binds_thinking(settings: Settings) -> bool:
    """Whether thinking is valid only after the very system prompt, tools and messages that it followed."""
    behaviour = _on_mismatch(settings)
    return behaviour == "error" if behaviour else settings.model.binds_thinking


def _on_mismatch(settings: Settings) -> object:
    return settings.field("thinking", "block_binding", "prefix_mismatch_behavior")


def settings_prints(settings: Settings) -> tuple[int, int, int]:
    """Fingerprints of the model, the system prompt and the tools."""
    prints: tuple[int, int, int] | None = settings.memo.get(settings_prints)
    if prints is None:
        tools = sorted(_sorted_json(_essence(tool)) for tool in settings.tools if not tool.get("defer_loading"))
        system = _sorted_json(_content(settings.data.get("system") or []))
        prints = crc32(settings.model.id.encode()), crc32(system), crc32(b"".join(tools))
        settings.memo[settings_prints] = prints
    return prints


_message_prints: WeakKeyDictionary[Message, bytes] = WeakKeyDictionary()


def extend_history(history: int, message: Message) -> int:
    """The fingerprint of a history with one more message. How blocks are split over messages makes no difference."""
    prints = _message_prints.get(message)
    if prints is None:
        prints = _message_prints[message] = b"".join(
            crc32(_sorted_json([message.role, _essence(block)])).to_bytes(4)
            for block in message.blocks
            if block.get("type") not in THINKING_BLOCKS
        )
    return crc32(prints, history)


def _for_reply(kind: int, request: Request, message_id: str, index: int) -> Seal:
    messages = request.messages
    start = len(messages)
    while start and messages[start - 1].role == "assistant":
        start -= 1
    head = kind, crc32(message_id.encode()), index & 0xFFFF, start < len(messages)
    if not (request.settings.model.binds_thinking or _on_mismatch(request.settings)):
        return Seal(*head)
    history = 0
    for message in messages[:start]:
        history = extend_history(history, message)
    return Seal(*head, True, *settings_prints(request.settings), history)


def _scrambled(payload: bytes) -> bytes:
    """Its own inverse. It only hides runs of zeros, which no real seal has."""
    return (int.from_bytes(payload) ^ _NOISE).to_bytes(_LAYOUT.size)


def _write(seal: Seal) -> str:
    payload = _scrambled(_LAYOUT.pack(*seal))
    body = payload + shake_128(payload).digest(152 - len(payload))
    pieces = (_OPENING, body[:48], body[48:96], body[96:144], body[144:] + b"\x18\x01")
    return base64.b64encode(_MARK_BYTES.join(pieces)).decode()


_NOT_PROMPT = ("cache_control", "caller", "citations", "eager_input_streaming")


def _essence(block: JSON) -> JSON:
    """A block or a tool without the spellings that make no difference to the prompt."""
    return {
        key: _content(value) if key == "content" else _whole_numbers(value)
        for key, value in block.items()
        if value and key not in _NOT_PROMPT and (key, value) != ("type", "custom")
    }


def _content(content: Any) -> Any:
    if type(content) is str:
        return [{"type": "text", "text": content}]
    if type(content) is list:
        return [_content(item) for item in content]
    return _essence(content) if type(content) is dict else content


def _whole_numbers(value: Any) -> Any:
    """JavaScript clients send 2.0 back as 2."""
    if type(value) is dict:
        return {key: _whole_numbers(item) for key, item in value.items()}
    if type(value) is list:
        return [_whole_numbers(item) for item in value]
    return int(value) if type(value) is float and value.is_integer() else value
