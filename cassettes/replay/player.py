"""Answers each request with the reply that was recorded for it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property

from stopreason import transcript as core
from stopreason.cassettes.cassette import Cassette, Patterns
from stopreason.cassettes.replay.comparison import Comparison, Difference, continues_thread
from stopreason.cassettes.replay.conversations import Entry, entries_of, place_of
from stopreason.cassettes.replay.judging import is_routine
from stopreason.cassettes.replay.tools import RecordedTools
from stopreason.cassettes.replay.turns import turn_of
from stopreason.engine import NoTurn
from stopreason.protocol.content import text_of
from stopreason.protocol.request import Request, message_of
from stopreason.rules import RULES, Policy, Violation, violations
from stopreason.rules.table import Stage, count
from stopreason.scripts.builders import answer
from stopreason.scripts.script import TurnLike, as_turn
from stopreason.scripts.turn import Turn
from stopreason.transcript import Transcript, Verdict

_NO_REPLY = answer("The recording has no reply to this request.")
_GREETING = message_of({"role": "user", "content": "Hello"})


class Replay:
    """A player for one run through a recording.

    `ignore_paths` and `ignore_patterns` leave things out of the comparison. With `timing`, replies take as long as
    they did. `then` answers whatever comes after the recording's end. `record_with` is the command that a miss names.
    """

    def __init__(
        self,
        cassette: Cassette,
        *,
        ignore_paths: Iterable[str] = (),
        ignore_patterns: Patterns = (),
        timing: bool = False,
        then: TurnLike | None = None,
        record_with: str = "`pytest --stopreason-record=rewrite` or `stopreason record`",
    ) -> None:
        self.cassette = cassette
        self.entries = entries_of(cassette)
        self._comparison = Comparison(ignore_paths, ignore_patterns)
        self._timing, self._record_with = timing, record_with
        self._then = None if then is None else as_turn(then)
        self._unplayed = dict.fromkeys(self.entries)
        self._played: dict[Hashable, Entry] = {}  # the latest at each place
        self._at_place: dict[Hashable, list[Entry]] = defaultdict(list)
        for entry in self.entries:
            self._at_place[entry.place].append(entry)
        self._asked = 0

    @cached_property
    def tools(self) -> RecordedTools:
        """Stand-ins for the agent's tools, which return what the real ones did."""
        return RecordedTools.of(Transcript([entry.seen for entry in self.entries]))

    def turn_for(self, request: Request) -> Turn:
        self._asked += 1
        if entry := self.match(request):
            self.mark_played(entry)
            return self._turn(entry)
        if entry := self._failed_attempt(request):
            return self._turn(entry)
        if entry := self._repaired(request):
            self.mark_played(entry)
            return self._turn(entry) if entry.seen.message else self._then or _NO_REPLY
        if self._then is not None and not self._owed():
            return self._then
        raise NoTurn(self._miss(request))

    def overrule(self, exchange: core.Exchange, refusal: Violation) -> bool:
        """Whether the recording, and not the rules, says what becomes of this request."""
        request = exchange.request
        entry = request and (self.match(request) or self._failed_attempt(request))
        if request is None or entry is None or not _shares(entry, request, refusal):
            return False
        if not entry.is_broken:
            return True
        if entry.recorded.error is None:
            self._asked += 1
            self.mark_played(entry)
            return False
        exchange.violation = refusal
        return True

    def leftovers(self) -> list[Verdict]:
        owed = self._owed()
        if not owed:
            return []
        self._unplayed.clear()
        listing = "".join(f"\n  exchange {entry.number}: {self._summary(entry)}" for entry in owed[:5])
        total = count(len(self.entries), "exchange")
        message = f"your loop stopped with {len(owed)} of the {total} in {self._name} unplayed."
        fix = f"find out why the loop stopped, or record again with {self._record_with}."
        return [Verdict("unused", message + listing + ("\n  ..." if owed[5:] else ""), fix)]

    def match(self, request: Request) -> Entry | None:
        """The first exchange that is due and was recorded for this request."""
        likely = (entry for entry in self._at_place.get(place_of(request.messages), ()) if self.is_due(entry))
        for entries in (likely, self.due()):
            for entry in entries:
                if not self.difference(entry, request) and (_is_threaded(request) or not is_routine(entry.recorded)):
                    return entry
        return None

    def due(self) -> Iterator[Entry]:
        return filter(self.is_due, self._unplayed)

    def is_due(self, entry: Entry) -> bool:
        parent = entry.parent
        return entry in self._unplayed and (not parent or parent.place in self._played or not parent.seen.message)

    def mark_played(self, entry: Entry) -> None:
        del self._unplayed[entry]
        self._played[entry.place] = entry

    def difference(self, entry: Entry, request: Request) -> Difference | None:
        if (recorded := entry.seen.request) is None:
            return None
        rebuilt = not entry.recorded.exact_request
        return self._comparison.difference(recorded, request, rebuilt=rebuilt, threaded=_is_threaded(recorded))

    def _repaired(self, request: Request) -> Entry | None:
        """A broken request cannot be sent again, so one that the rules accept takes its place."""
        for entry in self.due():
            if entry.is_broken and (entry.parent is None or follows(request, entry.parent)):
                return entry
        return None

    def _turn(self, entry: Entry) -> Turn:
        turn = turn_of(entry.recorded, timing=True) if self._timing else entry.seen.turn
        return turn or self._then or _NO_REPLY

    def _failed_attempt(self, request: Request) -> Entry | None:
        """Clients differ in how often they try again, so a recorded failure is given to every attempt."""
        entry = self._played.get(place_of(request.messages))
        has_failed = entry and (entry.seen.error or entry.seen.fault) and not entry.is_broken
        return entry if entry and has_failed and not self.difference(entry, request) else None

    def _owed(self) -> list[Entry]:
        return [entry for entry in self._unplayed if _is_owed(entry)]

    def _miss(self, request: Request) -> Verdict:
        subject, fix = f"request {self._asked}", f"if the change is meant, record again with {self._record_with}."
        for twin in self._at_place.get(place_of(request.messages), ()):
            if not self.difference(twin, request):
                if twin.parent and twin in self._unplayed:
                    problem = f"was recorded as exchange {twin.number}, after exchange {twin.parent.number}"
                    return Verdict("mismatch", f"{subject} {problem}, which has not been played.", fix)
                return Verdict("mismatch", f"{subject} repeats exchange {twin.number}, which has been played.", fix)
        rivals = [(entry, found) for entry in self.due() if (found := self.difference(entry, request))]
        if not rivals:
            message = f"{self._name} has {count(len(self.entries), 'exchange')}, and your loop asked for another."
            return Verdict("mismatch", message, fix)
        entry, found = max(rivals, key=lambda rival: _closeness(rival[1]))
        message = f"{subject} differs from exchange {entry.number} of {self._name}."
        fix += f" If it does not matter, pass ignore_paths=[{found.path!r}] or ignore_patterns=."
        return Verdict("mismatch", f"{message}\n{found.describe(self.cassette.redactor())}", fix)

    def _summary(self, entry: Entry) -> str:
        messages = entry.seen.request.messages if entry.seen.request else []
        text = self.cassette.redactor().text(text_of(messages[-1].blocks)) if messages else ""
        return repr(text if len(text) <= 80 else f"{text[:77]}...")

    @property
    def _name(self) -> str:
        return self.cassette.path or "the recording"


def follows(request: Request, parent: Entry) -> bool:
    """Whether a request can be the next after this exchange, however much of the history it has kept."""
    before = parent.seen.request.messages if parent.seen.request else []
    calls = {block.get("id") for block in parent.seen.content if block.get("type") == "tool_use"}
    answers = any(calls.intersection(message.results) for message in request.messages[-len(calls) - 2 :])
    return answers or place_of(request.messages, min(len(request.messages), 1)) == place_of(before, min(len(before), 1))


def _is_threaded(request: Request) -> bool:
    return bool(request.settings.data.get("thread"))


def _is_owed(entry: Entry) -> bool:
    if entry.is_broken:
        parent = entry.parent
        return parent is None or (not parent.is_broken and parent.seen.stop_reason in ("tool_use", "pause_turn"))
    return entry.seen.turn is not None and not is_routine(entry.recorded)


def _closeness(difference: Difference) -> float:
    """Messages are compared first, so a difference anywhere else means that they all agree."""
    field, _, rest = difference.path.partition(".")
    return int(rest.partition(".")[0] or 0) if field == "messages" else float("inf")


def _shares(entry: Entry, request: Request, refusal: Violation) -> bool:
    """Whether the recorded request earns this refusal too. If not, it is for something that was not compared."""
    recorded, stage = entry.seen.request, RULES[refusal.rule].stage
    if stage is Stage.MODEL:
        models = (recorded and recorded.settings.data.get("model"), (entry.seen.message or {}).get("model"))
        return request.settings.data.get("model") in models
    if recorded is None or (stage is Stage.TRANSPORT and refusal.rule != "beta-unknown"):
        return False
    if continues_thread(recorded) or refusal.rule == "resumption-rejected":
        return True  # the state that it builds on is from before the recording
    if entry.recorded.exact_request:
        return _earns(Request(request.settings.with_data(recorded.settings.data), recorded.messages), refusal)
    settings = request.settings
    return _earns(Request(settings, recorded.messages), refusal) and not _earns(Request(settings, [_GREETING]), refusal)


def _earns(request: Request, refusal: Violation) -> bool:
    return any(each.rule == refusal.rule for each in violations(request, Policy()))
