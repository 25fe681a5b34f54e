"""A turn's expectations, held against the request that got it."""

import dis
from collections.abc import Iterator
from itertools import pairwise

from stopreason.protocol.request import Request
from stopreason.scripts.turn import Turn
from stopreason.transcript import Verdict
from stopreason.transcript.diffs import diff


def unmet_expectations(turn: Turn, request: Request, number: int) -> Iterator[Verdict]:
    for condition in turn.expectations:
        try:
            for unmet in condition.unmet(request):
                if unmet.subject.endswith("to return") and _returns_nothing(condition.predicate):
                    continue
                evidence = diff(unmet.expected, unmet.actual)
                yield Verdict("expectation", f"request {number}: expected {unmet.subject} (-), got (+):\n{evidence}")
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # such as an `assert` or `pytest.fail` in the predicate
            yield Verdict("expectation", f"request {number}: {type(error).__name__}: {error}")


def _returns_nothing(function: object) -> bool:
    """Such a function checks by raising. From any other, `None` is a failed check, as from `re.search`."""
    code = getattr(function, "__code__", None)
    if code is None:
        return False
    return all(
        before.opname in ("LOAD_CONST", "LOAD_COMMON_CONSTANT") and before.argval is None and not step.is_jump_target
        for before, step in pairwise(dis.get_instructions(code))
        if step.opname == "RETURN_VALUE"
    )
