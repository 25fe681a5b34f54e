"""What the real API could do in reply to one request."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from stopreason.engine.blocks import forced_tool
from stopreason.engine.script_check import output_schema
from stopreason.engine.server_tools import declared_server_calls
from stopreason.protocol.jsontext import JSON
from stopreason.protocol.request import Settings
from stopreason.scripts.builders import answer, call, refuse
from stopreason.scripts.inputs import call_target, edge_inputs, invalid_inputs, is_client_tool, sample_input
from stopreason.scripts.inputs.validation import schema_error
from stopreason.scripts.parts import Call, RedactedThinking, ServerCall, Thinking
from stopreason.scripts.turn import Turn

UNKNOWN_TOOL = "no_such_tool"


@dataclass(frozen=True)
class Limits:
    """What the user has said about replies."""

    inputs: Mapping[str, Sequence[JSON]] = field(default_factory=dict)  # the only inputs that these tools get
    avoid: Collection[str] = ()
    closing: Turn = field(default_factory=answer)
    gateway: bool = False
    only_tools: Collection[str] | None = None

    def permits(self, tool: str) -> bool:
        return tool not in self.avoid and (self.only_tools is None or tool in self.only_tools)


class Offer:
    def __init__(self, settings: Settings, limits: Limits) -> None:
        self.settings, self.limits = settings, limits
        data = settings.data
        choice = settings.field("tool_choice", "type")
        self.forced = choice in ("any", "tool") and bool(settings.tools)
        self.parallel = not settings.field("tool_choice", "disable_parallel_tool_use")
        self.has_format = bool(output_schema(settings))
        self.writes_freely = not (self.forced or self.has_format)
        self.stops_at_sequences = bool(data.get("stop_sequences"))
        mode = settings.field("thinking", "type")
        self.thinks = not self.forced and (mode != "disabled" if mode else settings.model.thinking_default)
        self.server_calls = [] if choice in ("none", "tool") else declared_server_calls(settings)
        self.can_pause = bool(self.server_calls or (data.get("container") and choice != "none"))
        self.offered = {call_target(tool)[0]: tool for tool in settings.tools if is_client_tool(tool)}
        only = settings.field("tool_choice", "name") if choice == "tool" else None
        self.tools = {
            name: tool
            for name, tool in self.offered.items()
            if choice != "none" and only in (None, name) and limits.permits(name) and self._has_input(name, tool)
        }
        strict = any(tool.get("strict") for tool in settings.tools)
        self.invents_tools = bool(self.tools) and not (only or strict)
        self.enforces_schema = strict or self.has_format

    def _has_input(self, name: str, tool: JSON) -> bool:
        """A strict tool only ever gets valid input, and none that is harmless may be."""
        if name in self.limits.inputs or not tool.get("strict"):
            return True
        return not schema_error(tool.get("input_schema"), sample_input(tool))

    def call(self, name: str, marker: int, given: JSON | None = None) -> Turn:
        tool = self.tools[name]
        if pinned := self.limits.inputs.get(name):
            given = pinned[marker % len(pinned)]
        elif given is None:
            given = sample_input(tool, marker)
            if tool.get("strict") and schema_error(tool.get("input_schema"), given):
                given = sample_input(tool)
        return call(name, given, from_code="direct" not in (tool.get("allowed_callers") or ["direct"]))

    def edge_inputs(self, name: str, marker: int) -> list[JSON]:
        return [] if name in self.limits.inputs else edge_inputs(self.tools[name], marker)

    def invalid_inputs(self, name: str, marker: int) -> list[JSON]:
        tool = self.tools[name]
        return [] if name in self.limits.inputs or tool.get("strict") else invalid_inputs(tool, marker)

    def closing(self) -> Turn:
        """The ending to give. A call that it forces keeps to the user's limits."""
        tool = forced_tool(self.settings)
        name = call_target(tool)[0] if tool and is_client_tool(tool) else None
        if name is None or (name in self.tools and name not in self.limits.inputs):
            return self.limits.closing
        name = name if name in self.tools else next(reversed(self.tools), None)
        return refuse() if name is None else self.call(name, 0)

    def could_send(self, turn: Turn) -> bool:
        """The engine has its own objections too: to a reply against `tool_choice`, `strict` or the output format."""
        if turn.stop == "stop_sequence" and not self.stops_at_sequences:
            return False
        for part in turn.parts:
            if isinstance(part, Call) and part.name not in self.tools:
                if part.name != UNKNOWN_TOOL or not self.invents_tools:
                    return False
            elif (isinstance(part, Thinking | RedactedThinking) and not self.thinks) or (
                isinstance(part, ServerCall) and not self.can_pause
            ):
                return False
        return self.can_pause or turn.stop != "pause_turn"
