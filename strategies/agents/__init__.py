"""Running the code under test, a function or a program, so that it can neither hang nor slow its caller."""

from stopreason.strategies.agents.command import Command
from stopreason.strategies.agents.function import Function
from stopreason.strategies.agents.outcome import Agent, Outcome

__all__ = ["Agent", "Command", "Function", "Outcome"]
