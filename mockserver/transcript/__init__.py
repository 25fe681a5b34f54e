"""The record of a conversation, whether scripted, fuzzed or imported."""

from stopreason.transcript.calls import ToolCall
from stopreason.transcript.exchange import Exchange, Verdict
from stopreason.transcript.transcript import Transcript, Usage, cost_of

__all__ = ["Exchange", "ToolCall", "Transcript", "Usage", "Verdict", "cost_of"]
