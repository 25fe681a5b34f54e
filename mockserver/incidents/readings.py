"""The replies to play. Where a log does not say what the API sent, each likely reading is tried."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from stopreason.cassettes.replay.conversations import Entry
from stopreason.cassettes.replay.diagnosis import Diagnosis
from stopreason.cassettes.replay.editable import editable, without_ids
from stopreason.cassettes.replay.progress import answered_calls
from stopreason.scripts.builders import truncated
from stopreason.scripts.turn import Turn

_LOST_ROUNDS = 60


@dataclass(frozen=True)
class Reading:
    guess: str = ""  # what it assumes beyond the recording
    instead: dict[Entry, Turn] = field(default_factory=dict)
    # Replies that the history has lost, which come before those that it kept.
    lost: tuple[Turn, ...] = ()
    opening: Entry | None = None  # the exchange with the first prompt, if that is in an earlier conversation
    all_prompts: bool = False  # a program gets every prompt, a line each


def readings(diagnosis: Diagnosis) -> Iterator[Reading]:
    """The first is the recording as it stands."""
    yield Reading()
    point = diagnosis.point
    if point is None or point.seen.request is None or diagnosis.violation is None:
        return
    parent = point.parent
    turn = parent and editable(parent)
    unanswered = parent and parent.calls and not answered_calls(point.seen.request) & parent.calls.keys()
    if parent and turn and unanswered and not parent.recorded.exact_reply:
        guess = f"The log has no stop reason for reply {parent.number}. It was played as"
        yield Reading(f"{guess} cut by max_tokens.", {parent: truncated(turn)})
        yield Reading(f"{guess} a refusal.", {parent: replace(turn, stop="refusal")})
    made = {call for entry in diagnosis.entries for call in entry.calls}
    has_orphan = diagnosis.violation.rule == "tool-result-unexpected" and not made.issuperset(diagnosis.violation.ids)
    if diagnosis.has_lost_turns or (has_orphan and not (parent and parent.recorded.exact_reply)):
        calling = [without_ids(each) for entry in diagnosis.entries if entry.calls and (each := editable(entry))]
        if len(calling) > diagnosis.has_lost_turns:  # not only the one that was put back
            guess = "The history may have lost any number of turns, so its calls were played over and over."
            yield Reading(guess, lost=tuple((calling * _LOST_ROUNDS)[:_LOST_ROUNDS]))
