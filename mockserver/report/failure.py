"""The exceptions that fail a test."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self
lazy import pickle

from stopreason.checks import Finding
lazy from stopreason.report.messages import describe_all

if TYPE_CHECKING:
    from stopreason.checks.reactions import Reaction
    from stopreason.protocol.redaction import Redactor
    from stopreason.strategies.fuzzing import Report


class Failure(AssertionError):
    def __init__(
        self,
        findings: Iterable[Finding],
        footer: str = "",
        reactions: Iterable[Reaction] = (),
        *,
        redactor: Redactor | None = None,
    ) -> None:
        self.findings = list(findings)
        self.reactions = list(reactions)
        self.redactor = redactor
        super().__init__(describe_all(self.findings, footer, redactor=redactor))

    def __reduce__(self) -> tuple[Any, ...]:
        """The message crosses to another process whole. Transcripts and known secrets stay behind."""
        state = vars(self) | {"findings": list(map(_portable, self.findings)), "redactor": None}
        return _restore, (type(self), self.args, state)

    def __copy__(self) -> Self:
        copy: Self = _restore(type(self), self.args, vars(self))
        return copy

    def __deepcopy__(self, memo: object) -> Self:
        copy = self.__copy__()
        copy.findings, copy.reactions = list(self.findings), list(self.reactions)  # their items are frozen
        return copy


class AgentBug(Failure):
    """The code under test is at fault. `findings` has one entry for each distinct fault."""

    __module__ = "stopreason"  # pytest's one-line summary has little room
    report: Report | None = None  # of the fuzz run, if one found it


class ScriptError(Failure):
    """The test's own script is at fault."""

    __module__ = "stopreason"


def _restore(kind: type[Failure], args: tuple[Any, ...], state: dict[str, Any]) -> Any:
    failure = kind.__new__(kind, *args)
    vars(failure).update(state)
    return failure


def _portable(finding: Finding) -> Finding:
    try:
        pickle.dumps(finding.script)
    except pickle.PicklingError, AttributeError, TypeError:  # it holds a lambda or a local function
        return replace(finding, transcript=None, script=None)
    return replace(finding, transcript=None)
