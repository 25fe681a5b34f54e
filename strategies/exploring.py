"""Hypothesis's part in the search: random plans, and the database of those that failed before."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

import hypothesis
import msgspec
from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from stopreason.adapters.patches import Patches
from stopreason.strategies.moves import INPUT_MOVES, MOVES
from stopreason.strategies.plan import Plan, Step
from stopreason.strategies.replies import chunk_lengths

_MOST_LEADING = 5
_BATCH = 200


def plans(going: Sequence[str], moves: Sequence[str], tools: Sequence[str], streams: bool) -> st.SearchStrategy[Plan]:
    """Replies after which the loop is known to go on, then any: so that little of a plan goes unplayed."""

    def steps(names: Sequence[str]) -> st.SearchStrategy[Step]:
        # One draw for a step: drawing its fields apart costs more than running it.
        choices = [
            Step(name, tool, index % 3 if name in INPUT_MOVES else 0)
            for index, tool in enumerate([None, *tools])
            for name in names
        ]
        return st.sampled_from(choices)

    def plan(leading: list[Step], last: Step, chunks: tuple[int, ...], cut: tuple[str, int] | None) -> Plan:
        return Plan((*(replace(step, chunks=chunks) for step in leading), replace(last, chunks=chunks, cut=cut)))

    chunks = st.just(()) | chunk_lengths() if streams else st.just(())
    cuts = st.none() | st.tuples(st.sampled_from(["close", "drop", "error"]), st.integers(1, 12))
    leading = st.lists(steps(going or moves), min_size=1, max_size=_MOST_LEADING)
    return st.builds(plan, leading, steps(moves), chunks, cuts if streams else st.none())


def explore(strategy: st.SearchStrategy[Plan], examples: int, seed: int, attempt: Callable[[Plan], object]) -> None:
    """Plans are drawn a batch at a time and run afterwards, so the agent never runs inside a Hypothesis test."""
    for start in range(0, examples, _BATCH):
        for plan in _draw(strategy, min(examples - start, _BATCH), seed + (start << 32)):
            attempt(plan)


def _draw(strategy: st.SearchStrategy[Plan], examples: int, seed: int) -> list[Plan]:
    drawn: list[Plan] = []

    @hypothesis.seed(seed)
    @settings(
        max_examples=examples,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        verbosity=Verbosity.quiet,
        suppress_health_check=list(HealthCheck),
    )
    @given(strategy)
    def draw(plan: Plan) -> None:
        drawn.append(plan)

    with _without_local_constants():
        draw()
    return drawn


@contextmanager
def _without_local_constants() -> Iterator[None]:
    """Hypothesis mines every loaded module for values to try. That is slow, and ties a seed to what is imported."""
    patches = Patches()
    with suppress(ImportError, RuntimeError):  # a release that does not
        from hypothesis.internal.conjecture import providers
        from hypothesis.internal.constants_ast import Constants

        patches.wrap(providers, "_get_local_constants", lambda _: Constants)
    try:
        yield
    finally:
        patches.undo()


class Memory:
    """The plans that found faults in one agent, in the database of the current Hypothesis profile."""

    def __init__(self, agent: str) -> None:
        self._database = settings().database
        self._key = f"stopreason.fuzz:{agent}".encode()

    def recall(self) -> list[Plan]:
        plans = []
        for saved in sorted(self._database.fetch(self._key)) if self._database else ():
            with suppress(msgspec.DecodeError):  # another release wrote it
                plans.append(msgspec.json.decode(saved, type=Plan))
        return [plan for plan in plans if all(step.move in MOVES for step in (*plan.steps, *plan.cycle))]

    def keep(self, plan: Plan) -> None:
        if self._database:
            self._database.save(self._key, msgspec.json.encode(plan))

    def forget(self, plan: Plan) -> None:
        if self._database:
            self._database.delete(self._key, msgspec.json.encode(plan))
