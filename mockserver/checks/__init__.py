"""Checks: pure functions of a transcript, so they judge scripted, fuzzed and imported conversations alike."""

from collections.abc import Callable, Iterable, Iterator

from stopreason.checks.finding import Finding
from stopreason.checks.requests import refused_requests, verdicts
from stopreason.transcript import Transcript

__all__ = ["Finding", "check"]

Check = Callable[[Transcript], Iterator[Finding]]

ALWAYS: tuple[Check, ...] = (refused_requests, verdicts)
# Faults in a loop that meant to finish, though not in a test that stops it on purpose. `Script.checks` names them.
ON_REQUEST: dict[str, Check] = {}


def check(transcript: Transcript, also: Iterable[str] = ()) -> list[Finding]:
    """The first sighting of each distinct fault, earliest first."""
    checks = (*ALWAYS, *(ON_REQUEST[name] for name in also))
    findings = [finding for run in checks for finding in run(transcript)]
    findings.sort(key=lambda finding: (finding.exchange is None, finding.exchange))
    distinct: dict[tuple[str, str], Finding] = {}
    for finding in findings:
        distinct.setdefault((finding.kind, finding.code), finding)
    return list(distinct.values())
