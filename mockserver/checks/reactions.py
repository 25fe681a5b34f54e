"""What a loop did with each kind of reply."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reaction:
    """`outcome` is "answered", "continued", "retried", "stopped", "raised X" or the like. A reply can have several."""

    reply: str
    outcome: str
    runs: int
