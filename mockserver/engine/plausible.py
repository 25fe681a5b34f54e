"""A model that needs no script."""

from stopreason.engine.blocks import forced_tool
from stopreason.engine.server_tools import declared_server_calls
from stopreason.protocol.content import CALLS
from stopreason.protocol.jsontext import JSON
from stopreason.protocol.request import Request, Settings
from stopreason.scripts.builders import turn_of
from stopreason.scripts.inputs import call_target, is_client_tool, sample_input
from stopreason.scripts.parts import Answer, Call, Part, ServerCall, Thinking
from stopreason.scripts.turn import Turn
from stopreason.transcript import Verdict
from stopreason.usage import output_tokens

_ANSWER = Answer("This is a made-up reply from stopreason.")
_THOUGHT = Thinking("Let me work out what to do next.")


class PlausiblePlayer:
    """Calls each offered tool once in a conversation, with harmless input, and then answers.

    All that it knows is in the request, so any number of conversations can share it.
    """

    def turn_for(self, request: Request) -> Turn:
        settings = request.settings
        thinks = settings.field("thinking", "type") in ("enabled", "adaptive")
        opening: list[Part] = [_THOUGHT] if thinks and forced_tool(settings) is None else []
        if not settings.tools or settings.field("tool_choice", "type") in ("none", "tool"):
            return turn_of(*opening, _ANSWER)
        called = _called(request)
        if settings.field("tool_choice", "type") != "any":
            opening += [call for call in declared_server_calls(settings) if not _has_run(call, called)]
        # Where a call is forced, one tool is the way out, and it has to come last.
        way_out = forced_tool(settings)
        tools = [tool for tool in settings.tools if tool is not way_out and _is_callable(tool, called)]
        return turn_of(*opening, *_calls(tools, settings) or [_ANSWER])

    def leftovers(self) -> list[Verdict]:
        return []


def _called(request: Request) -> set[str]:
    blocks = (block for message in request.messages if message.role == "assistant" for block in message.blocks)
    return {str(block.get("server_name") or block.get("name")) for block in blocks if block.get("type") in CALLS}


def _has_run(call: ServerCall, called: set[str]) -> bool:
    return (call.server or call.name) in called


def _is_callable(tool: JSON, called: set[str]) -> bool:
    callers = tool.get("allowed_callers")
    hidden = tool.get("defer_loading") and not any(name.startswith("tool_search_tool") for name in called)
    direct = not isinstance(callers, list) or "direct" in callers
    return is_client_tool(tool) and direct and not hidden and call_target(tool)[0] not in called


def _calls(tools: list[JSON], settings: Settings) -> list[Part]:
    """As many as are allowed at once, and fit well within `max_tokens`."""
    limit = settings.data.get("max_tokens")
    one_at_a_time = settings.field("tool_choice", "disable_parallel_tool_use") or type(limit) is not int
    room = 0 if one_at_a_time else settings.data["max_tokens"] // 2
    calls: list[Part] = []
    for tool in tools:
        name, arguments = call_target(tool)[0], sample_input(tool, len(calls))
        room -= output_tokens([{"type": "tool_use", "name": name, "input": arguments}], settings.model)
        if calls and room < 0:
            break
        calls.append(Call(name, arguments))
    return calls
