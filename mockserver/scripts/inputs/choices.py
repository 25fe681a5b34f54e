"""The decisions that making a value involves. Samples, edges and Hypothesis differ only in how they decide."""

from collections.abc import Callable, Sequence
from typing import Literal

type Topic = Literal["optional", "null", "branch", "recurse", "member", "flag", "extent", "wording"]

# Given a topic and the number of options, returns an index. Option 0 is always the simplest.
type Choose = Callable[[Topic, int], int]

# The options of "extent", for numbers, lengths and sizes; and of "wording", for free text.
USUAL, LEAST, MOST = range(3)
PLAIN, NON_ASCII, AWKWARD = range(3)


def pick[T](choose: Choose, topic: Topic, options: Sequence[T]) -> T:
    return options[choose(topic, len(options))] if len(options) > 1 else options[0]


def always(**indexes: int) -> Choose:
    """The same decision each time a topic comes up: 0 unless given. -1 is the last option."""
    return lambda topic, count: indexes.get(topic, 0) % count
