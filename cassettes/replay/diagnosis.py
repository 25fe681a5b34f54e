"""What a recording shows to have gone wrong, where, and what the user had said by then."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from stopreason.cassettes.cassette import Cassette
from stopreason.cassettes.importers.rebuilding import INFERRED_REPLIES, earlier_turns
from stopreason.cassettes.replay.comparison import continues_thread
from stopreason.cassettes.replay.conversations import Entry, entries_of
from stopreason.cassettes.replay.editable import editable, without_ids
from stopreason.cassettes.replay.judging import is_routine
from stopreason.cassettes.replay.progress import answered_calls
from stopreason.protocol.content import text_of
from stopreason.protocol.jsontext import encode
from stopreason.rules import Policy, Violation, violations
from stopreason.scripts.parts import Call
from stopreason.scripts.turn import Turn
from stopreason.scripts.view import last_turn
from stopreason.transcript import Transcript

_ENDINGS = ("end_turn", "stop_sequence")
# A recording that ends after this many rounds of one reply, or of any replies that end nothing, may be a runaway's.
_SAME_ROUNDS, _SAME_ERRORS, _ANY_ROUNDS = 3, 4, 50
_LONGEST_ROUND = 4


@dataclass
class Diagnosis:
    cassette: Cassette
    entries: list[Entry]
    thread: list[Entry]  # the conversation that went wrong, or all of them if none did
    point: Entry | None = None  # where it did; None for a faultless recording
    symptom: str = ""
    violation: Violation | None = None  # of the request at `point`
    exception: str | None = None  # the type of the one that ended the recorded run
    tail: list[Turn] = field(default_factory=list)  # what the API would have gone on saying
    waived: frozenset[str] = frozenset()  # rules that the API did not hold this recording to
    has_lost_turns: bool = False  # the history that it was rebuilt from had been trimmed

    @property
    def is_stuck(self) -> bool:
        """Whether the runaway was one request, sent again and again in spite of the call that answered it."""
        last = self.thread[-2:]
        return bool(self.tail and last[0].calls) and last[0].place == last[-1].place


def diagnose(cassette: Cassette, ignore: Iterable[str] = ()) -> Diagnosis:
    cassette = _from_the_start(cassette)
    entries = entries_of(cassette, ignore)
    faulty = next((entry for entry in entries if entry.seen.violation), None)
    thread = _thread(entries, faulty or entries[-1])
    waived = frozenset({"model-retired", *ignore, *_let_through(thread)})
    found = Diagnosis(cassette, entries, thread, waived=waived)
    if faulty and (violation := faulty.seen.violation):
        symptom = f"request {faulty.number} is refused: {violation.cause or violation.message}"
        return replace(found, point=faulty, symptom=symptom, violation=violation, waived=waived - {violation.rule})
    if outcome := cassette.outcome:
        found.point, found.exception = thread[-1], outcome.type.rpartition(".")[2]
        found.symptom = f"the run ends in {found.exception} after request {thread[-1].number}"
    if rounds := _endless_rounds(thread):
        found.point, found.tail = rounds
        found.symptom = f"from request {found.point.number} on, the loop never comes to an end"
    elif not outcome and (suspect := _suspect(thread)):
        found.point, found.symptom = suspect
    elif not outcome:
        found.thread = [entry for entry in entries if not is_routine(entry.recorded)] or thread
    return found


def suspicion(cassette: Cassette, transcript: Transcript) -> str:
    """What looks wrong in a recording with no refused request, if anything does."""
    stops = [exchange.stop_reason for exchange in transcript.exchanges if exchange.turn]
    if (
        not cassette.outcome
        and set(stops) <= {*_ENDINGS, "tool_use"}
        and stops[-_SAME_ROUNDS:] != ["tool_use"] * _SAME_ROUNDS
    ):
        return ""
    found = diagnose(cassette)
    return (
        found.symptom
        if found.point and not found.violation and (found.tail or found.exception or is_odd(found.point))
        else ""
    )


def prompt_of(entry: Entry) -> str | None:
    """What the user said just before this request, unless that was only a tool's result."""
    request = entry.seen.request
    if request is None or not request.messages or request.messages[-1].role == "assistant":
        return None
    if answered_calls(request):
        # Text beside the results for a plain call is the loop's own; after a cut call it is the user's.
        if entry.parent is None or not is_odd(entry.parent):
            return None
    elif entry.parent and entry.parent.seen.stop_reason == "compaction":
        return None
    newest = next(
        message for message in reversed(request.messages) if message.role != "system" or not request.messages[1:]
    )
    return text_of([block for block in newest.blocks if block.get("type") == "text"]) or None


def first_prompt(entry: Entry) -> str | None:
    """For the exchange that a replay begins with, whose prompt may stand before a result that has lost its call."""
    return prompt_of(entry) or next((text_of(each.blocks) for each in entry.messages[:1] if each.role == "user"), None)


def is_odd(entry: Entry) -> bool:
    """Whether the reply is one that loops differ over: anything but a whole answer or plain calls."""
    seen = entry.seen
    if seen.stop_reason in _ENDINGS:
        return not text_of(seen.content).strip()
    return seen.stop_reason != "tool_use" or not entry.calls


def _from_the_start(cassette: Cassette) -> Cassette:
    """A recording that begins among tool calls gets the turns before it from its first history."""
    first = cassette.exchanges[0]
    seen = entries_of(Cassette([first]))[0].seen.request
    if seen is None or continues_thread(seen) or not any(message.calls for message in seen.messages):
        return cassette
    earlier = earlier_turns(first.api_request or {}, "before")
    if not earlier:
        return cassette
    notes = [
        *cassette.notes,
        f"The first {len(earlier)} exchanges are rebuilt from the history of the first one recorded.",
    ]
    notes += [] if INFERRED_REPLIES in notes else [INFERRED_REPLIES]
    return replace(cassette, exchanges=[*earlier, *cassette.exchanges], notes=notes)


def _thread(entries: list[Entry], member: Entry) -> list[Entry]:
    """Its conversation, with the one that started it if it is a sub-agent's, and with any that begin alike."""
    first = entries[member.conversation - 1]
    conversations = {first.conversation}
    if prompt := prompt_of(first):
        quoted = encode(prompt)[1:-1]
        callers = (entry for entry in reversed(entries[: first.number - 1]) if entry.calls)
        if caller := next((entry for entry in callers if quoted in encode(entry.seen.content)), None):
            conversations |= {entry.conversation for entry in _thread(entries, caller)}
    # A loop that loses its calls sends its first request over and over.
    built_on = {entry.parent for entry in entries}
    if first.calls and first not in built_on:
        conversations |= {
            entry.conversation for entry in entries if entry.place == first.place and entry not in built_on
        }
    return [entry for entry in entries if entry.conversation in conversations and not is_routine(entry.recorded)] or [
        member
    ]


def _let_through(thread: list[Entry]) -> set[str]:
    accepted = [entry for entry in thread if entry.seen.message and entry.recorded.exact_reply]
    return {
        violation.rule
        for entry in accepted[:1] + accepted[-1:]
        if entry.seen.request and entry.recorded.exact_request
        for violation in violations(entry.seen.request, Policy())
        if violation.kind != "pairing" and "signature" not in violation.rule
    }


def _endless_rounds(thread: list[Entry]) -> tuple[Entry, list[Turn]] | None:
    """Where a recording's last stretch of replies that end nothing begins, and the round that goes on."""
    stretch: list[tuple[Entry, Turn]] = []
    for entry in reversed(thread):
        if entry.seen.stop_reason in _ENDINGS and not is_odd(entry):
            break
        if turn := editable(entry):
            stretch.append((entry, without_ids(turn)))
    gists = [(turn.stop, turn.error and turn.error.status, turn.faults, _calls(turn)) for _, turn in stretch]
    for length in range(1, _LONGEST_ROUND + 1):
        same = next((at for at in range(length, len(gists)) if gists[at] != gists[at - length]), len(gists))
        if gists and same >= length * (_SAME_ERRORS if stretch[0][0].seen.error else _SAME_ROUNDS):
            return stretch[same - 1][0], [turn for _, turn in reversed(stretch[:length])]
    return (stretch[-1][0], [stretch[0][1]]) if len(stretch) >= _ANY_ROUNDS else None


def _calls(turn: Turn) -> list[object]:
    """A model that repeats itself seldom does so word for word, but its whole calls are the same."""
    calls = [part for part in turn.parts if isinstance(part, Call)]
    return [call if turn.stop == "tool_use" else call.name for call in calls]


def _suspect(thread: list[Entry]) -> tuple[Entry, str] | None:
    """A reply after which the recording does what a sound loop may not. Only a replay can tell."""
    for entry in thread:
        parent, request = entry.parent, entry.seen.request
        if parent is None or request is None or not is_odd(parent):
            continue
        results = (block for block in last_turn(request) if block.get("tool_use_id") in list(parent.calls))
        if not all(block.get("is_error") for block in results):
            return parent, f"a call from reply {parent.number}, which {_oddity(parent)}, has an ordinary result"
        if prompt_of(entry) and (parent.seen.fault or parent.seen.stop_reason == "pause_turn"):
            return parent, f"the conversation goes on after reply {parent.number}, which {_oddity(parent)}"
    last = thread[-1]
    if last.seen.turn and (is_odd(last) or last.calls):
        return last, f"the recording stops at reply {last.number}, which {_oddity(last)}"
    return None


def _oddity(entry: Entry) -> str:
    seen = entry.seen
    if seen.error or seen.fault:
        return "is an error" if seen.error else "was cut off"
    return "has no text" if seen.stop_reason in _ENDINGS else f"stops with {seen.stop_reason}"
