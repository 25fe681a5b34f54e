"""Findings and conversations, for people to read. Whatever leaves this package is redacted, and safe to show."""

from stopreason.report.failure import AgentBug, ScriptError
lazy from stopreason.report.messages import conversation, describe, findings_json, reactions_json, reactions_table
lazy from stopreason.report.page import write_page
lazy from stopreason.report.publishing import publish
lazy from stopreason.report.terminal import print_findings, show
lazy from stopreason.report.text import safe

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
