import typing

import pytest
from anthropic import types
from anthropic.types import beta

from stopreason.scripts.inputs import call_target, edge_inputs, invalid_inputs, is_client_tool, sample_input

SERVER_SIDE = ("web_", "code_execution", "advisor", "tool_search", "mcp_toolset")


def sdk_tool_types():
    for definition in typing.get_args(beta.BetaToolUnionParam):
        kind = typing.get_type_hints(definition)["type"]
        yield from (name for name in typing.get_args(kind) if isinstance(name, str))


@pytest.mark.parametrize("kind", sorted(set(sdk_tool_types())))
def test_every_tool_in_the_sdk_is_known(kind):
    assert is_client_tool({"type": kind}) != kind.startswith(SERVER_SIDE)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("bash_20250124", {"command": "echo sample3x"}),
        ("text_editor_20250728", {"command": "view", "path": "sample3x.txt"}),
        ("memory_20250818", {"command": "view", "path": "/memories/sample3x.md"}),
        ("computer_20251124", {"action": "screenshot"}),
        ("wait_20261101", {"timeout_seconds": 1}),
    ],
)
def test_inputs_only_read(kind, expected):
    tool = {"type": kind, "name": "any"}
    assert sample_input(tool, 3) == edge_inputs(tool, 3)[0] == expected
    assert invalid_inputs(tool, 3) == []
    assert call_target(tool) == ("any", None)


@pytest.mark.parametrize("family", ["computer", "browser"])
def test_a_toolset_call_goes_to_an_enabled_member(family):
    tool = {"type": f"{family}_toolset_20260801", "configs": {}}
    for _ in range(4):
        member, toolset = call_target(tool)
        assert toolset == family
        assert member not in tool["configs"]
        getattr(types, f"{family}_{member}_input".title().replace("_", "")).model_validate(sample_input(tool))
        tool["configs"][member] = {"enabled": False}
