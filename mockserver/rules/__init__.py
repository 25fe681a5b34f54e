"""What the API refuses. The server, `lint` and the documented list of rules all come from one table."""

from stopreason.rules import topics
from stopreason.rules.judge import Policy, first_violation, header_violation, lint, unreadable, violations
from stopreason.rules.table import NOT_ENFORCED, RULES, Violation, violation

__all__ = [
    "NOT_ENFORCED",
    "RULES",
    "Policy",
    "Violation",
    "first_violation",
    "header_violation",
    "lint",
    "topics",
    "unreadable",
    "violation",
    "violations",
]
