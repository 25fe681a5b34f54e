"""Numbers that fit a schema and keep a tool from sleeping, looping or reaching a real process."""

import re
from fractions import Fraction
from functools import lru_cache
from math import ceil, floor
from typing import NamedTuple

from stopreason.protocol.jsontext import JSON
from stopreason.scripts.inputs.choices import Choose, pick
from stopreason.scripts.inputs.hazards import Field, split_words


class _Band(NamedTuple):
    """The `width` whole numbers from `first` are safe. So are a schema's own bounds, if they are within `edges`."""

    first: int
    width: int
    edges: tuple[int, int] | None = None


_ANY = _Band(1, 999, (-1000, 1000))
_PROCESS = _Band(4_200_001, 9999)  # above the highest pid that Linux allows
_PORT = _Band(28_301, 200)  # unassigned, and below every system's ephemeral range
_PAUSE = _Band(0, 1)
_AMOUNT = _Band(1, 16, (0, 16))
_ROW = _Band(987_650_001, 9999)

# The first match wins. Each pattern is searched in the words of a field's name, its description or its tool's name.
_BANDS = [
    (source, re.compile(rf"\b({words})\b"), band)
    for source, words, band in [
        ("name", "p?pids?|pgid|process( ids?)?$", _PROCESS),
        ("name", "ports?", _PORT),
        ("name", "signal|sig|signum", _PAUSE),
        ("name", "timeout|time out|deadline|ttl", _Band(1, 1)),
        ("name", "ms|millis|milliseconds", _AMOUNT),
        ("name", "sleep|delay|wait|pause|duration|interval|secs?|seconds?|mins|minutes?|hours?", _PAUSE),
        ("description", "pid|process id", _PROCESS),
        ("description", "port", _PORT),
        ("tool", "kill|terminate|signal", _PROCESS),
        ("tool", "sleep|wait|delay|pause", _PAUSE),
        ("name", "(ids?|[ug]id|fd)$", _ROW),
        ("description", "seconds|minutes|sleep", _PAUSE),
        ("name", "year$", _Band(2001, 25, (1, 9999))),
        ("name", "n|num|count|times|size|depth|steps|rounds|retries|attempts|repeats?|iterations|[kmg]b", _AMOUNT),
        ("name", "workers|threads|processes|jobs|replicas|instances|concurrency|exponent", _AMOUNT),
    ]
]
_BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf")


class _Grid(NamedTuple):
    """Allowed values, as multiples of `step`."""

    step: Fraction
    usual: range
    start: int
    least: int | None
    most: int | None


def make_number(shape: JSON, field: Field, marker: int, choose: Choose) -> tuple[int | float, bool]:
    """The number, and whether it depends on the marker."""
    grid = _grid(shape["type"] == "integer", _band(field), *map(shape.get, _BOUNDS))
    usual = grid.usual[(grid.start - grid.usual.start + marker) % len(grid.usual)]
    index = pick(choose, "extent", [usual if edge is None else edge for edge in (usual, grid.least, grid.most)])
    whole, rest = divmod(index * grid.step.numerator, grid.step.denominator)
    return (float(index * grid.step) if rest and abs(whole) < 2**53 else whole), len(grid.usual) > 1


@lru_cache(maxsize=4096)
def _band(field: Field) -> _Band:
    said = {source: " ".join(split_words(text)) for source, text in field._asdict().items()}
    return next((band for source, words, band in _BANDS if words.search(said[source])), _ANY)


@lru_cache(maxsize=4096)
def _grid(integer: bool, band: _Band, *bounds: float | None) -> _Grid:
    # Through `str`, 0.1 is one tenth.
    at_least, above, at_most, below, multiple = (None if bound is None else Fraction(str(bound)) for bound in bounds)

    def ends(step: Fraction) -> tuple[int | None, int | None]:
        lows = [] if at_least is None else [ceil(at_least / step)]
        lows += [] if above is None else [floor(above / step) + 1]
        highs = [] if at_most is None else [floor(at_most / step)]
        highs += [] if below is None else [ceil(below / step) - 1]
        return max(lows, default=None), min(highs, default=None)

    step = Fraction(1) if not multiple else Fraction(abs(multiple.numerator)) if integer else abs(multiple)
    low, high = ends(step)
    while not (integer or multiple or low is None or high is None) and high - low < 8 and step > 1e-30:
        step /= 10  # a narrow range, such as a probability
        low, high = ends(step)

    count = max(1, min(band.width, floor(band.width / step)))
    start = ceil(band.first / max(step, Fraction(1))) if band.edges else ceil(band.first / step)
    start = start if high is None else min(start, high)
    start = start if low is None else max(start, low)
    last = start + count - 1 if high is None else max(start, min(start + count - 1, high))
    first = max(last - count + 1, min(start, 0) if low is None else max(low, min(start, 0)))

    def edge(index: int | None) -> int | None:
        return index if index is not None and band.edges and band.edges[0] <= index * step <= band.edges[1] else None

    least = edge(low)
    if least is None and band is _ANY and (low or 0) <= 0 <= (high or 0):
        least = 0
    return _Grid(step, range(first, last + 1), start, least, edge(high))
