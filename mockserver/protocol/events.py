"""A message as the event stream that the API would send for it."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import cycle

from stopreason.protocol.content import CALLS, input_json, is_from_code
from stopreason.protocol.jsontext import JSON, encode

# How a block's text or JSON is split: into that many deltas, into pieces of these lengths in rotation, or as usual.
type Chunking = int | tuple[int, ...] | None

PING = b'event: ping\ndata: {"type": "ping"}\n\n'

_USUAL_TEXT = (3, 9, 14, 5, 27, 9, 41, 6, 73)
_USUAL_JSON = (5, 3, 9, 7, 11, 4)
_USUAL_MOST_DELTAS = 1000  # SDKs re-parse a call's JSON at each delta, so long blocks get longer pieces

# The API puts 0 to 15 spaces before each event's closing brace.
_ENDINGS = [b" " * spaces + b"}\n\n" for spaces in (5, 12, 0, 9, 3, 14, 7, 1, 10, 15, 4, 8, 13, 2, 11, 6)]

_LATE_USAGE = ("output_tokens_details", "server_tool_use", "iterations", "fallback_credit")
_DELTA_USAGE = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens", *_LATE_USAGE)
_STOP_FIELDS = ("stop_reason", "stop_sequence", "stop_details")
_LATE_FIELDS = (*_STOP_FIELDS, "context_management")
_DELTA_FIELDS = (*_STOP_FIELDS, "container")


def frame(event: JSON) -> bytes:
    data = encode(event)
    return b"event: %b\ndata: %b%b" % (event["type"].encode(), data[:-1], _ENDINGS[len(data) % 16])


_MESSAGE_STOP = frame({"type": "message_stop"})


def frames(message: JSON, chunking: Chunking = None, partial_json: str | None = None, replayed: int = 0) -> list[bytes]:
    """One frame for each event.

    `partial_json` is what was produced of the last block, a call that was cut. The first `replayed` characters of the
    first block repeat the reply that this one resumes.
    """
    return [_start(message), *_content_frames(message, chunking, partial_json, replayed), _end(message), _MESSAGE_STOP]


class StreamWriter:
    """Joins `frames`. A tail says the same again under other ids and counts, so its blocks are framed only once."""

    def __init__(self) -> None:
        self._last: tuple[object, object, bytes] = None, None, b""

    def write(self, message: JSON, chunking: Chunking, partial_json: str | None, replayed: int) -> bytes:
        content, manner = message.get("content"), (chunking, partial_json, replayed, message.get("incomplete_content"))
        if content is not self._last[0] or manner != self._last[1]:
            self._last = content, manner, b"".join(_content_frames(message, chunking, partial_json, replayed))
        return b"".join((_start(message), self._last[2], _end(message), _MESSAGE_STOP))


def _content_frames(message: JSON, chunking: Chunking, partial_json: str | None, replayed: int) -> list[bytes]:
    out: list[bytes] = []
    content = message.get("content") or []
    for index, block in enumerate(content):
        left_open = partial_json is not None and index == len(content) - 1
        out += _block_frames(index, block, chunking, partial_json if left_open else None, 0 if index else replayed)
        if not left_open:
            out.append(_block_stop(index))
    for unfinished in message.get("incomplete_content") or ():
        again = 0 if content else replayed
        out += _block_frames(len(content), _as_block(unfinished), chunking, unfinished.get("partial_json"), again)
        out.append(frame({"type": "content_block_stop", "index": len(content), "incomplete": True}))
    if out:
        out.insert(1, PING)
    return out


def _start(message: JSON) -> bytes:
    usage = dict(message.get("usage") or {})
    usage["output_tokens"] = 1 if usage.get("output_tokens") else 0
    for key in usage.keys() & _LATE_USAGE:
        del usage[key]
    opening = {**message, "content": [], "usage": usage}
    for key in _LATE_FIELDS:
        if opening.get(key):
            opening[key] = None
    if "incomplete_content" in opening:
        opening["incomplete_content"] = []
    return frame({"type": "message_start", "message": opening})


def _end(message: JSON) -> bytes:
    usage = message.get("usage") or {}
    closing = {
        "type": "message_delta",
        "delta": {key: message[key] for key in _DELTA_FIELDS if key in message},
        "usage": {key: usage[key] for key in _DELTA_USAGE if key in usage},
    }
    if message.get("context_management"):
        closing["context_management"] = message["context_management"]
    return frame(closing)


def _as_block(unfinished: JSON) -> JSON:
    block = {"id" if key == "tool_use_id" else key: value for key, value in unfinished.items() if key != "partial_json"}
    return block | {"type": unfinished["type"].removeprefix("incomplete_")}


def _block_frames(index: int, block: JSON, chunking: Chunking, partial_json: str | None, replayed: int) -> list[bytes]:
    def start(**blanks: object) -> bytes:
        return frame({"type": "content_block_start", "index": index, "content_block": block | blanks})

    def delta(**fields: object) -> bytes:
        return frame({"type": "content_block_delta", "index": index, "delta": fields})

    def deltas(kind: str, key: str, text: str) -> tuple[bytes, ...]:
        if not replayed:
            return _deltas(index, kind, key, text, chunking)
        again = {"type": "content_block_delta", "index": index, "delta": {"type": kind, key: text[:replayed]}}
        return frame(again | {"replayed": True}), *_deltas(index, kind, key, text[replayed:], chunking)

    kind = block.get("type")
    if kind == "text":
        text = deltas("text_delta", "text", block.get("text") or "")
        if not block.get("citations"):
            return [start(text=""), *text]
        cited = [delta(type="citations_delta", citation=citation) for citation in block["citations"]]
        return [start(citations=[], text=""), *cited, *text]
    if kind == "thinking":
        thought = deltas("thinking_delta", "thinking", block.get("thinking") or "")
        signed = [delta(type="signature_delta", signature=block["signature"])] if block.get("signature") else []
        return [start(thinking="", signature=""), *(thought or [delta(type="thinking_delta", thinking="")]), *signed]
    if kind in CALLS and (partial_json is not None or kind != "tool_use" or not is_from_code(block)):
        arguments = input_json(block) if partial_json is None else partial_json
        pieces = deltas("input_json_delta", "partial_json", arguments)
        return [start(input={}), delta(type="input_json_delta", partial_json=""), *pieces]
    if kind == "compaction":
        summary = {key: block[key] for key in ("content", "encrypted_content") if key in block}
        return [start(**dict.fromkeys(summary)), delta(type="compaction_delta", **summary)]
    return [start()]


@lru_cache(maxsize=256)
def _block_stop(index: int) -> bytes:
    return frame({"type": "content_block_stop", "index": index})


@lru_cache(maxsize=16)  # a tail, or a script that runs once for each conversation, says the same thing again
def _deltas(index: int, kind: str, key: str, text: str, chunking: Chunking) -> tuple[bytes, ...]:
    head = f'event: content_block_delta\ndata: {{"type":"content_block_delta","index":{index},'
    template = f'{head}"delta":{{"type":"{kind}","{key}":%b}}%b'.encode()
    pieces = _split(text, chunking, _USUAL_JSON if key == "partial_json" else _USUAL_TEXT)
    return tuple(map(template.__mod__, zip(map(encode, pieces), cycle(_ENDINGS))))


def _split(text: str, chunking: Chunking, usual: Sequence[int]) -> Iterator[str]:
    length = len(text)
    if isinstance(chunking, int):
        count = min(chunking, length)
        yield from (text[length * i // count : length * (i + 1) // count] for i in range(count))
        return
    stretch = 1 + length * len(usual) // (sum(usual) * _USUAL_MOST_DELTAS)
    sizes = cycle(chunking or [size * stretch for size in usual])
    position = 0
    while position < length:
        yield text[position : (position := position + next(sizes))]
