"""Findings and conversations, for people to read. Whatever leaves this package is redacted, and safe to show."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stopreason.report.failure import AgentBug, ScriptError

if TYPE_CHECKING:
    from stopreason.report.messages import conversation, describe, findings_json, reactions_json, reactions_table
    from stopreason.report.page import write_page
    from stopreason.report.publishing import publish
    from stopreason.report.terminal import print_findings, show
    from stopreason.report.text import safe
else:
    # Every fake imports this package, and most have nothing to report, so these load on first use.
    _MODULES = {
        "write_page": "page",
        "publish": "publishing",
        "print_findings": "terminal",
        "show": "terminal",
        "safe": "text",
    }

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'messages')}"), name)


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
