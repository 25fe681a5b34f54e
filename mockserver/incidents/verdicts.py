"""Reproduced, fixed or diverged."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from stopreason.cassettes.replay import RecordedToolError
from stopreason.cassettes.replay.conversations import Entry
from stopreason.cassettes.replay.diagnosis import is_odd
from stopreason.checks import Finding
from stopreason.incidents.endings import (
    answers_no_call,
    gave_up,
    is_the_recorded_failure,
    is_the_sdks,
    missed_the_cut_text,
    raised_again,
)
from stopreason.incidents.lost_calls import orphaned, with_lost_calls
from stopreason.incidents.readings import readings
from stopreason.incidents.runs import Incident, Run
from stopreason.incidents.subject import IncidentError
from stopreason.transcript import Transcript

type Name = Literal["reproduced", "fixed", "diverged", "followed"]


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

    def require_stand_ins(self) -> None:
        """Before hundreds more runs."""
        if warning := self.run.incident.warning:
            raise IncidentError(f"{warning} So it is not shrunk or fuzzed.")


def decide(incident: Incident) -> Result:
    result = _over_openings(incident)
    if result.verdict != "reproduced" and incident.subject.holders and incident.diagnosis.violation:
        result = _with_failing_tools(result)
    return replace(result, notes=[*result.notes, incident.warning]) if incident.warning else result


def _with_failing_tools(result: Result) -> Result:
    """A result is often missing because its tool raised, which a stand-in that returns would hide."""
    incident = result.run.incident
    unanswered = sorted({f"`{call.name}`" for call in incident.calls if call.id and not call.answered_in})
    if not unanswered or incident.bypassed:
        return result
    guess = f"The recording has no result for a call to {', '.join(unanswered)}, so its stand-in"
    failing = _over_openings(replace(incident, fails_unanswered=True))
    if failing.verdict == "reproduced":
        return replace(failing, notes=[*failing.notes, f"{guess} raised."])
    if not isinstance(failing.run.outcome.error, RecordedToolError):
        return result
    advice = "made one up. If the real tool raised an exception of your own there, replay with the real tools."
    return replace(result, notes=[*result.notes, f"{guess} {advice}"])


def _over_openings(incident: Incident) -> Result:
    result = _over_readings(incident, None)
    if result.verdict != "reproduced" and (entry := orphaned(incident.diagnosis)):
        result = _with_its_calls(result, entry)
    if result.verdict != "reproduced" and _is_owed_prompts(result.run):
        chat = _over_readings(result.run.incident, None, all_prompts=True)
        result = chat if chat.verdict != "diverged" else result
    incident = result.run.incident
    diagnosis, follower = incident.diagnosis, result.run.follower
    first, begun = diagnosis.entries[0], diagnosis.thread[0]
    began_as_recorded = follower.has_played(begun) and not (follower.difference and follower.difference[0] is begun)
    if result.verdict == "reproduced" or first in diagnosis.thread or began_as_recorded:
        return result
    # The conversation may be a later stage of one run, and not another user's.
    whole = _over_readings(incident, first)
    return whole if whole.verdict != "diverged" else result


def _with_its_calls(result: Result, entry: Entry) -> Result:
    """A run that was never given the lost call has not been tested, unless it began from the stored history."""
    incident, first = result.run.incident, next(iter(result.transcript.exchanges), None)
    if result.findings or (first and first.request and any(m.role == "assistant" for m in first.request.messages)):
        return result
    usable = {name: tool for name, tool in incident.offered.items() if name not in incident.avoided}
    if mended := with_lost_calls(incident.diagnosis, entry, usable):
        return _over_readings(replace(incident, diagnosis=mended), None)
    message = "The fault was never put to the test: the history has lost a call, and there is no tool to call instead."
    return replace(result, verdict="diverged", message=message)


def _is_owed_prompts(run: Run) -> bool:
    """Whether a program ended without what the user said later."""
    incident = run.incident
    later = list(incident.prompts(None))[1:] if incident.subject.words else []
    return not all(run.follower.has_played(entry) for entry, _ in later)


def _over_readings(incident: Incident, opening: Entry | None, all_prompts: bool = False) -> Result:
    """A fault under any reading counts. Failing that, so does getting past it under one that stands in for the log."""
    results: list[Result] = []
    for reading in readings(incident.diagnosis):
        result = _result(Run(incident, replace(reading, opening=opening, all_prompts=all_prompts)))
        if result.verdict == "reproduced":
            return result
        # A loop that gives up on whole calls also stops at cut ones, and that is no fix.
        if not results or result.findings or any(_answered(results[0].run, entry) for entry in reading.instead):
            results.append(result)
    return min(results, key=lambda result: (not result.findings, not result.ok))


def _answered(run: Run, entry: Entry) -> bool:
    return any(call.answered_in and call.id in entry.calls for call in run.transcript.calls)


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
    if missed_the_cut_text(run):
        return "diverged", f"{symptom} That was never put to the test: no tool gave the text as it was before the cut."
    if diagnosis.violation and answers_no_call(run):
        return "diverged", f"{symptom} This run avoids that only by answering no call at all."
    if diagnosis.violation:
        return "fixed", f"{symptom} The run got past that."
    if diagnosis.exception and (loss := gave_up(run)):
        return "diverged", f"{symptom} This run did not raise that, but {loss}."
    raises_now = outcome.ending == "raised" and diagnosis.exception is None
    if raises_now and is_the_recorded_failure(run):
        return "reproduced", f"{symptom} There this run {ending}."
    if raises_now and is_the_sdks(run):
        return "followed", f"{symptom} There this run {ending}, as the recorded one may have."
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
    return (at_end and raised_again(run, diagnosis.exception)) or "runaway" in kinds


def _got_past(run: Run) -> bool:
    """A loop may also get past a refused request by not sending it, after a reply that is no plain call."""
    diagnosis, follower = run.incident.diagnosis, run.follower
    if follower.is_past_point:
        return True
    parent = diagnosis.point.parent if diagnosis.point and diagnosis.violation else None
    return parent is not None and follower.has_played(parent) and (is_odd(parent) or parent in run.reading.instead)


def _notes(run: Run, verdict: Name) -> Iterator[str]:
    diagnosis, follower = run.incident.diagnosis, run.follower
    yield from diagnosis.cassette.notes
    if run.reading.guess:
        yield run.reading.guess
    if run.reading.all_prompts:
        yield "The program was given all the prompts, a line each."
    if follower.dropped_calls:
        yield "The run switches parallel calls off, so a reply with several was played with its first alone."
    rule, parent = diagnosis.violation and diagnosis.violation.rule, diagnosis.point and diagnosis.point.parent
    if verdict == "reproduced" and rule == "text-empty" and parent and not parent.recorded.exact_reply:
        yield "The log does not say whether an empty text block came with a reply. Drop those, whoever made them."
    if verdict != "fixed":
        return
    if follower.difference and diagnosis.point and (entry := follower.difference[0]).number < diagnosis.point.number:
        yield f"Before that, the run already differed from exchange {entry.number}, at {follower.difference[1].path}."
    if diagnosis.violation and not follower.is_past_point and diagnosis.point:
        yield f"No request carried the conversation on to exchange {diagnosis.point.number}."
    yield "Check that the code from before the fix gives `reproduced`: a recording cannot hold every cause."
