"""Strategies for users' own properties: turns, scripts and the ways in which a stream is split."""

from collections.abc import Sequence
from itertools import count

from hypothesis import strategies as st

from stopreason.protocol.jsontext import JSON
from stopreason.protocol.request import request_of
from stopreason.scripts.builders import answer
from stopreason.scripts.script import Script
from stopreason.scripts.turn import Turn
from stopreason.strategies.moves import INPUT_MOVES, MOVES, PLAIN_ANSWER, family_of
from stopreason.strategies.offer import Limits
from stopreason.strategies.plan import Offers, Step

_VARIANTS = 8


def chunk_lengths() -> st.SearchStrategy[tuple[int, ...]]:
    return st.lists(st.integers(1, 20), min_size=1, max_size=4).map(tuple)


def chunkings() -> st.SearchStrategy[int | tuple[int, ...]]:
    """Arguments for `turn.chunks()`: a number of deltas, or their lengths."""
    return st.integers(1, 50) | chunk_lengths()


def turns(
    tools: Sequence[JSON] = (), *, request: JSON | None = None, failures: bool = False
) -> st.SearchStrategy[Turn]:
    """Replies that the API could give to a request with these tool definitions.

    `request` has its other fields, such as `model`, `thinking`, `tool_choice` and `stream`. With `failures`, errors
    and broken streams are among them.
    """
    return st.sampled_from(_every_turn(tools, request, failures))


def scripts(
    tools: Sequence[JSON] = (), *, request: JSON | None = None, failures: bool = False, max_turns: int = 5
) -> st.SearchStrategy[Script]:
    """Some turns, then a plain answer to every further request. All but the last call tools or pause."""
    every = _every_turn(tools, request, failures)
    going = [turn for turn in every if family_of(turn) in ("calls", "pause")]
    leading = st.lists(st.sampled_from(going), max_size=max_turns - 1) if going and max_turns > 1 else st.just([])
    last = st.lists(st.sampled_from(every), max_size=min(max_turns, 1))
    return st.builds(lambda first, second: Script(first, second, then=answer()), leading, last)


def _every_turn(tools: Sequence[JSON], request: JSON | None, failures: bool) -> list[Turn]:
    offers = Offers(Limits())
    offer = offers.of(request_of({"tools": list(tools), **(request or {})}).settings)
    steps = [
        Step(name, tool, variant)
        for name, move in MOVES.items()
        if failures or move.family != "failure"
        for tool in (None, *list(offer.tools)[1:])
        for variant in range(_VARIANTS if name in INPUT_MOVES else 1)
    ]
    bound = (offers.bind(step, offer, count()) for step in (Step(PLAIN_ANSWER), *steps))
    return list(dict.fromkeys(turn for turn in bound if turn is not None and offer.could_send(turn)))
