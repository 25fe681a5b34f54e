"""The names of the top-level package, but for the fuzzer's."""

from stopreason.checks import Finding
from stopreason.fake import FakeClaude
from stopreason.report import AgentBug, ScriptError
from stopreason.rules import Violation, lint
from stopreason.scripts.builders import (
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
from stopreason.scripts.files import ScriptFileError, load_script, save_script
from stopreason.scripts.script import Script, route
from stopreason.scripts.server_tools import code_execution, mcp_call, server_tool, tool_search, web_fetch, web_search
from stopreason.scripts.turn import Turn
from stopreason.scripts.view import RequestView
from stopreason.transcript import Transcript

__all__ = [
    "AgentBug",
    "FakeClaude",
    "Finding",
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
    "error",
    "fallback",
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
    "structured",
    "thinking",
    "tool_search",
    "truncated",
    "web_fetch",
    "web_search",
]
