"""Checks: pure functions of a transcript, so they judge scripted, fuzzed and imported conversations alike."""

from collections.abc import Callable, Iterable, Iterator

from stopreason.checks.endings import abandoned_turns, cut_streams
from stopreason.checks.finding import Finding
from stopreason.checks.requests import refused_requests, verdicts
from stopreason.checks.results import swapped_results, truncated_calls
from stopreason.transcript import Transcript

__all__ = ["ON_REQUEST", "Finding", "check"]

Check = Callable[[Transcript], Iterator[Finding]]

ALWAYS: tuple[Check, ...] = (refused_requests, verdicts)
# Suspects, which a correct loop can show too: one that stops at its cap, say. The fuzzer confirms each by comparing
# the loop with itself, and then names the check in `Script.checks`.
ON_REQUEST: dict[str, Check] = {
    "abandoned": abandoned_turns,
    "cut-stream": cut_streams,
    "truncated-call": truncated_calls,
    "swapped-results": swapped_results,
}
_OF_A_RETURN = ("abandoned", "cut-stream")


def check(transcript: Transcript, also: Iterable[str] = (), returned: bool = True) -> list[Finding]:
    """The first sighting of each distinct fault, earliest first. `returned` is false if the agent raised."""
    names = list(also)
    if unknown := [name for name in names if name not in ON_REQUEST]:
        raise ValueError(f"{unknown[0]!r} is not a check; the checks are {', '.join(ON_REQUEST)}")
    checks = (*ALWAYS, *(ON_REQUEST[name] for name in names if returned or name not in _OF_A_RETURN))
    findings = [finding for run in checks for finding in run(transcript)]
    findings.sort(key=lambda finding: (finding.exchange is None, finding.exchange))
    distinct: dict[tuple[str, str], Finding] = {}
    for finding in findings:
        distinct.setdefault((finding.kind, finding.code), finding)
    return list(distinct.values())
