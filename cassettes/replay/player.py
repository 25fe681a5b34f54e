"""Answers each request with the reply that was recorded for it."""

from collections.abc import Iterable
from functools import cached_property

from stopreason import transcript as core
from stopreason.cassettes.cassette import Cassette, Patterns
from stopreason.cassettes.replay.comparison import Comparison, Difference, continues_thread
from stopreason.cassettes.replay.conversations import Entry, entries_of, place_of
from stopreason.cassettes.replay.judging import is_routine
from stopreason.cassettes.replay.progress import Progress, follows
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
        self.progress = Progress(self.entries, Comparison(ignore_paths, ignore_patterns))
        self._timing, self._record_with = timing, record_with
        self._then = None if then is None else as_turn(then)
        self._asked = 0

    @cached_property
    def tools(self) -> RecordedTools:
        """Stand-ins for the agent's tools, which return what the real ones did."""
        return RecordedTools(Transcript([entry.seen for entry in self.entries]).calls)

    def turn_for(self, request: Request) -> Turn:
        self._asked += 1
        if entry := self.progress.match(request):
            self.progress.mark_played(entry)
            return self._turn(entry)
        if entry := self.progress.failed_attempt(request):
            return self._turn(entry)
        if entry := self._repaired(request):
            self.progress.mark_played(entry)
            return self._turn(entry) if entry.seen.message else self._then or _NO_REPLY
        if self._then is not None and not self._owed():
            return self._then
        raise NoTurn(self._miss(request))

    def overrule(self, exchange: core.Exchange, refusal: Violation) -> bool:
        """Whether the recording, and not the rules, says what becomes of this request."""
        request = exchange.request
        entry = (self.progress.match(request) or self.progress.failed_attempt(request)) if request else None
        if request is None or entry is None or not earns_too(entry, request, refusal):
            return False
        if not entry.is_broken:
            return True
        if entry.recorded.error is None:
            self._asked += 1
            self.progress.mark_played(entry)
            return False
        exchange.violation = refusal
        return True

    def leftovers(self) -> list[Verdict]:
        owed = self._owed()
        if not owed:
            return []
        self.progress.unplayed.clear()
        listing = "".join(f"\n  exchange {entry.number}: {self._summary(entry)}" for entry in owed[:5])
        total = count(len(self.entries), "exchange")
        message = f"your loop stopped with {len(owed)} of the {total} in {self._name} unplayed."
        fix = f"find out why the loop stopped, or record again with {self._record_with}."
        return [Verdict("unused", message + listing + ("\n  ..." if owed[5:] else ""), fix)]

    def _repaired(self, request: Request) -> Entry | None:
        """A broken request cannot be sent again, so one that the rules accept takes its place."""
        for entry in self.progress.due():
            if entry.is_broken and (entry.parent is None or follows(request, entry.parent)):
                return entry
        return None

    def _turn(self, entry: Entry) -> Turn:
        turn = turn_of(entry.recorded, timing=True) if self._timing else entry.seen.turn
        return turn or self._then or _NO_REPLY

    def _owed(self) -> list[Entry]:
        return [entry for entry in self.progress.unplayed if _is_owed(entry)]

    def _miss(self, request: Request) -> Verdict:
        subject, fix = f"request {self._asked}", f"if the change is meant, record again with {self._record_with}."
        for twin in self.progress.at_place.get(place_of(request.messages), ()):
            if not self.progress.difference(twin, request):
                if twin.parent and twin in self.progress.unplayed:
                    problem = f"was recorded as exchange {twin.number}, after exchange {twin.parent.number}"
                    return Verdict("mismatch", f"{subject} {problem}, which has not been played.", fix)
                return Verdict("mismatch", f"{subject} repeats exchange {twin.number}, which has been played.", fix)
        rivals = [
            (entry, found) for entry in self.progress.due() if (found := self.progress.difference(entry, request))
        ]
        if not rivals:
            message = f"{self._name} has {count(len(self.entries), 'exchange')}, and your loop asked for another."
            return Verdict("mismatch", message, fix)
        entry, found = max(rivals, key=lambda rival: _closeness(rival[1]))
        message = f"{subject} differs from exchange {entry.number} of {self._name}."
        fix += f" If it does not matter, pass ignore_paths=[{found.path!r}] or ignore_patterns=."
        return Verdict("mismatch", f"{message}\n{found.describe(self.cassette.redactor())}", fix)

    def _summary(self, entry: Entry) -> str:
        text = self.cassette.redactor().text(text_of(entry.messages[-1].blocks)) if entry.messages else ""
        return repr(text if len(text) <= 80 else f"{text[:77]}...")

    @property
    def _name(self) -> str:
        return self.cassette.path or "the recording"


def _is_owed(entry: Entry) -> bool:
    if entry.is_broken:
        parent = entry.parent
        return parent is None or (not parent.is_broken and parent.seen.stop_reason in ("tool_use", "pause_turn"))
    return entry.seen.turn is not None and not is_routine(entry.recorded)


def _closeness(difference: Difference) -> float:
    """Messages are compared first, so a difference anywhere else means that they all agree."""
    field, _, rest = difference.path.partition(".")
    return int(rest.partition(".")[0] or 0) if field == "messages" else float("inf")


def earns_too(entry: Entry, request: Request, refusal: Violation) -> bool:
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
