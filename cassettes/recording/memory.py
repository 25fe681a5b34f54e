"""The last conversations, within a budget, with each message held once. The caller does the locking."""

import time
from collections import OrderedDict, deque
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import takewhile
from operator import eq
from uuid import uuid4

import msgspec

from stopreason.cassettes.exchange import Exchange
from stopreason.protocol.jsontext import JSON, BadJSON, decode, encode
from stopreason.protocol.redaction import credentials

# What Python spends on top of the bytes, measured with tracemalloc and rounded up.
_PER_EXCHANGE, _PER_PART, _PER_REFERENCE, _PER_CHUNK, _PER_HEADER = 2000, 200, 16, 130, 220

_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_items = msgspec.json.Decoder(list[msgspec.Raw]).decode


@dataclass(frozen=True, slots=True)
class Kept:
    """An exchange with its request in parts. Its messages are `shared` of the previous one's, and then `added`."""

    reply: Exchange
    settings: tuple[tuple[str, bytes], ...]
    shared: int
    added: tuple[bytes, ...]
    links: tuple[Hashable, ...]

    def parts(self) -> list[bytes]:
        return [*(value for _, value in self.settings), *self.added]

    def overhead(self) -> int:
        reply = self.reply
        size = _PER_EXCHANGE + len(reply.body) + len(reply.malformed_request or b"") + _PER_CHUNK * len(reply.timing)
        headers = len(reply.request_headers) + len(reply.response_headers) + len(self.settings)
        return size + _PER_HEADER * headers + _PER_REFERENCE * len(self.added)


@dataclass(eq=False)
class Conversation:
    name: str = field(default_factory=lambda: f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{uuid4().hex[:8]}")
    kept: deque[Kept] = field(default_factory=deque)
    latest: list[bytes] = field(default_factory=list)  # the messages of the last request
    forgotten: int = 0
    failure: str = ""  # of the last exchange
    unclaimed_at: float = 0  # when it last went on outside any `watch` block


class Memory:
    """The conversation that has been idle longest goes first; of the last one left, its earliest exchanges."""

    def __init__(self, max_bytes: int, max_conversations: int) -> None:
        self.conversations: OrderedDict[Conversation, None] = OrderedDict()
        self.size = 0
        self._max_bytes, self._max_conversations = max_bytes, max_conversations
        self._parts: dict[bytes, tuple[bytes, int]] = {}  # the one copy, and how many hold it
        self._links: dict[Hashable, Conversation] = {}

    def add(self, body: bytes, exchange: Exchange) -> Conversation:
        """`exchange` has no request: that is `body`. Call `trim` afterwards."""
        settings, messages = _split(body)
        followed = filter(None, map(self._links.get, _leads(body, settings, messages)))
        conversation = next(followed, None) or Conversation()
        shared = sum(takewhile(bool, map(eq, conversation.latest, messages, strict=False)))
        servers = {"mcp_servers": decode(settings["mcp_servers"])} if "mcp_servers" in settings else None
        kept = Kept(
            # A copy, which is without the parsed reply that `exchange` has cached.
            replace(
                exchange,
                secrets=exchange.secrets | credentials({}, servers),
                malformed_request=None if settings else body,
            ),
            tuple((name, self._hold(value)) for name, value in settings.items()),
            shared,
            tuple(map(self._hold, messages[shared:])),
            _links(body, messages, exchange),
        )
        self.size += kept.overhead()
        self._links.update(dict.fromkeys(kept.links, conversation))
        conversation.kept.append(kept)
        conversation.latest[shared:] = kept.added
        self.conversations[conversation] = None
        self.conversations.move_to_end(conversation)
        return conversation

    def trim(self) -> None:
        while self.conversations and (self.size > self._max_bytes or len(self.conversations) > self._max_conversations):
            oldest = next(iter(self.conversations))
            if len(self.conversations) == 1 and len(oldest.kept) > 1:
                self._forget_first(oldest)
                continue
            del self.conversations[oldest]
            oldest.latest = []
            while oldest.kept:
                self._release(oldest.kept.pop(), oldest)

    def _forget_first(self, conversation: Conversation) -> None:
        first, second = conversation.kept.popleft(), conversation.kept[0]
        inherited = first.added[: second.shared]
        conversation.kept[0] = replace(second, shared=0, added=inherited + second.added)
        self._release(replace(first, added=first.added[second.shared :]), conversation)
        conversation.forgotten += 1

    def _hold(self, part: bytes) -> bytes:
        part, holders = self._parts.get(part, (part, 0))
        self._parts[part] = part, holders + 1
        if not holders:
            self.size += len(part) + _PER_PART
        return part

    def _release(self, kept: Kept, conversation: Conversation) -> None:
        self.size -= kept.overhead()
        for link in kept.links:
            if self._links.get(link) is conversation:
                del self._links[link]
        for part in kept.parts():
            holders = self._parts.pop(part)[1] - 1
            if holders:
                self._parts[part] = part, holders
            else:
                self.size -= len(part) + _PER_PART


def exchanges(conversation: Iterable[Kept]) -> Iterator[Exchange]:
    """With their requests put together again."""
    value = cache(decode)
    messages: list[bytes] = []
    for kept in conversation:
        messages[kept.shared :] = kept.added
        try:
            request = {name: value(raw) for name, raw in kept.settings}
            request |= {"messages": list(map(value, messages))} if messages else {}
        except BadJSON:  # half of a surrogate pair, say, which may be the very fault
            fields = {name: msgspec.Raw(raw) for name, raw in kept.settings}
            yield replace(kept.reply, malformed_request=encode(fields | {"messages": list(map(msgspec.Raw, messages))}))
        else:
            yield replace(kept.reply, request=request or None)


def _split(body: bytes) -> tuple[dict[str, bytes], list[bytes]]:
    """The fields and the messages of a request, still as JSON text."""
    try:
        fields = _fields(body)
    except msgspec.DecodeError:
        return {}, []
    try:
        messages = list(map(bytes, _items(fields.get("messages", b"[]"))))
    except msgspec.DecodeError:
        messages = []
    return {name: b"[]" if messages and name == "messages" else bytes(raw) for name, raw in fields.items()}, messages


def _links(body: bytes, messages: list[bytes], exchange: Exchange) -> tuple[Hashable, ...]:
    """The marks by which a later request shows that it follows this exchange."""
    reply = exchange.message
    if reply is None or exchange.dropped:
        return (hash(body),)  # a retry
    return str(reply.get("id")), _round(_object(messages[-1]) if messages else {}, reply)


def _leads(body: bytes, settings: dict[str, bytes], messages: list[bytes]) -> Iterator[Hashable]:
    """The marks that a request shows. Its last round will do, so a trimmed or compacted history is followed too."""
    if previous := _object(settings.get("thread", b"{}")).get("previous_message_id"):
        yield str(previous)
    for position in reversed(range(1, len(messages))):
        if (message := _object(messages[position])).get("role") == "assistant":
            yield _round(_object(messages[position - 1]), message)
            break
    yield hash(body)


def _round(prompt: JSON, reply: JSON) -> Hashable:
    """The same however the two are spelled, and wherever the cache marks are."""
    calls = tuple(str(block.get("id")) for block in _blocks(reply) if block.get("type") == "tool_use")
    return hash(calls or (_text(prompt), _text(reply)))


def _text(message: JSON) -> str:
    return "".join(str(block.get("text") or block.get("tool_use_id") or "") for block in _blocks(message)).strip()


def _blocks(message: JSON) -> list[JSON]:
    content = message.get("content")
    return [block for block in content if type(block) is dict] if type(content) is list else [{"text": content}]


def _object(raw: bytes) -> JSON:
    try:
        value = decode(raw)
    except BadJSON:
        return {}
    return value if type(value) is dict else {}
