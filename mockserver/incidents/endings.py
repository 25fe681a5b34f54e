"""Tells a run that got past a fault from one that only hid it or gave up."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from stopreason.cassettes.replay.conversations import Entry
from stopreason.cassettes.replay.diagnosis import is_odd
from stopreason.incidents.runs import Run
from stopreason.protocol.content import text_of
from stopreason.protocol.jsontext import encode
from stopreason.scripts.builders import call, say

_CLIENTS = ("anthropic", "httpx", "httpx2")
_PLAIN_WORDS = re.compile(r"\w[\w ]+\w")  # they read the same in a `repr` and in JSON


def raised_again(run: Run, recorded: str) -> bool:
    """Either the recorded exception or this run's may have been wrapped in another."""
    outcome, before = run.outcome, run.incident.diagnosis.cassette.outcome
    if outcome.ending != "raised" or outcome.error is None:
        return outcome.ending == "raised" and recorded in outcome.output
    if recorded in (outcome.cause, type(outcome.error.__cause__).__name__):
        return True
    was_the_cause = rf"^(?:\w+\.)*{re.escape(outcome.cause)}\b.*\n\nThe above exception was the direct cause"
    return bool(before and re.search(was_the_cause, before.traceback, re.MULTILINE))


def gave_up(run: Run) -> str | None:
    """What a run lost if it only swallowed the recorded exception. An empty or cut-off answer has nothing to lose."""
    last = _last_reply(run)
    if last is None:
        return None
    if last.seen.error or last.seen.fault:
        return f"it never got a whole reply to request {last.number}"
    if is_odd(last):
        return None
    if run.outcome.ending == "raised":
        return f"it ended with {run.outcome.summary[:300]}"
    if last.calls:
        # A loop rightly stops at a tool through which the model hands in its answer. An error may quote the input too.
        inputs = [block.get("input") for block in last.seen.content if block.get("type") == "tool_use"]
        recorded = run.incident.diagnosis.cassette.outcome
        is_answer = _passes_on(run, inputs) and not _passes_on(run, recorded and recorded.message)
        return None if is_answer else f"it left the calls of reply {last.number} unanswered"
    texts = [block.get("text") for block in last.seen.content if block.get("type") == "text"]
    if _passes_on(run, texts):
        return None
    plain = Run(run.incident, replace(run.reading, instead={last: say(text_of(last.seen.content))}))
    return f"it lost the text of reply {last.number}" if _passes_on(plain, texts) else None


def answers_no_call(run: Run) -> bool:
    """Dropping a call whose tool failed is a fix. Dropping every call is not, so a made-up one is tried too."""
    whole = {each.number for each in run.transcript.exchanges if each.stop_reason == "tool_use"}
    names = [each.name for each in run.transcript.calls if each.asked_in in whole and each.name in run.incident.offered]
    if not names or _answers(run):
        return False
    return not _answers(Run(run.incident, replace(run.reading, lost=(call(names[0]),))))


def missed_the_cut_text(run: Run) -> bool:
    """A log has only what was left of a text cut inside a character, so the whole must come from a real tool."""
    point = run.incident.diagnosis.point
    if point is None or point.seen.request is None or point.recorded.malformed_request is None:
        return False
    kept = re.findall(r'([^"\ufffd]{0,20})\ufffd', encode(point.seen.request.body).decode())
    results = encode([each.result for each in run.transcript.calls]).decode()
    return run.incident.subject.holders is not None or not all(text and text in results for text in kept)


def _answers(run: Run) -> bool:
    return any(each.answered_in for each in run.transcript.calls)


def is_the_recorded_failure(run: Run) -> bool:
    """Whether a run that raised did so where no sound loop stops, or of an error that came in place of a reply."""
    last = _last_reply(run)
    return last is not None and (not is_odd(last) or bool(last.seen.error and not text_of(last.seen.content)))


def is_the_sdks(run: Run) -> bool:
    """Whether a run that raised only let the client's error through, which it does with no fix at all."""
    last = _last_reply(run)
    is_clients = type(run.outcome.error).__module__.partition(".")[0] in _CLIENTS
    return last is not None and is_clients and bool(last.seen.error or last.seen.fault)


def _last_reply(run: Run) -> Entry | None:
    """The one at which the recording stops, if the run got no other after it."""
    diagnosis, follower = run.incident.diagnosis, run.follower
    last = diagnosis.thread[-1]
    if diagnosis.tail or last is not diagnosis.point or not last.seen.turn or last not in follower.turns_until:
        return None
    own, *later = follower.played[follower.turns_until[last] :]
    return last if all(turn == own for turn in later) else None


def _passes_on(run: Run, content: Any) -> bool:
    received = f"{run.outcome.value!r} {run.outcome.output}"
    return any(words in received for words in _phrases(content))


def _phrases(value: Any) -> Iterator[str]:
    """The longest in each string."""
    if isinstance(value, str):
        yield from sorted(_PLAIN_WORDS.findall(value), key=len)[-1:]
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _phrases(item)
