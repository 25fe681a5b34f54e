"""The exceptions that fail a test."""

from collections.abc import Sequence

from stopreason.checks import Finding


class _Failure(AssertionError):
    def __init__(self, findings: Sequence[Finding], footer: str = "") -> None:
        super().__init__("\n\n".join(filter(None, [*map(describe, findings), footer])))
        self.findings = list(findings)


class AgentBug(_Failure):
    """The code under test is at fault. `findings` has one entry for each distinct fault."""


class ScriptError(_Failure):
    """The test's own script is at fault."""


def describe(finding: Finding) -> str:
    lines = [f"{finding.kind}: {finding.message}"]
    if finding.api_error:
        lines.append(f"The API answers request {finding.exchange} with a {finding.status}:\n  {finding.api_error}")
    if finding.fix:
        lines.append(f"Fix: {finding.fix}")
    if finding.script is not None:
        lines.append(f"Reproduce: claude.script({repr(finding.script)[len('Script(') : -1]})")
    return "\n".join(lines)
