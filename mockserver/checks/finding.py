"""A fault, with all that a report needs to show it."""

from dataclasses import dataclass, field

from stopreason.scripts.script import Script
from stopreason.transcript import Transcript


@dataclass(frozen=True)
class Finding:
    kind: str
    message: str
    fix: str = ""
    code: str = field(default="", repr=False)  # tells faults of one kind apart whatever their wording: a rule id, say
    script: Script | None = None  # reproduces it
    transcript: Transcript | None = field(default=None, repr=False, compare=False)
    exchange: int | None = field(default=None, repr=False)  # the number of the exchange at which it showed
    ids: tuple[str, ...] = field(default=(), repr=False)  # the tool calls concerned
    status: int | None = field(default=None, repr=False)  # the API's own answer, if it refused a request
    api_error: str | None = field(default=None, repr=False)
    location: str | None = field(default=None, repr=False)  # "file:line" in the user's code
    notes: tuple[str, ...] = field(default=(), repr=False)  # further sentences, such as what a runaway would cost
    test: str | None = field(default=None, repr=False)  # the source of a test to paste
