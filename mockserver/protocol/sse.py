"""Reading an event stream: bytes to events, and events to the message that the SDK would build from them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

lazy from jiter import from_json

from stopreason.protocol.content import CALLS
from stopreason.protocol.jsontext import JSON, BadJSON, check_nesting, decode

_FRAME_END = re.compile(rb"\n\n|\r\n\r\n|\r\r")
# delta type: the field that holds its piece
PIECES = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}


def frames(raw: bytes) -> list[bytes]:
    """Each event's bytes with its closing blank line, then any unfinished rest. Joined, they are `raw` again."""
    ends = [0, *(match.end() for match in _FRAME_END.finditer(raw)), len(raw)]
    return [raw[start:end] for start, end in pairwise(ends) if start < end]


def events(raw: bytes) -> list[JSON]:
    """The data of each event. As in the SDK, a last event with no blank line after it never arrived."""
    return [event for frame in _FRAME_END.split(raw)[:-1] if (event := event_of(frame)) is not None]


def event_of(frame: bytes) -> JSON | None:
    """The data of one frame, or `None` for a comment, `[DONE]` or anything else that is not a JSON object."""
    name, lines = b"", []
    for line in frame.splitlines():
        if line.startswith(b"data:"):
            lines.append(line[5:])
        elif line.startswith(b"event:"):
            name = line[6:].strip()
    data = b"\n".join(lines)
    try:
        event = decode(data)
    except BadJSON:
        event = None
    if name == b"error":
        error = event.get("error", event) if type(event) is dict else None
        if type(error) is not dict:
            error = {"type": "api_error", "message": data.decode(errors="replace").strip()}
        return {**(event if type(event) is dict else {}), "type": "error", "error": error}
    if type(event) is not dict:
        return None
    if name:
        event.setdefault("type", name.decode(errors="replace"))
    return event


@dataclass(slots=True)
class Stream:
    """What a stream came to. Block numbers are the events' `index`."""

    message: JSON | None = None  # as far as it got; `None` if there was no `message_start`
    error: JSON | None = None  # the `error` member of the event that ended it
    complete: bool = False  # `message_stop` arrived
    open_blocks: set[int] = field(default_factory=set)  # started and never stopped
    cut_json: dict[int, str] = field(default_factory=dict)  # the text of each tool input that is not whole JSON


def accumulate(stream_events: Iterable[JSON], *, keep_cut_strings: bool = False) -> Stream:
    """Never raises, and leaves the events as they were: one that makes no sense where it stands is passed over.

    A cut tool input is the part that parses. Under the fine-grained tool streaming beta the SDK also keeps a string
    that was cut, which is `keep_cut_strings`.
    """
    stream = Stream()
    blocks: dict[int, JSON] = {}
    pieces: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    unfinished: list[int] = []
    for event in stream_events:
        kind, index, message = event.get("type"), event.get("index"), stream.message
        if kind == "error":
            stream.error = _object(event.get("error"))
            break
        if message is None:
            if kind == "message_start":
                stream.message = dict(_object(event.get("message")))
                given = stream.message.get("content")
                blocks.update(enumerate(map(dict, map(_object, given if type(given) is list else ()))))
        elif kind == "message_delta":
            _finish(message, event)
        elif kind == "message_stop":
            stream.complete = True
        elif type(index) is not int:
            continue
        elif kind == "content_block_start":
            block = blocks[index] = dict(_object(event.get("content_block")))
            stream.open_blocks.add(index)
            if type(block.get("citations")) is list:
                block["citations"] = list(block["citations"])
            if block.get("type") == "fallback":
                message["model"] = _object(block.get("to")).get("model", message.get("model"))
        elif index not in blocks:
            continue
        elif kind == "content_block_delta":
            _apply(_object(event.get("delta")), blocks[index], pieces[index])
        elif kind == "content_block_stop":
            stream.open_blocks.discard(index)
            if event.get("incomplete"):
                unfinished.append(index)
    if stream.message is None:
        return stream
    for index, parts in pieces.items():
        block = blocks[index]
        for name, texts in parts.items():
            text = "".join(texts)
            if name != "partial_json":
                if block.get("type") == name:
                    block[name] = f"{block.get(name) or ''}{text}"
            elif text and block.get("type") in CALLS:
                try:
                    block["input"] = decode(text.encode())
                except BadJSON:
                    stream.cut_json[index] = text
                    block["input"] = partial_input(text, keep_cut_strings=keep_cut_strings)
    left_out = set(unfinished)
    stream.message["content"] = [block for index, block in blocks.items() if index not in left_out]
    if unfinished:
        # A block that starts later, such as a fallback model's, takes the unfinished one's place.
        last = unfinished[-1]
        partial_json = "".join(pieces[last]["partial_json"])
        stream.message["incomplete_content"] = _incomplete(blocks[last], partial_json) if last == max(blocks) else []
    return stream


def partial_input(text: str, *, keep_cut_strings: bool = False) -> JSON:
    """The input that the SDK shows for a tool call whose JSON was cut."""
    try:
        value = from_json(
            text.encode(), allow_inf_nan=False, partial_mode="trailing-strings" if keep_cut_strings else True
        )
        check_nesting(value)
    except ValueError:
        return {}
    return _object(value)


def _object(value: Any) -> JSON:
    return value if type(value) is dict else {}


def _apply(delta: JSON, block: JSON, pieces: dict[str, list[str]]) -> None:
    kind = delta.get("type")
    if type(kind) is str and (name := PIECES.get(kind)):
        if type(piece := delta.get(name)) is str:
            pieces[name].append(piece)
    elif kind == "citations_delta":
        if type(block.get("citations")) is not list:
            block["citations"] = []
        block["citations"].append(delta.get("citation"))
    elif kind in ("signature_delta", "compaction_delta"):
        block.update((name, value) for name, value in delta.items() if name != "type")


def _finish(message: JSON, event: JSON) -> None:
    for name, value in _object(event.get("delta")).items():
        if value is not None or name != "container":
            message[name] = value
    for name in ("context_management", "input_transformations"):
        if event.get(name) is not None:
            message[name] = event[name]
    # The counts are totals, so they replace those of `message_start`.
    totals = {name: count for name, count in _object(event.get("usage")).items() if count is not None}
    message["usage"] = _object(message.get("usage")) | totals


def _incomplete(block: JSON, partial_json: str) -> list[JSON]:
    kind = block.get("type")
    item = {name: value for name, value in block.items() if name not in ("signature", "input", "id")}
    item["type"] = f"incomplete_{kind}"
    if kind in CALLS:
        return [item | {"tool_use_id": block.get("id"), "partial_json": partial_json}]
    if kind == "text":
        return [item | {"citations": block.get("citations") or None}]
    return [item] if kind == "thinking" else []
