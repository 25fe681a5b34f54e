"""A turn's expectations, held against the request that got it."""

from collections.abc import Iterator

from stopreason.protocol.request import Request
from stopreason.scripts.turn import Turn
from stopreason.transcript import Verdict
from stopreason.transcript.diffs import diff


def unmet_expectations(turn: Turn, request: Request, number: int) -> Iterator[Verdict]:
    for condition in turn.expectations:
        try:
            for unmet in condition.unmet(request):
                evidence = diff(unmet.expected, unmet.actual)
                yield Verdict("expectation", f"request {number}: expected {unmet.subject} (-), got (+):\n{evidence}")
        except Exception as error:  # an `assert` in the predicate, or a look-up of something that is not there
            yield Verdict("expectation", f"request {number}: {type(error).__name__}: {error}")
