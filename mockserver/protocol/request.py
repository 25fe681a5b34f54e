"""A request, split into the parts that an agent sends over and over.

Each turn of a loop repeats the same settings and all earlier messages. `parse` gives the same `Settings` and
`Message` objects back for the same bytes, so each is decoded, checked, weighed and stored once. They are shared:
never change their data. Nothing here judges a request, so the data may have any shape until the rules accept it.
"""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any
from weakref import WeakValueDictionary, ref

import msgspec

from stopreason.protocol.jsontext import JSON, BadJSON, decode, encode, too_deep
from stopreason.protocol.models import Model, find_model

MAX_BODY_BYTES = 32 * 1024 * 1024
MAX_MESSAGES = 100_000


class NotAnObject(BadJSON):
    """The body is JSON, but not an object. The argument is the name of its type."""


class TooManyMessages(Exception):
    """Raised before any of them is decoded."""


class Message:
    """One entry of `messages`. The layers above keep what they work out in `checked`, `weight` and `digest`."""

    __slots__ = ("__weakref__", "blocks", "calls", "checked", "data", "digest", "raw", "results", "role", "weight")

    def __init__(self, raw: bytes) -> None:
        self.raw = raw
        self.data: Any = decode(raw)
        self.checked: Any = None
        self.weight: Any = None
        self.digest: Any = None
        self.calls: tuple[str, ...] = ()  # ids of its `tool_use` blocks
        self.results: tuple[str, ...] = ()  # ids that its `tool_result` blocks answer
        fields = self.data if type(self.data) is dict else {}
        role, content = fields.get("role"), fields.get("content")
        self.role: str = role if type(role) is str else ""
        self.blocks: list[JSON]  # one for each block sent; a string is one text block, and "" is none
        if type(content) is list:
            self.blocks = [block if type(block) is dict else {} for block in content]
            self.calls = _ids(self.blocks, "tool_use", "id")
            self.results = _ids(self.blocks, "tool_result", "tool_use_id")
        else:
            self.blocks = [{"type": "text", "text": content}] if content and type(content) is str else []


def _ids(blocks: list[JSON], kind: str, key: str) -> tuple[str, ...]:
    return tuple([block[key] for block in blocks if block.get("type") == kind and type(block.get(key)) is str])


class Settings:
    """Everything in a request but its messages. `data["messages"]` is `[]` in place of the list that was sent.

    `version` and `has_key` mean nothing unless `headers_known`. The key itself is never kept.
    """

    __slots__ = (
        "__weakref__",
        "betas",
        "data",
        "has_key",
        "headers_known",
        "memo",
        "model",
        "raw",
        "stream",
        "tools",
        "tools_by_name",
        "version",
    )

    def __init__(self, raw: bytes, headers_known: bool, version: str | None, betas: str, has_key: bool) -> None:
        self.raw = raw
        self.data: JSON = decode(raw)
        self.headers_known, self.version, self.has_key = headers_known, version, has_key
        self.betas = frozenset(name for name in map(str.strip, betas.split(",")) if name)
        model, tools = self.data.get("model"), self.data.get("tools")
        self.model: Model = find_model(model if type(model) is str else "")
        self.stream = self.data.get("stream") is True
        self.tools: list[JSON] = [tool if type(tool) is dict else {} for tool in tools] if type(tools) is list else []
        self.tools_by_name = {tool["name"]: tool for tool in self.tools if type(tool.get("name")) is str}
        self.memo: dict[Any, Any] = {}  # what the layers above work out from these settings alone

    def field(self, *path: str) -> Any:
        """A nested field, or None if any level is missing or is not an object."""
        value: Any = self.data
        for key in path:
            value = value.get(key) if type(value) is dict else None
        return value

    def with_data(self, data: JSON) -> Settings:
        """Other fields under the same headers."""
        return _settings((encode(data), self.headers_known, self.version, ",".join(sorted(self.betas)), self.has_key))


class Request:
    __slots__ = ("messages", "settings")

    def __init__(self, settings: Settings, messages: list[Message]) -> None:
        self.settings = settings
        self.messages = messages

    @property
    def body(self) -> JSON:
        """The request as sent. Its values are shared with other requests: read only."""
        if not self.messages:
            return self.settings.data
        return {**self.settings.data, "messages": [message.data for message in self.messages]}

    def tools_by_name(self) -> dict[str, JSON]:
        """The tools on offer once system messages have added and removed some."""
        tools = declared = self.settings.tools_by_name
        for block in (block for message in self.messages if message.role == "system" for block in message.blocks):
            match block:
                case {"type": "tool_addition", "tool": {"definition": {"name": str(name)} as definition}}:
                    declared, tools = declared | {name: definition}, tools | {name: definition}
                case {"type": "tool_addition", "tool": {"name": str(name)}} if name in declared:
                    tools = tools | {name: declared[name]}
                case {"type": "tool_removal", "tool": {"name": str(name)}}:
                    tools = {other: tool for other, tool in tools.items() if other != name}
        return tools


type _SettingsKey = tuple[bytes, bool, str | None, str, bool]
type _Parts = tuple[JSON, list[Any]]  # the settings, and each message as a `Message` or as its bytes

_LONG = 16 * 1024  # bytes, from which it pays to look for the messages of the request before
_UNSETTLED = 4  # its last messages, which lose their cache markers
_MARKER = encode(os.urandom(16).hex())  # no client can know it

# Splits the body one level down and leaves the rest as undecoded slices.
_split = msgspec.json.Decoder(dict[str, list[msgspec.Raw] | dict[str, msgspec.Raw] | str | int | float | bool | None])

# Weak, so a part lives just as long as some transcript holds it.
_known_messages: dict[bytes, ref[Message]] = {}  # a WeakValueDictionary would double the cost of a new message
_known_settings: WeakValueDictionary[_SettingsKey, Settings] = WeakValueDictionary()
_previous: tuple[_SettingsKey, Request] | None = None


def parse(body: bytes, headers: Mapping[str, str] | None = None, max_messages: int | None = None) -> Request:
    """Raises `BadJSON` or `TooManyMessages`. Header names are in lower case, and `None` means unknown headers."""
    global _previous
    previous = _previous
    before = previous[1].messages if previous else []
    fields, messages = (len(body) > _LONG and _split_around(body, before[1:-_UNSETTLED])) or _split_whole(body)
    if max_messages and len(messages) > max_messages:
        raise TooManyMessages
    if headers is None:
        key: _SettingsKey = (encode(fields), False, None, "", False)
    else:
        has_key = bool(headers.get("x-api-key") or headers.get("authorization"))
        key = (encode(fields), True, headers.get("anthropic-version"), headers.get("anthropic-beta", ""), has_key)
    # Comparing with the request before is several times cheaper than hashing, and usually matches.
    settings = previous[1].settings if previous and previous[0] == key else _settings(key)
    for at, each in enumerate(messages):
        if type(each) is not Message:
            raw = bytes(each)
            messages[at] = before[at] if at < len(before) and before[at].raw == raw else _message(raw)
    request = Request(settings, messages)
    _previous = key, request
    return request


def _split_whole(body: bytes) -> _Parts:
    try:
        fields = _split.decode(body)
    except RecursionError:
        raise too_deep() from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        value = decode(body)
        raise (BadJSON(str(error)) if type(value) is dict else NotAnObject(type(value).__name__)) from None
    slices = fields.get("messages")
    if type(slices) is not list:
        return fields, []
    fields["messages"] = []
    return fields, slices


def _split_around(body: bytes, known: list[Message]) -> _Parts | None:
    """If the body has these messages in a row, they are not read again: a marker stands in for them in the split."""
    start = body.find(known[0].raw) if known else -1
    if start < 0:
        return None
    comma = b", " if body.startswith(b", ", start + len(known[0].raw)) else b","
    run = comma.join([message.raw for message in known])
    if not body.startswith(run, start):
        return None
    try:
        fields, slices = _split_whole(b"".join((body[:start], _MARKER, body[start + len(run) :])))
        at = slices.index(msgspec.Raw(_MARKER))
    except ValueError:  # they stand somewhere else, or the body is broken and the error needs its true place
        return None
    slices[at : at + 1] = known
    return fields, slices


def request_of(body: JSON, headers: Mapping[str, str] | None = None) -> Request:
    return parse(encode(body), headers)


def message_of(data: JSON) -> Message:
    return _message(encode(data))


def _message(raw: bytes) -> Message:
    known = _known_messages.get(raw)
    if known is None or (message := known()) is None:
        message = Message(raw)
        _known_messages[raw] = ref(message, partial(_known_messages.pop, raw))
    return message


def _settings(key: _SettingsKey) -> Settings:
    settings = _known_settings.get(key)
    if settings is None:
        settings = _known_settings[key] = Settings(*key)
    return settings
