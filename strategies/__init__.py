"""Hypothesis strategies, and the search that drives them."""

from stopreason.strategies.agents import Command
from stopreason.strategies.conversations import conversation
from stopreason.strategies.fuzzing import Report, fuzz
from stopreason.strategies.message_lists import histories
from stopreason.strategies.reach import FuzzError
from stopreason.strategies.replies import chunkings, scripts, turns
from stopreason.strategies.schema_values import tool_inputs
from stopreason.strategies.spies import spy

__all__ = [
    "Command",
    "FuzzError",
    "Report",
    "chunkings",
    "conversation",
    "fuzz",
    "histories",
    "scripts",
    "spy",
    "tool_inputs",
    "turns",
]
