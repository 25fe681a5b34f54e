"""Findings and conversations, for people to read."""

from stopreason.report.failure import AgentBug, ScriptError, describe

__all__ = ["AgentBug", "ScriptError", "describe"]
