"""Plays a recording to code that has changed since, and notes where that leaves it."""

import re
from collections import deque
from collections.abc import Callable, Container, Iterator
from itertools import cycle

from msgspec.structs import replace

from stopreason import transcript as core
from stopreason.cassettes.replay import Comparison, Difference
from stopreason.cassettes.replay.conversations import Entry, Lineage, place_of
from stopreason.cassettes.replay.diagnosis import Diagnosis, is_odd, prompt_of
from stopreason.cassettes.replay.editable import editable
from stopreason.cassettes.replay.player import earns_too
from stopreason.cassettes.replay.progress import Progress, answered_calls, follows
from stopreason.engine import NoTurn
from stopreason.incidents.readings import Reading
from stopreason.protocol.content import text_of
from stopreason.protocol.errors import is_retryable
from stopreason.protocol.jsontext import encode
from stopreason.protocol.redaction import Redactor
from stopreason.protocol.request import Request
from stopreason.rules import Violation
from stopreason.scripts.builders import answer
from stopreason.scripts.parts import Call
from stopreason.scripts.turn import Turn
from stopreason.scripts.view import last_results, last_turn
from stopreason.transcript import Verdict

LEFT = "diverged"  # the kind of the verdict that ends a run which has left the recording
_SHORTEST_QUOTE = 4
_DATE_OR_TIME = r"\b\d{4}-\d\d-\d\d(?:T[\d:.]+)?|\b\d\d?:\d\d[\d:.]*"
# Where an error message says that a fault is, as far as one message or tool.
_NAMED_PART = re.compile(r"(\w+)(?:\.(\d+))?(?:\.\w+)*: ")


class Follower:
    """A request gets a recorded reply if it carries on the same conversation, even though it differs."""

    def __init__(
        self, diagnosis: Diagnosis, reading: Reading, comparison: Comparison, any_prompt: bool, avoid: Container[str]
    ) -> None:
        """`avoid` has the tools that no reply may call."""
        self._avoid = avoid
        self.is_sdk_retry: Callable[[], bool] = lambda: False  # of the request that is being answered
        self._thread = set(diagnosis.thread)
        # Another conversation that began alike would be played in place of the one that went wrong.
        others = [entry for entry in diagnosis.entries if entry not in self._thread]
        twins = {entry.conversation for entry in others if entry.place == diagnosis.thread[0].place}
        entries = [entry for entry in diagnosis.entries if entry in self._thread or entry.conversation not in twins]
        self.progress = Progress(entries, comparison)
        self.played: list[Turn] = []  # in a form that can be edited
        self.turns_until: dict[Entry, int] = {}  # how many turns were played before each exchange's own
        self.difference: tuple[Entry, Difference] | None = None  # the first
        self.changed_after_point = False
        self.departure: str | None = None
        self.refused_again = False  # the very request that the API refused was sent again
        self.dropped_calls = False  # from a reply, because the request forbids parallel ones
        self._diagnosis, self._reading, self._comparison, self._any_prompt = diagnosis, reading, comparison, any_prompt
        self._lost = deque(reading.lost)
        self._tail: Iterator[Turn] = cycle(diagnosis.tail)
        self._names = {name for entry in diagnosis.thread for name in entry.calls.values()}
        self._last: Entry | None = None
        self._sent_for: dict[Entry, Request] = {}

    def has_played(self, entry: Entry | None) -> bool:
        return entry is not None and entry not in self.progress.unplayed

    @property
    def is_past_point(self) -> bool:
        return bool(self._reading.lost) or self.has_played(self._diagnosis.point)

    def turn_for(self, request: Request) -> Turn:
        if self._reading.lost:
            return self._unrecorded(self._as_allowed(self._lost.popleft(), request) if self._lost else answer())
        if not self.played:
            self._join(request)
        entry = self.progress.match(request)
        if entry is None and (failed := self.progress.failed_attempt(request) or self._tried_again(request)):
            fails_again = self._fails_again(failed)
            self.changed_after_point |= self.is_past_point and (bool(self._diagnosis.tail) or not fails_again)
            return self._recorded(failed, request) if fails_again else self._unrecorded(answer())
        objection = entry and self._lacks_tool(entry, request)
        if entry is None:
            self.changed_after_point |= self.is_past_point
            entry, objection = self._resembling(request)
        if entry and not objection:
            self.refused_again |= (
                _was_refused(entry) and not entry.recorded.malformed_request and self._is_as_refused(entry, request)
            )
            self.progress.mark_played(entry)
            self.turns_until[entry], self._last, self._sent_for[entry] = len(self.played), entry, request
            return self._recorded(entry, request)
        # How a loop goes on after an odd reply is what a fix changes.
        if self.is_past_point or (self._last and self._is_odd(self._last)):
            return self._unrecorded(self._beyond(request))
        self.departure = self.departure or f"request {len(self.played) + 1} {objection}"
        raise NoTurn(Verdict(LEFT, self.departure))

    def overrule(self, exchange: core.Exchange, refusal: Violation) -> bool:
        """What the API is known to have accepted is accepted again."""
        request = exchange.request
        entry = self.progress.match(request) if request else None
        self.refused_again |= entry is not None and _was_refused(entry)
        return bool(request and entry and not entry.seen.violation and earns_too(entry, request, refusal))

    def leftovers(self) -> list[Verdict]:
        return []

    def _tried_again(self, request: Request) -> Entry | None:
        """The last recorded failure of a request that differs from the recorded one, if this is the same again."""
        last = self._last
        if last not in self._sent_for or not (last.seen.error or last.seen.fault) or last.seen.violation:
            return None
        is_same = not self._comparison.difference(self._sent_for[last], request)
        return last if is_same and not any(map(self.progress.is_due, self.progress.at_place[last.place])) else None

    def _fails_again(self, failed: Entry) -> bool:
        """An outage ends where the recording does, so that a retry can be a fix. A log may lack the SDK's own."""
        diagnosis, error = self._diagnosis, failed.seen.turn and failed.seen.turn.error
        if diagnosis.tail or failed is not diagnosis.point or (error and not is_retryable(error.status)):
            return True
        return self.is_sdk_retry() and len(self.progress.at_place[failed.place]) == 1

    def _is_as_refused(self, entry: Entry, request: Request) -> bool:
        """A date in the system prompt, or a tool's other output, does not mend a part that is unchanged."""
        recorded, violation = entry.seen.request, entry.seen.violation
        if recorded is None or violation is None or not self.progress.difference(entry, request):
            return True
        named = _NAMED_PART.match(violation.message)
        rebuilt = not entry.recorded.exact_request
        if named is None or named[1] not in recorded.body:
            return not Comparison(["metadata"], [_DATE_OR_TIME]).difference(recorded, request, rebuilt=rebuilt)
        incidental = ["system"] * ("system" not in violation.message) + ["metadata"] * (named[1] != "metadata")
        if named[1] != "messages":
            incidental.append("messages.*.content.*.content")
        elif named[2] is not None:
            others = (at for at, message in enumerate(recorded.messages) if message.results and at != int(named[2]))
            incidental += (f"messages.{at}.content.*.content" for at in others)
        return not Comparison(incidental).difference(recorded, request, rebuilt=rebuilt)

    def _join(self, request: Request) -> None:
        """A run may start from a stored history, in the middle of the recording."""
        if self.progress.match(request) is None:
            earlier = Lineage(self._diagnosis.thread).parent_of(request.messages)
            self._last = earlier
            while earlier:
                self.progress.mark_played(earlier)
                earlier = earlier.parent

    def _resembling(self, request: Request) -> tuple[Entry | None, str | None]:
        objections = []
        for entry in sorted(
            self.progress.due(), key=lambda entry: not self._reading.opening and entry not in self._thread
        ):
            objections.append(self._objection(entry, request) or self._lacks_tool(entry, request))
            if objections[-1] is None:
                if self.difference is None and (found := self.progress.difference(entry, request)):
                    self.difference = entry, found
                return entry, None
        return None, objections[0] if objections else "comes after the recording's end"

    def _objection(self, entry: Entry, request: Request) -> str | None:
        recorded, parent = entry.seen.request, entry.parent
        if recorded is None:
            return None
        said, prompt = text_of(last_turn(request)), prompt_of(entry)
        # A fix may take an interrupted turn out of the history, and that can leave nothing.
        was_interrupted = prompt and parent and parent.calls and not answered_calls(recorded)
        if parent and not (was_interrupted or follows(request, parent)):
            return f"does not carry on from reply {parent.number}: it has lost the conversation so far"
        is_free = self._any_prompt and not self.played
        if prompt and not (is_free or prompt in said or self._comparison.same_text(prompt, said)):
            if parent is None or not answered_calls(request) & parent.calls.keys():
                return f"does not have the prompt of exchange {entry.number}"
            if not _quotes_a_result(prompt, request, self._diagnosis.cassette.redactor()):
                return (
                    f"answers reply {parent.number}, where the recorded run was interrupted, so the fault was never "
                    "put to the test. Make the run stop there as it did then"
                )
        if parent is None or self._is_odd(parent) or not parent.calls:
            return None
        if answered_calls(recorded) & parent.calls.keys() and not answered_calls(request) & parent.calls.keys():
            return f"does not answer reply {parent.number}"
        if recovered := _failed_calls(recorded) & answered_calls(request) - _failed_calls(request):
            name = parent.calls.get(min(recovered), "a tool")
            return f"has a result from `{name}`, which failed in the recording. Recorded tool results would fail again"
        return None

    def _lacks_tool(self, entry: Entry, request: Request) -> str | None:
        settings, recorded = request.settings, entry.seen.request
        if real := [name for name in entry.calls.values() if name in self._avoid]:
            return f"would get reply {entry.number}, which calls `{real[0]}`, and that tool has no stand-in"
        if entry.calls and settings.field("tool_choice", "type") == "none":
            return f"forbids the calls that reply {entry.number} makes"
        if not entry.calls or len(settings.tools) != len(settings.tools_by_name):
            return None
        # A model may call a tool that nobody offered.
        offered = recorded.settings.tools_by_name if recorded else {}
        known = offered or (() if self._names & settings.tools_by_name.keys() else self._names)
        missing = [name for name in entry.calls.values() if name in known and name not in settings.tools_by_name]
        return f"does not offer `{missing[0]}`, which reply {entry.number} calls" if missing else None

    def _recorded(self, entry: Entry, request: Request) -> Turn:
        turn = self._reading.instead.get(entry) or editable(entry)
        # The request that the API refused has been put right, or it would not have got this far.
        if turn is None or (_was_refused(entry) and not self.refused_again):
            return self._unrecorded(self._beyond(request))
        was_sent_anyway = entry.recorded.exact_reply and entry.seen.request and _is_serial(entry.seen.request)
        if not was_sent_anyway and (allowed := self._as_allowed(turn, request)) is not turn:
            return self._unrecorded(allowed)
        self.played.append(turn)
        is_whole = entry.recorded.exact_reply and not entry.seen.fault and entry not in self._reading.instead
        return entry.seen.turn if is_whole and entry.seen.turn else turn

    def _as_allowed(self, turn: Turn, request: Request) -> Turn:
        """Switching parallel calls off is a fix for a loop that answers only one."""
        calls = [at for at, part in enumerate(turn.parts) if isinstance(part, Call)]
        if not (calls[1:] and turn.stop == "tool_use" and _is_serial(request)):
            return turn
        self.dropped_calls = True
        return replace(turn, parts=turn.parts[: calls[0] + 1])

    def _unrecorded(self, turn: Turn) -> Turn:
        self.played.append(turn)
        return turn

    def _beyond(self, request: Request) -> Turn:
        diagnosis = self._diagnosis
        has_moved_on = diagnosis.is_stuck and place_of(request.messages) != diagnosis.thread[-1].place
        return next(self._tail) if diagnosis.tail and self.is_past_point and not has_moved_on else answer()

    def _is_odd(self, entry: Entry) -> bool:
        return entry in self._reading.instead or is_odd(entry)


def _is_serial(request: Request) -> bool:
    return request.settings.field("tool_choice", "disable_parallel_tool_use") is True


def _was_refused(entry: Entry) -> bool:
    return entry.seen.violation is not None and entry.seen.error is not None


def _quotes_a_result(prompt: str, request: Request, redactor: Redactor) -> bool:
    """Whether it is no user's prompt, but the old loop's way of sending what this request has as a result."""
    results = [result for result in last_results(request) if len(result.strip()) >= _SHORTEST_QUOTE]
    results += map(redactor.text, results[:])
    quotes = [*results, *(encode(result)[1:-1].decode() for result in results), *answered_calls(request)]
    return any(quote in prompt for quote in quotes)


def _failed_calls(request: Request) -> set[str]:
    return {str(block.get("tool_use_id")) for block in last_turn(request) if block.get("is_error") is True}
