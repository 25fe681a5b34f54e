"""A transcript as steps, each with only what its request added to the conversation that it continues."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache
from itertools import compress, count
from operator import is_not

from msgspec import json

from stopreason.checks import Finding
from stopreason.protocol.content import CALLS
from stopreason.protocol.jsontext import JSON
from stopreason.protocol.request import Message
from stopreason.report.arrival import arrived
from stopreason.report.marks import mark, reach
from stopreason.report.steps import Entry, Step
from stopreason.report.text import counted
from stopreason.transcript import Exchange, Transcript


def timeline(transcript: Transcript, findings: Sequence[Finding] = ()) -> list[Step]:
    """The findings' faults are marked, and their requests are spelled out as far back as the fault lies."""
    weaver = _Weaver()
    faults: dict[int | None, list[Finding]] = {}
    for finding in findings:
        faults.setdefault(finding.exchange, []).append(finding)
    exchanges = list(transcript.exchanges)
    steps = [weaver.add(exchange, reach(exchange, faults.get(exchange.number, []))) for exchange in exchanges]
    for step in steps:
        for finding in faults.get(step.exchange.number, ()):
            mark(step, finding)
    return steps


def _gist(block: JSON) -> int:
    """What stays the same when a block is sent again: SDKs add null and default fields, and cache marks move."""
    kept = {key: value for key, value in block.items() if value and key not in ("cache_control", "caller")}
    return hash(json.encode(kept, order="sorted"))


def _blocks(message: Message) -> list[JSON]:
    """At least one, so that an empty or malformed message has a line too."""
    if message.blocks:
        return message.blocks
    is_empty = message.role and len(message.data) == 2 and message.data.get("content") in ("", [])
    return [{"type": "text", "text": ""} if is_empty else {"type": "message", "as sent": message.data}]


def _entries(step: Step, indices: Iterable[int]) -> list[Entry]:
    messages = step.messages
    return [
        Entry(step.exchange.number, messages[index].role, block, (index, position))
        for index in indices
        for position, block in enumerate(_blocks(messages[index]))
    ]


def _omission(parent: Step, added: list[Entry]) -> str:
    """What a request leaves out of the reply that it follows."""
    number = parent.exchange.number
    if not added:
        return f"same messages as request {number}"
    echoed = {_gist(entry.block) for entry in added if entry.role == "assistant"}
    lost = [entry for entry in parent.replied if _gist(entry.block) not in echoed]
    if not lost or not parent.exchange.delivered:
        return ""
    if not echoed:
        return f"reply {number} is not sent back"
    kinds = dict.fromkeys(str(entry.block.get("type")) for entry in lost)
    return f"reply {number} is sent back with {', '.join(kinds)} missing or changed"


class _Weaver:
    """Works out which earlier exchange each request continues, looking no further back in it than it has to."""

    def __init__(self) -> None:
        self._conversations = count(1)
        self._by_ending: dict[Hashable, Step] = {}
        self._by_call: dict[str, Step] = {}
        self._calls: dict[str, list[Entry]] = {}
        self._key = cache(lambda message: hash((message.role, *map(_gist, _blocks(message)))))
        self._shown: set[int] = set()  # the keys of messages
        self._replied: set[int] = set()  # the gists of blocks

    def add(self, exchange: Exchange, reach: int | None) -> Step:
        """`reach` is the first message that has to be shown, for a refused request."""
        step = Step(exchange)
        messages = step.messages
        parent, start = self._origin(messages)
        step.parent, step.conversation = parent, parent.conversation if parent else next(self._conversations)
        entries = _entries(step, range(start, len(messages)))
        if parent:
            edit = self._edit(parent, messages[:start])
            step.change = edit or _omission(parent, entries)
            rewritten = self._rewritten(messages[:start]) if edit else []
            step.is_history = bool(rewritten)
            entries = list(filter(self._is_news, _entries(step, rewritten) + entries))
        if reach is not None:
            first = entries[0].place[0] if entries and entries[0].place else len(messages)
            if step.change or reach < first:
                entries = _entries(step, range(0 if step.change else reach, len(messages)))
        step.sent = entries
        step.is_history |= len({entry.role for entry in entries}) > 1
        blocks, partial_json = arrived(exchange)
        step.replied = [Entry(exchange.number, "assistant", block) for block in blocks]
        if blocks:
            step.replied[-1].partial_json = partial_json
        self._shown.update(map(self._key, messages[start:]))
        self._remember(step)
        return step

    def _is_news(self, entry: Entry) -> bool:
        return entry.role != "assistant" or _gist(entry.block) not in self._replied

    def _rewritten(self, kept: list[Message]) -> list[int]:
        """The indices of messages in the old part of a history that no request had before, such as a summary."""
        keys = list(map(self._key, kept))
        fresh = set(keys) - self._shown
        self._shown |= fresh
        return list(compress(count(), map(fresh.__contains__, keys)))

    def _endings(self, messages: list[Message], index: int) -> Iterator[Hashable]:
        """Names for a history that ends at `index`: an exact one, then one that outlives trimming."""
        last_two = tuple(map(self._key, messages[max(index - 1, 0) : index + 1]))
        yield (self._key(messages[0]), index, last_two)
        if index:
            yield last_two

    def _origin(self, messages: list[Message]) -> tuple[Step | None, int]:
        """The step that these messages continue, and the index at which its own request ends in them."""
        answered: Step | None = None
        for index in reversed(range(len(messages))):
            message = messages[index]
            exact, *loose = map(self._by_ending.get, self._endings(messages, index))
            if index == len(messages) - 1:
                if exact and not index and exact.exchange.stop_reason == "end_turn":
                    return None, 0  # a new run with the same prompt
                loose = []
            if parent := exact or next(iter(loose), None):
                # An orphaned result says more about where the conversation stood than what was kept before it.
                return (
                    answered if answered and answered.exchange.number > parent.exchange.number else parent
                ), index + 1
            for block in reversed(message.blocks):
                if block.get("type") in CALLS and (caller := self._by_call.get(str(block.get("id")))):
                    return caller, index
            answered = answered or next(filter(None, map(self._by_call.get, message.results)), None)
        return answered, 0

    def _edit(self, parent: Step, kept: list[Message]) -> str:
        """What became of the messages of the request before."""
        before = parent.messages
        if grown := len(kept) - len(before):
            return f"history {'grown' if grown > 0 else 'trimmed'} by {counted(abs(grown), 'message')}"
        for index in compress(count(), map(is_not, before, kept, strict=False)) if before != kept else ():
            if self._key(before[index]) != self._key(kept[index]):
                return f"history differs from request {parent.exchange.number} at messages.{index}"
        return ""

    def _remember(self, step: Step) -> None:
        if messages := step.messages:
            self._by_ending.update(dict.fromkeys(self._endings(messages, len(messages) - 1), step))
        self._replied.update(_gist(entry.block) for entry in step.replied)
        for entry in (*step.sent, *step.replied):
            if entry.side == "call":
                # A call that a request repeats shares its result with the original.
                repeats = self._calls.get(entry.id, [])[:1] if entry.place else []
                self._calls[entry.id] = [*repeats, entry]
                if not entry.place:
                    self._by_call[entry.id] = step
            elif entry.side == "result":
                for call in self._calls.get(entry.id, ()):
                    entry.partner = call
                    if call.partner is None or call.partner.block.get("status") == "running":
                        call.partner = entry
