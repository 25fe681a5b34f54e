"""Printing, in colour where the terminal has it."""

import os
import re
import sys
from collections.abc import Iterable

lazy from rich.console import Console
lazy from rich.style import Style

from stopreason.checks import Finding
from stopreason.protocol.redaction import Redactor
from stopreason.report.messages import describe_all
from stopreason.report.text import safe

_STYLES = {"fault": "bold red", "lead": "bold", "place": "cyan", "aside": "dim", "arrow": "green"}
_PARTS = re.compile(
    r"(?P<fault>^[a-z][a-z-]*:(?= )|(?<=   )<- .*)"
    r"|(?P<lead>^(?:Fix|Reproduce|Note|In your code|As a test):|^The API answers.*|^  When the reply was.*)"
    r"|(?P<place>(?<=^  )(?:request |reply |messages\.)\d+)"
    r"|(?P<aside>\b[a-z]*toolu_\w+|^  \.\.\. .*|^(?:- )+-$)"
    r"|(?P<arrow>(?<= )->(?= ))",
    re.MULTILINE,
)


def show(text: str) -> None:
    """Prints text from this package, or anyone else's: nothing in it is taken for markup or an escape sequence."""
    encoding = sys.stdout.encoding or "utf-8"
    text = safe(text).encode(encoding, "backslashreplace").decode(encoding)
    print(_coloured(text) if sys.stdout.isatty() or os.environ.get("FORCE_COLOR") else text, flush=True)


def print_findings(findings: Iterable[Finding], footer: str = "", *, redactor: Redactor | None = None) -> None:
    if text := describe_all(findings, footer, redactor=redactor):
        show(text)


def _coloured(text: str) -> str:
    console = Console()
    if console.no_color or console.color_system is None or console.legacy_windows:
        return text
    styles = {part: Style.parse(style) for part, style in _STYLES.items()}
    return _PARTS.sub(lambda match: styles[str(match.lastgroup)].render(match[0]), text)
