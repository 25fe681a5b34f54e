"""A recording in memory, whatever file it came from."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from stopreason.cassettes.exchange import Exchange
from stopreason.protocol.documents import DocumentError, FilePath
from stopreason.protocol.redaction import Redactor
lazy from stopreason.cassettes.writing import save  # which imports this module

type Patterns = Iterable[str | re.Pattern[str]]


class CassetteError(DocumentError):
    """A recording that cannot be read or written. It has `.file`, `.place` and `.cause`."""


@dataclass(frozen=True)
class Outcome:
    """The exception that ended the recorded run."""

    type: str
    message: str = ""
    traceback: str = ""


@dataclass
class Cassette:
    exchanges: list[Exchange] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What had to be inferred, and what was cut or unreadable."""
    skipped: Counter[str] = field(default_factory=Counter)
    """Other traffic, which was left out: how many requests for each `METHOD host/path`."""
    origin: str = ""
    """How the recording was made."""
    outcome: Outcome | None = None
    format: str = field(default="stopreason", compare=False)
    """The kind of file that it was loaded from."""
    path: str = field(default="", compare=False)
    secrets: set[str] = field(default_factory=set, repr=False, compare=False)
    """Credentials of the other traffic, which a tool may have printed."""

    def redactor(self, patterns: Patterns = ()) -> Redactor:
        """For showing or writing this recording: it also knows the credentials that the requests carried."""
        return Redactor(patterns, self.secrets.union(*(exchange.secrets for exchange in self.exchanges)))

    def save(
        self, path: FilePath, *, redact: Patterns = (), format: Literal["stopreason", "vcrpy"] = "stopreason"
    ) -> None:
        """Writes the whole file or nothing, always without keys and tokens. `redact` adds patterns of your own."""
        save(self, path, self.redactor(redact), format)
