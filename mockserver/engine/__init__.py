"""Request bytes in, response steps out. No I/O: adapters carry both."""

from stopreason.engine.budget import Budget
from stopreason.engine.clock import Clock
from stopreason.engine.engine import Engine
from stopreason.engine.player import NoTurn, Player, ScriptPlayer

__all__ = ["Budget", "Clock", "Engine", "NoTurn", "Player", "ScriptPlayer"]
