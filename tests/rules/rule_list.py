"""Writes the list of rules in docs/fidelity.md from the table: `python -m tests.rules.rule_list`."""

from pathlib import Path
from string import Formatter

from stopreason.rules import NOT_ENFORCED, RULES
from stopreason.rules.table import Stage

PAGE = Path(__file__).parents[2] / "docs" / "fidelity.md"
START, END = "<!-- rules: written by `python -m tests.rules.rule_list` -->\n", "<!-- end of rules -->\n"


def shown(template):
    """The template with its escaped braces undone and its placeholders kept."""
    return "".join(text + (f"{{{name}}}" if name else "") for text, name, _, _ in Formatter().parse(template))


def rule_list():
    lines = []
    for stage in Stage:
        lines += [f"### {stage.value}", "", "| Rule | Status | Refused when | Message |", "|---|---|---|---|"]
        for rule in RULES.values():
            if rule.stage is stage:
                message = f"`` {shown(rule.message)} ``" if rule.message else "not known"
                lines.append(f"| `{rule.id}` | {rule.status} | {shown(rule.cause)} | {message} |")
        lines.append("")
    lines += ["### Not enforced", "", "| Rule | Why |", "|---|---|"]
    lines += [f"| `{rule}` | {why} |" for rule, why in NOT_ENFORCED.items()]
    return "\n" + "\n".join(lines) + "\n\n"


def fresh_page():
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(START)
    return before + START + rule_list() + END + rest.partition(END)[2]


if __name__ == "__main__":
    PAGE.write_text(fresh_page(), encoding="utf-8")
