"""A strict fake of the Anthropic Messages API, and a test kit for agent loops."""

# Lazy, because pytest imports this package in every run.
lazy import stopreason.cassettes as cassettes  # noqa: F401
lazy import stopreason.strategies as strategies  # noqa: F401
lazy from stopreason.checks import Finding
lazy from stopreason.fake import FakeClaude
lazy from stopreason.report import AgentBug, ScriptError
lazy from stopreason.rules import Violation, lint
lazy from stopreason.scripts.builders import (
    answer,
    call,
    cited,
    compaction,
    computed,
    error,
    fallback,
    pause,
    recorded,
    redacted_thinking,
    refuse,
    reply,
    say,
    structured,
    thinking,
    truncated,
)
lazy from stopreason.scripts.files import ScriptFileError, load_script, save_script
lazy from stopreason.scripts.script import Script, route
lazy from stopreason.scripts.server_tools import (
    code_execution,
    mcp_call,
    server_tool,
    tool_search,
    web_fetch,
    web_search,
)
lazy from stopreason.scripts.turn import Turn
lazy from stopreason.scripts.view import RequestView
lazy from stopreason.strategies import FuzzError, Report, conversation, fuzz, spy
lazy from stopreason.transcript import Transcript

__all__ = [
    "AgentBug",
    "FakeClaude",
    "Finding",
    "FuzzError",
    "Report",
    "RequestView",
    "Script",
    "ScriptError",
    "ScriptFileError",
    "Transcript",
    "Turn",
    "Violation",
    "answer",
    "call",
    "cited",
    "code_execution",
    "compaction",
    "computed",
    "conversation",
    "error",
    "fallback",
    "fuzz",
    "lint",
    "load_script",
    "mcp_call",
    "pause",
    "recorded",
    "redacted_thinking",
    "refuse",
    "reply",
    "route",
    "save_script",
    "say",
    "server_tool",
    "spy",
    "structured",
    "thinking",
    "tool_search",
    "truncated",
    "web_fetch",
    "web_search",
]
