"""A finding's script as a line to paste, short enough to read."""

from collections.abc import Iterator

from stopreason.protocol.redaction import Redactor
from stopreason.report.text import abridge, counted
from stopreason.report.wording import redacted_text
from stopreason.scripts.script import Script

_LINE = 100
_MOST_ARGUMENTS = 16
_LONGEST_ROUND = 4
_LONGEST_TURN = 1500


def reproduction(script: Script, redactor: Redactor, *, elide: bool) -> str:
    """Rounds that repeat are multiplied out. With `elide`, a script that is still too long loses its middle."""
    arguments = list(_rounds([repr(turn) for turn in script.turns]))
    if elide and len(arguments) > _MOST_ARGUMENTS:
        gap = sum(turns for _, turns in arguments[3:-5])
        arguments[3:-5] = [(f"...,  # {counted(gap, 'more turn')}; the finding's .script has them all", gap)]
    options = repr(Script(then=script.then, max_requests=script.max_requests, checks=script.checks))
    sources = [source for source, _ in arguments] + [options.removeprefix("Script(")[:-1]]
    sources = [redacted_text(source, redactor) for source in sources if source]
    sources = [abridge(source, _LONGEST_TURN if elide else len(source)) for source in sources]
    if len(line := f"claude.script({', '.join(sources)})") <= _LINE or len(sources) == 1:
        return line
    return "\n".join(
        ["claude.script(", *(f"    {each}{'' if each.startswith('...') else ','}" for each in sources), ")"]
    )


def _rounds(turns: list[str]) -> Iterator[tuple[str, int]]:
    """Arguments for `claude.script`, each with the number of turns that it stands for."""
    at = 0
    while at < len(turns):
        for length in range(1, _LONGEST_ROUND + 1):
            pattern, times = turns[at : at + length], 1
            while turns[at + times * length : at + (times + 1) * length] == pattern:
                times += 1
            if times > 2:
                yield f"[{', '.join(pattern)}] * {times}", length * times
                at += length * times
                break
        else:
            yield turns[at], 1
            at += 1
