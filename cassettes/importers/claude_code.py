"""Claude Code transcripts: a tree of lines, in which one reply is often several and much is bookkeeping."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from stopreason.cassettes.cassette import Cassette
from stopreason.cassettes.exchange import Exchange
from stopreason.cassettes.importers.rebuilding import blocks_of, ids_of, rebuilt_request, set_error, set_reply
from stopreason.cassettes.importers.records import Source, at, text_at
from stopreason.cassettes.importers.traffic import timestamp
from stopreason.cassettes.splicing import Spliced, extended
from stopreason.protocol.jsontext import JSON, BadJSON, decode, encode

_ERROR_TEXT = re.compile(r"API Error:? \(?(\d{3})\b[^{]*(\{.*\})?", re.DOTALL)
_STATUSES = {
    "invalid_request": 400,
    "authentication_failed": 401,
    "billing_error": 402,
    "rate_limit": 429,
    "server_error": 500,
}


@dataclass(eq=False)
class _Reply:
    """All the lines that share a message id."""

    first: _Line
    fields: JSON = field(default_factory=dict)
    blocks: dict[bytes, JSON] = field(default_factory=dict)  # by their text, as a resumed session repeats lines
    history: Spliced | None = None  # up to and including this reply


@dataclass(eq=False)
class _Line:
    number: int
    record: JSON
    parent: _Line | None  # the nearest that is a user's line or a reply's
    blocks: list[JSON]
    reply: _Reply | None = None


class _Transcript:
    def __init__(self, records: list[JSON]) -> None:
        self.replies: dict[str, _Reply] = {}
        self.results: dict[str, list[tuple[int, JSON]]] = defaultdict(list)  # by call id, with their line's number
        self.latest: dict[bytes, _Line | None] = {}  # in the main conversation, and in each subagent's
        self.has_gaps = False  # a line names a parent that is not there
        self._by_uuid: dict[str, _Line | None] = {}
        for number, record in enumerate(records):
            self._add(number, record)

    def _add(self, number: int, record: JSON) -> None:
        uuid, message = text_at(record, "uuid"), record.get("message")
        role = at(message, "role") or record.get("type")
        chain = encode([bool(record.get("isSidechain")), record.get("agentId"), record.get("parent_tool_use_id")])
        line = _Line(number, record, None, blocks_of(message))
        if (known := self._by_uuid.get(uuid)) and known.blocks == line.blocks:
            return
        results = [block for block in line.blocks if block.get("type") == "tool_result"]
        is_root = record.get("parentUuid", "") is None and role != "assistant" and not results
        if not is_root and record.get("subtype") != "compact_boundary":
            line.parent = self._by_uuid.get(text_at(record, "parentUuid"), self.latest.get(chain))
            self.has_gaps |= bool(record.get("parentUuid")) and text_at(record, "parentUuid") not in self._by_uuid
        tip: _Line | None = line
        if role == "assistant" and type(message) is dict:
            line.reply = self.replies.setdefault(text_at(message, "id") or f"line {number}", _Reply(line))
            line.reply.fields |= {name: value for name, value in message.items() if value is not None}
            line.reply.blocks |= {encode(block): block for block in line.blocks}
            if record.get("isApiErrorMessage"):  # shown to the user, and never sent back
                tip = line.parent
        elif role == "user" and line.blocks:
            for block in results:
                self.results[text_at(block, "tool_use_id")].append((number, block))
        elif uuid:
            tip = line.parent
        else:
            return
        if uuid:
            self._by_uuid[uuid] = tip
        if tip is line or record.get("subtype") == "compact_boundary":
            self.latest[chain] = tip

    def history(self, line: _Line | None, before: int) -> Spliced:
        """The messages that a request would have, if it were sent at line `before` with `line` as its last."""
        path = []
        while line and not line.reply:
            path.append(line)
            line = line.parent
        reply = line.reply if line else None
        numbered = [(each.number, block) for each in reversed(path) for block in each.blocks]
        results = [pair for pair in numbered if pair[1].get("type") == "tool_result"]
        # The results of parallel calls hang from different lines of the reply, so one path misses some.
        answered = {text_at(block, "tool_use_id") for _, block in results}
        for call in ids_of(list(reply.blocks.values()), "tool_use") if reply else ():
            if call not in answered:
                results += [pair for pair in self.results.get(call, ()) if pair[0] < before][-1:]
        blocks = [block for _, block in sorted(results, key=lambda pair: pair[0])]
        blocks += [block for _, block in numbered if block.get("type") != "tool_result"]
        typed = text_at(path[0].record, "message", "content") if len(path) == len(blocks) == 1 else ""
        earlier = reply.history if reply else None
        return extended(earlier or [], [{"role": "user", "content": typed or blocks}] if blocks else [])


def read(source: Source) -> Cassette | None:
    if not any(
        item.get("type") in ("user", "assistant") and type(item.get("message")) is dict for item in source.objects
    ):
        return None
    transcript = _Transcript(source.objects)
    if transcript.has_gaps:
        source.refuse_holes()
    cassette = Cassette(format="Claude Code transcript")
    inferred = 0
    for number, reply in enumerate(transcript.replies.values()):
        record, blocks, model = reply.first.record, list(reply.blocks.values()), text_at(reply.fields, "model")
        history = transcript.history(reply.first.parent, reply.first.number)
        reply.history = extended(history, [{"role": "assistant", "content": blocks}])
        is_made_up = model == "<synthetic>"
        exchange = rebuilt_request({"model": model} if model and not is_made_up else {}, history)
        if not history:
            exchange.request = None
        exchange.started = timestamp(at(reply.first.parent and reply.first.parent.record, "timestamp"))
        if request_id := text_at(record, "requestId"):
            exchange.response_headers["request-id"] = request_id
        if record.get("isApiErrorMessage"):
            _set_failure(exchange, record, text_at(blocks, 0, "text"))
        elif is_made_up:
            continue
        else:
            inferred += "stop_reason" not in reply.fields
            set_reply(exchange, blocks, number, **{name: reply.fields.get(name) for name in _REPLY_FIELDS})
        cassette.exchanges.append(exchange)
    cassette.notes.append("Requests are rebuilt from the transcript, which has no system prompt, tools or settings.")
    if inferred:
        cassette.notes.append(f"The stop reason of {inferred} of the replies is inferred from their blocks.")
    sent = {reply.first.parent for reply in transcript.replies.values()}
    for line in transcript.latest.values():
        if line is None or line.reply or line in sent:
            continue
        if not _add_last_request(cassette, transcript.history(line, len(source.objects))):
            cassette.notes.append(
                "The user's lines after the last reply are left out: nothing shows that they were sent."
            )
    return cassette


_REPLY_FIELDS = (
    "id",
    "model",
    "stop_reason",
    "stop_sequence",
    "stop_details",
    "usage",
    "container",
    "context_management",
)


def _add_last_request(cassette: Cassette, history: Spliced) -> bool:
    """A full set of results is sent at once. Anything else, such as an interruption, waits for the user."""
    calls, last = (blocks_of(at(history.items(), position)) for position in (-2, -1))
    if sorted(ids_of(calls, "tool_use")) != sorted(text_at(block, "tool_use_id") for block in last):
        return False
    cassette.exchanges.append(rebuilt_request({}, history))
    return True


def _set_failure(exchange: Exchange, record: JSON, text: str) -> None:
    told = _ERROR_TEXT.search(text)
    status = record.get("apiErrorStatus") or (int(told[1]) if told else _STATUSES.get(text_at(record, "error")))
    if type(status) is not int:
        exchange.dropped = re.search("connection|timed out", text, re.IGNORECASE) is not None
        return
    try:
        body = decode(told[2].encode()) if told and told[2] else None
    except BadJSON:
        body = None
    set_error(exchange, status, text_at(body, "error", "message") or text, text_at(body, "error", "type"))
