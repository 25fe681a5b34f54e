"""Reproduced, fixed or diverged."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from stopreason.cassettes.replay.conversations import Entry
from stopreason.cassettes.replay.diagnosis import is_odd, prompt_of
from stopreason.checks import Finding
from stopreason.incidents.readings import readings
from stopreason.incidents.runs import Incident, Run
from stopreason.incidents.subject import IncidentError
from stopreason.transcript import Transcript

Name: TypeAlias = Literal["reproduced", "fixed", "diverged", "followed"]


@dataclass(frozen=True)
class Result:
    """`followed` is for a recording with no fault, which the code went through as recorded."""

    verdict: Name
    message: str
    findings: list[Finding] = field(repr=False)
    notes: list[str] = field(repr=False)
    run: Run = field(repr=False)

    @property
    def ok(self) -> bool:
        return self.verdict in ("fixed", "followed")

    @property
    def transcript(self) -> Transcript:
        return self.run.transcript


def decide(incident: Incident) -> Result:
    result = _over_readings(incident, None)
    diagnosis, follower = incident.diagnosis, result.run.follower
    first, begun = diagnosis.entries[0], diagnosis.thread[0]
    began_as_recorded = follower.has_played(begun) and not (follower.difference and follower.difference[0] is begun)
    if result.verdict == "reproduced" or first in diagnosis.thread or began_as_recorded:
        return result
    # The conversation may be a later stage of one run, and not another user's.
    whole = _over_readings(incident, first)
    return whole if whole.verdict != "diverged" else result


def _over_readings(incident: Incident, opening: Entry | None) -> Result:
    """A fault under any reading counts. Failing that, so does getting past it under any."""
    results = []
    for reading in readings(incident.diagnosis):
        results.append(_result(Run(incident, replace(reading, opening=opening))))
        if results[-1].verdict == "reproduced":
            return results[-1]
    return min(results, key=lambda result: (not result.findings, not result.ok))


def _result(run: Run) -> Result:
    if not (run.transcript.exchanges or run.findings):
        how = f"it ended with {run.outcome.summary}" if run.outcome.ending == "raised" else "it made no request"
        raise IncidentError(f"the agent never reached the fake: {how}") from run.outcome.error
    verdict, message = _verdict(run)
    redact = run.incident.diagnosis.cassette.redactor().text
    return Result(verdict, redact(message), run.findings, list(map(redact, _notes(run, verdict))), run)


def _verdict(run: Run) -> tuple[Name, str]:
    diagnosis, follower, outcome = run.incident.diagnosis, run.follower, run.outcome
    symptom = f"In the recording, {diagnosis.symptom.removesuffix('.')}."
    unplayed = next((entry for entry in diagnosis.thread if not follower.has_played(entry)), None)
    if _is_same_fault(run, at_end=unplayed is None):
        return (
            "reproduced",
            f"{symptom} It happened again." if diagnosis.point else "The recorded replies lead to a fault.",
        )
    if run.findings:
        return "diverged", "The run has a fault that the recording does not."
    if follower.departure:
        return "diverged", f"The run left the recording: {follower.departure}."
    ending = f"ended with {outcome.summary[:300]}" if outcome.ending == "raised" else "stopped"
    if unplayed and not _got_past(run):
        return "diverged", f"The run {ending} before exchange {unplayed.number} of the recording."
    if diagnosis.violation:
        if _missed_an_interruption(run):
            cause = "the recorded run was interrupted before it answered its calls, and this one was not"
            return "diverged", f"The fault was never put to the test: {cause}. Make the tool raise as it did then."
        return "fixed", f"{symptom} The run got past that."
    raises_now = outcome.ending == "raised" and diagnosis.exception is None
    if diagnosis.point and (diagnosis.exception or unplayed or follower.changed_after_point or raises_now):
        return "fixed", f"{symptom} This run {ending if raises_now else 'came to an end'}, with no fault."
    if follower.difference:
        entry, difference = follower.difference
        shown = difference.describe(diagnosis.cassette.redactor())
        return (
            "diverged",
            f"The recording shows no fault, and the run differs from its exchange {entry.number}.\n{shown}",
        )
    if raises_now:
        return "diverged", f"The run followed the recording, and then {ending}."
    return "followed", "The run followed the recording to its end, and neither has a fault."


def _is_same_fault(run: Run, at_end: bool) -> bool:
    diagnosis, follower = run.incident.diagnosis, run.follower
    kinds = {finding.kind for finding in run.findings}
    if violation := diagnosis.violation:
        return follower.refused_again or any(
            finding.code == violation.rule or finding.kind == violation.kind == "pairing" for finding in run.findings
        )
    if not (at_end or follower.is_past_point):
        return False
    if diagnosis.exception is None:
        return bool(kinds)
    printed = run.outcome.error is None and diagnosis.exception in run.outcome.output
    raised = run.outcome.ending == "raised" and (printed or run.outcome.cause == diagnosis.exception)
    return (raised and at_end) or "runaway" in kinds


def _got_past(run: Run) -> bool:
    """A loop may also get past a refused request by not sending it, after a reply that is no plain call."""
    diagnosis, follower = run.incident.diagnosis, run.follower
    if follower.is_past_point:
        return True
    parent = diagnosis.point.parent if diagnosis.point and diagnosis.violation else None
    return parent is not None and follower.has_played(parent) and (is_odd(parent) or parent in run.reading.instead)


def _missed_an_interruption(run: Run) -> bool:
    point = run.incident.diagnosis.point
    if point is None or point.parent is None or is_odd(point.parent) or point.parent in run.reading.instead:
        return False
    return bool(point.parent.calls and prompt_of(point))


def _notes(run: Run, verdict: Name) -> Iterator[str]:
    diagnosis, follower = run.incident.diagnosis, run.follower
    yield from diagnosis.cassette.notes
    if run.reading.guess:
        yield run.reading.guess
    if verdict != "fixed":
        return
    if follower.difference and diagnosis.point and (entry := follower.difference[0]).number < diagnosis.point.number:
        yield f"Before that, the run already differed from exchange {entry.number}, at {follower.difference[1].path}."
    if diagnosis.violation and not follower.is_past_point and diagnosis.point:
        yield f"No request carried the conversation on to exchange {diagnosis.point.number}."
    yield "Check that the code from before the fix gives `reproduced`: a recording cannot hold every cause."
