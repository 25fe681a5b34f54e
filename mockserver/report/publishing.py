"""Results, for whoever gathers them: the pytest report, if one was asked for."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from msgspec import Struct

from stopreason.checks import Finding
from stopreason.protocol.redaction import Redactor
from stopreason.transcript import Transcript

if TYPE_CHECKING:
    from stopreason.checks.reactions import Reaction


class Result(Struct, frozen=True):
    title: str
    findings: tuple[Finding, ...] = ()
    reactions: tuple[Reaction, ...] = ()
    transcript: Transcript | None = None
    redactor: Redactor | None = None


listeners: list[Callable[[Result], None]] = []


def publish(
    title: str,
    findings: Iterable[Finding],
    reactions: Iterable[Reaction] = (),
    transcript: Transcript | None = None,
    *,
    redactor: Redactor | None = None,
) -> None:
    """Does nothing unless someone listens."""
    if listeners:
        result = Result(title, tuple(findings), tuple(reactions), transcript, redactor)
        for listener in listeners:
            listener(result)
