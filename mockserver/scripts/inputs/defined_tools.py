"""The client tools that Anthropic defines. They have no schema in the request, and get inputs that only read."""

from collections.abc import Callable
from copy import deepcopy

from stopreason.protocol.jsontext import JSON

_TOOLS: dict[str, Callable[[str], JSON]] = {
    "bash": lambda text: {"command": f"echo {text}"},
    "text_editor": lambda text: {"command": "view", "path": f"{text}.txt"},
    "memory": lambda text: {"command": "view", "path": f"/memories/{text}.md"},  # the tool's own root, not the disk's
    "computer": lambda text: {"action": "screenshot"},
    "wait": lambda text: {"timeout_seconds": 1},
}

# The members of each toolset that change nothing, in order of preference.
_SHARED: dict[str, JSON] = {"zoom": {"region": [0, 0, 100, 100]}, "wait": {"duration": 0}}
_TOOLSETS: dict[str, dict[str, JSON]] = {
    "computer_toolset": {"screenshot": {}, "cursor_position": {}, **_SHARED},
    "browser_toolset": {"screenshot": {}, "get_page_text": {}, "read_page": {}, "list_tabs": {}, **_SHARED},
}


def _family(tool: JSON) -> str:
    """The type without its date."""
    return str(tool.get("type")).rpartition("_")[0]


def is_client_tool(tool: JSON) -> bool:
    """Whether the client runs it, unlike a server tool or an MCP toolset."""
    return tool.get("type") in (None, "custom") or _family(tool) in _TOOLS or _family(tool) in _TOOLSETS


def call_target(tool: JSON) -> tuple[str, str | None]:
    """The `name` and `toolset_name` that a call to it carries."""
    family = _family(tool)
    if family not in _TOOLSETS:
        return str(tool.get("name", "")), None
    configs = tool.get("configs")
    overrides = configs.items() if type(configs) is dict else ()
    disabled = {name for name, config in overrides if type(config) is dict and config.get("enabled") is False}
    member = next((name for name in _TOOLSETS[family] if name not in disabled), "screenshot")
    return member, family.removesuffix("_toolset")


def defined_input(tool: JSON, text: str) -> JSON | None:
    """`None` for a tool that is not one of these."""
    family = _family(tool)
    if family in _TOOLSETS:
        return deepcopy(_TOOLSETS[family][call_target(tool)[0]])
    return _TOOLS[family](text) if family in _TOOLS else None
