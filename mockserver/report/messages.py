"""Findings, conversations and reactions as plain text and plain data."""

from collections.abc import Iterable, Sequence
from textwrap import indent
from typing import TYPE_CHECKING

from stopreason.checks import Finding
from stopreason.protocol.jsontext import JSON
from stopreason.protocol.redaction import Redactor
from stopreason.report.lines import Line, lines, tabulate
from stopreason.report.reproduction import reproduction
from stopreason.report.text import abridge, clip, counted, safe
from stopreason.report.timeline import timeline
from stopreason.report.wording import redacted_text, redactor_for
from stopreason.transcript import Transcript

if TYPE_CHECKING:
    from stopreason.checks.reactions import Reaction

_PARAGRAPH = 3000
_API_ERROR = 700


def describe(finding: Finding, *, redactor: Redactor | None = None) -> str:
    """What happened, the evidence, the fix, and a way to repeat it."""
    redactor = redactor_for(finding.transcript, redactor)

    def shown(text: str, limit: int = _PARAGRAPH) -> str:
        return abridge(redacted_text(text, redactor), limit)

    headline = f"{finding.kind}: {finding.message}"
    headline += "." if headline[-1].isalnum() and "\n" not in headline else ""
    paragraphs = [shown(headline), tabulate(evidence(finding, redactor))]
    if finding.api_error:
        request = "the request" if finding.exchange is None else f"request {finding.exchange}"
        error = indent(shown(finding.api_error, _API_ERROR), "  ")
        paragraphs.append(f"The API answers {request} with a {finding.status or 400}:\n{error}")
    closing = [f"In your code: {finding.location}"] if finding.location else []
    closing += [f"Note: {note}" for note in finding.notes]
    closing += [f"Fix: {finding.fix}"] if finding.fix else []
    closing = list(map(shown, closing))
    if finding.script is not None:
        closing.append(f"Reproduce: {reproduction(finding.script, redactor, elide=True)}")
    paragraphs.append("\n".join(closing))
    if finding.test:
        paragraphs += "As a test:", indent(shown(finding.test).rstrip(), "    ")
    return "\n\n".join(filter(None, paragraphs))


def describe_all(findings: Iterable[Finding], footer: str = "", *, redactor: Redactor | None = None) -> str:
    described = f"\n\n{'- ' * 39}-\n\n".join(describe(finding, redactor=redactor) for finding in findings)
    return "\n\n".join(filter(None, [described, safe((redactor or Redactor()).text(footer))]))


def evidence(finding: Finding, redactor: Redactor) -> list[Line]:
    """One screen of the conversation that led to a fault, without those that ran beside it."""
    if finding.transcript is None:
        return []
    steps = timeline(finding.transcript, [finding])
    fault = next((step for step in steps if step.faulty), None)
    if fault is None:
        return lines(steps, redactor, elide=True)
    lineage = fault.lineage()
    shown = lines(lineage, redactor, elide=True)
    if others := steps.index(fault) + 1 - len(lineage):
        shown.append(Line("", "", f"({counted(others, 'request')} of other conversations left out)"))
    return shown


def conversation(transcript: Transcript, findings: Sequence[Finding] = (), *, redactor: Redactor | None = None) -> str:
    """All of it, a line for each block, with the findings' faults marked."""
    return tabulate(lines(timeline(transcript, findings), redactor_for(transcript, redactor)))


def findings_json(findings: Iterable[Finding], *, redactor: Redactor | None = None) -> list[JSON]:
    return [_finding_json(finding, redactor_for(finding.transcript, redactor)) for finding in findings]


def _finding_json(finding: Finding, redactor: Redactor) -> JSON:
    def whole(text: str | None) -> str | None:
        return text and redacted_text(text, redactor)

    return {
        "kind": finding.kind,
        "message": whole(finding.message),
        "code": whole(finding.code),
        "fix": whole(finding.fix),
        "request": finding.exchange,
        "ids": [redactor.value(id, "id") for id in finding.ids],
        "status": finding.status,
        "api_error": whole(finding.api_error),
        "location": whole(finding.location),
        "notes": list(map(whole, finding.notes)),
        "script": None if finding.script is None else whole(repr(finding.script)),
        "test": whole(finding.test),
    }


def reactions_json(reactions: Iterable[Reaction], *, redactor: Redactor | None = None) -> list[JSON]:
    text = (redactor or Redactor()).text
    return [{"reply": text(each.reply), "outcome": text(each.outcome), "runs": each.runs} for each in reactions]


def reactions_table(reactions: Iterable[Reaction]) -> str:
    """What the loop did for each kind of reply."""
    outcomes: dict[str, list[JSON]] = {}
    for reaction in reactions_json(reactions):
        outcomes.setdefault(clip(reaction["reply"], 60), []).append(reaction)
    if not outcomes:
        return ""
    rows = [("When the reply was", "your loop", "runs")]
    for reply, group in outcomes.items():
        rows += [("" if n else reply, clip(each["outcome"], 60), f"{each['runs']:,}") for n, each in enumerate(group)]
    first, second, third = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(f"  {reply:<{first}}  {outcome:<{second}}  {runs:>{third}}" for reply, outcome, runs in rows)
