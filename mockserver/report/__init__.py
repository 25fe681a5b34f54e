"""Findings and conversations, for people to read. Whatever leaves this package is redacted, and safe to show."""

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from stopreason.checks import Finding
from stopreason.protocol.redaction import Redactor
from stopreason.report.failure import AgentBug, ScriptError
from stopreason.report.messages import conversation, describe, findings_json, reactions_json, reactions_table
from stopreason.report.publishing import Result, publish
from stopreason.report.terminal import print_findings, show
from stopreason.report.text import safe
from stopreason.transcript import Transcript

if TYPE_CHECKING:
    from stopreason.checks.reactions import Reaction

__all__ = [
    "AgentBug",
    "ScriptError",
    "conversation",
    "describe",
    "findings_json",
    "print_findings",
    "publish",
    "reactions_json",
    "reactions_table",
    "safe",
    "show",
    "write_page",
]


def write_page(
    path: str | os.PathLike[str],
    title: str,
    findings: Iterable[Finding] = (),
    transcript: Transcript | None = None,
    reactions: Iterable["Reaction"] = (),
    notes: Sequence[str] = (),
    *,
    redactor: Redactor | None = None,
) -> None:
    """Writes one self-contained HTML file, with each finding's conversation and `transcript`. May raise `OSError`."""
    from stopreason.report.page import page_html, save
    from stopreason.report.page.content import page_content

    save(path, page_html(page_content(Result(title, tuple(findings), tuple(reactions), transcript, redactor), notes)))
