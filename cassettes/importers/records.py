"""The values in a file: one document, or a log with a JSON value or a Python `repr` on some of its lines."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from stopreason.cassettes.importers.python_repr import repr_at
from stopreason.protocol.documents import Allowance, DocumentError, parse_json
from stopreason.protocol.jsontext import JSON, BadJSON, decode

# A value goes on for as long as lines are indented or start by closing it.
_NEXT_ENTRY = re.compile(r"\n(?=[^\s\]})])")
_OPENING = re.compile(
    r"""(?=[\[{Mb'"])(?:
        (?:\[\s*+)?\{\s*+(?:["']|\Z)
      | \[\s*+[A-Z]\w*+\((?=\w+=)
      | \bMessage\((?=id=)
      # JSON inside a string, unless the quotes are a shell's, in which a backslash is JSON's own.
      | "\[?\{\\"
      | \bb'\[?\{
      | (?<!-d\ )(?<!-data\ )(?<!-raw\ )'\[?\{"(?:[^'\\\n]++|\\[\\'x])*+'
    )""",
    re.VERBOSE,
)
_JSON_OPENING = re.compile(r"""[\[{][^"'(]*+(?:"|\Z)""")
_NOTED_LINES = 10
_LINE_FIELDS = ("message", "msg", "event", "log")


@dataclass
class Source:
    """What an importer is given."""

    allowance: Allowance
    values: list[Any] = field(default_factory=list)
    broken: list[DocumentError] = field(default_factory=list)  # lines that start a value and do not finish it
    ends_broken: bool = False

    @cached_property
    def items(self) -> list[Any]:
        """The values, with lists opened: one record to a line and an array of records come to the same."""
        return [item for value in self.values for item in (value if type(value) is list else [value])]

    @cached_property
    def objects(self) -> list[JSON]:
        return [item for item in self.items if type(item) is dict]

    @cached_property
    def logged_text(self) -> str:
        """What a program printed, if a structured logger has wrapped each line in a record."""
        lines = (next(filter(None, (text_at(item, name) for name in _LINE_FIELDS)), "") for item in self.objects)
        return "\n".join(line.removesuffix("\n") for line in lines)

    def add_broken(self, error: DocumentError) -> None:
        self.broken.append(DocumentError(error.cause, error.place))  # without the frames that its traceback holds
        self.ends_broken = True

    def refuse_holes(self) -> None:
        """For formats in which a missing record would change the meaning of those after it."""
        if len(self.broken) > self.ends_broken:
            raise self.broken[0]

    def notes(self) -> list[str]:
        damaged = self.broken[:-1] if self.ends_broken else self.broken
        notes = [f"Left out {error.place}: {error.cause}." for error in damaged[:_NOTED_LINES]]
        if len(damaged) > _NOTED_LINES:
            notes.append(f"Left out {len(damaged) - _NOTED_LINES} more lines that cannot be read.")
        if self.ends_broken:
            notes.append(f"The last record was cut short or damaged ({self.broken[-1].place}), and is left out.")
        return notes


def scan(text: str) -> Source:
    source = Source(Allowance(len(text)))
    for line, entry in _entries(text):
        try:
            for value in _values_in(entry, line):
                source.values.append(value)
                source.ends_broken = False
        except DocumentError as error:
            source.add_broken(error)
    return source


def _values_in(entry: str, line: int) -> Iterator[Any]:
    counted = end = 0
    while opening := _OPENING.search(entry, end):
        if not end:
            with suppress(BadJSON):  # the usual entry, many times faster
                yield decode(entry[opening.start() :].encode())
                return
        line += entry.count("\n", counted, opening.start())
        counted = opening.start()
        value, end = value_at(entry, counted, line)
        yield value


def _entries(text: str) -> Iterator[tuple[int, str]]:
    line = 1
    for entry in _NEXT_ENTRY.split(text):
        rows = entry.split("\n")
        first = rows[0].rstrip() or (rows[1].rstrip() if len(rows) > 1 else "")
        if first.endswith("}"):  # a whole value, so what is indented after it is something else
            yield from enumerate(rows, line)
        else:
            yield line, entry
        line += len(rows)


def value_at(text: str, start: int, line: int) -> tuple[Any, int]:
    """The JSON or `repr` that begins at `start`, and where it ends."""
    try:
        return repr_at(text, start, line)
    except DocumentError:
        if _JSON_OPENING.match(text, start):
            parse_json(text[start:], line)  # for an error in JSON's terms
        raise


def at(value: Any, *path: str | int) -> Any:
    """`value[a][b]...`, or `None` if the data has some other shape."""
    for step in path:
        if type(value) is dict:
            value = value.get(step)
        elif type(value) is list and isinstance(step, int) and -len(value) <= step < len(value):
            value = value[step]
        else:
            return None
    return value


def text_at(value: Any, *path: str | int) -> str:
    found = at(value, *path)
    return found if type(found) is str else ""


def list_at(value: Any, *path: str | int) -> list[Any]:
    found = at(value, *path)
    return found if type(found) is list else []
