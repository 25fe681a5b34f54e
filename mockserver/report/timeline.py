"""A transcript as steps, each with only what its request added to the conversation that it continues."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from itertools import compress, count
from operator import is_not

from msgspec import json

from stopreason.checks import Finding
from stopreason.protocol.content import CALLS
from stopreason.protocol.jsontext import JSON
from stopreason.protocol.request import Message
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


def _gist(block: JSON) -> bytes:
    """What stays the same when a block is sent again: SDKs add null and default fields, and cache marks move."""
    kept = {key: value for key, value in block.items() if value and key not in ("cache_control", "caller")}
    return json.encode(kept, order="sorted")


class _Weaver:
    """Works out which earlier exchange each request continues, looking no further back in it than it has to."""

    def __init__(self) -> None:
        self._conversations = count(1)
        self._by_ending: dict[Hashable, Step] = {}
        self._by_call: dict[str, Step] = {}
        self._calls: dict[str, list[Entry]] = {}
        self._key = cache(lambda message: hash((message.role, *map(_gist, message.blocks))))
        self._replied: set[int] = set()

    def add(self, exchange: Exchange, reach: int | None) -> Step:
        """`reach` is the first message that has to be shown, for a refused request."""
        step = Step(exchange)
        messages = step.messages
        step.parent, start = self._origin(messages)
        step.conversation = step.parent.conversation if step.parent else next(self._conversations)
        entries = list(self._entries(step, start))
        if step.parent:
            step.change = self._change(step.parent, messages[:start], entries)
            entries = [
                entry for entry in entries if entry.role != "assistant" or hash(_gist(entry.block)) not in self._replied
            ]
        if reach is not None:
            first = entries[0].place[0] if entries and entries[0].place else len(messages)
            if step.change or reach < first:
                entries = list(self._entries(step, 0 if step.change else reach))
        step.sent = entries
        blocks = exchange.content if isinstance(exchange.content, list) else []
        step.replied = [Entry(exchange.number, "assistant", block) for block in blocks if isinstance(block, dict)]
        self._remember(step)
        return step

    def _entries(self, step: Step, start: int) -> Iterator[Entry]:
        for index, message in enumerate(step.messages[start:], start):
            for position, block in enumerate(message.blocks or [{"type": "text", "text": ""}]):
                yield Entry(step.exchange.number, message.role, block, (index, position))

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

    def _change(self, parent: Step, kept: list[Message], added: list[Entry]) -> str:
        before, number = parent.messages, parent.exchange.number
        if grown := len(kept) - len(before):
            return f"history {'grown' if grown > 0 else 'trimmed'} by {counted(abs(grown), 'message')}"
        for index in compress(count(), map(is_not, before, kept)):
            if self._key(before[index]) != self._key(kept[index]):
                return f"history differs from request {number} at messages.{index}"
        if not added:
            return f"same messages as request {number}"
        echoed = {hash(_gist(entry.block)) for entry in added if entry.role == "assistant"}
        lost = [entry for entry in parent.replied if hash(_gist(entry.block)) not in echoed]
        if not lost or not parent.exchange.delivered:
            return ""
        if not echoed:
            return f"reply {number} is not sent back"
        kinds = dict.fromkeys(str(entry.block.get("type")) for entry in lost)
        return f"reply {number} is sent back with {', '.join(kinds)} missing or changed"

    def _remember(self, step: Step) -> None:
        if messages := step.messages:
            self._by_ending.update(dict.fromkeys(self._endings(messages, len(messages) - 1), step))
        self._replied.update(hash(_gist(entry.block)) for entry in step.replied)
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
