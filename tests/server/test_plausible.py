import json

import jsonschema_rs
import pytest

from tests.server.serving import WEATHER, ask, kinds, question, results_for

CLOCK = {"name": "get_time", "input_schema": {"type": "object"}}
FINAL = {"name": "final_answer", "input_schema": {"type": "object"}}


def converse(server, **fields):
    """The replies' blocks, up to the one that ends the run."""
    body, replies = question(**fields), []
    while True:
        response = ask(server.url, body)
        assert response.status == 200, response.text
        replies.append(content := response.json["content"])
        if response.json["stop_reason"] != "tool_use" or content[-1]["name"] == "final_answer":
            assert kinds(f"{server.url}/sessions/default") == []
            return replies
        assert len(replies) < 50
        body["messages"] += [{"role": "assistant", "content": content}, results_for(content)]


def outline(replies):
    return [[block.get("name", block["type"]) for block in content] for content in replies]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, [["text"]]),
        ({"tools": [WEATHER, CLOCK]}, [["get_weather", "get_time"], ["text"]]),
        ({"tools": [WEATHER], "tool_choice": {"type": "none"}}, [["text"]]),
        ({"tools": [WEATHER, FINAL], "tool_choice": {"type": "tool", "name": "final_answer"}}, [["final_answer"]]),
        ({"tools": [FINAL, WEATHER], "tool_choice": {"type": "any"}}, [["get_weather"], ["final_answer"]]),
        (
            {"tools": [WEATHER, CLOCK], "tool_choice": {"type": "auto", "disable_parallel_tool_use": True}},
            [["get_weather"], ["get_time"], ["text"]],
        ),
        ({"tools": [WEATHER], "thinking": {"type": "adaptive"}}, [["thinking", "get_weather"], ["thinking", "text"]]),
        ({"tools": [WEATHER, CLOCK | {"defer_loading": True}]}, [["get_weather"], ["text"]]),
        (
            {"tools": [{"type": "web_search_20250305", "name": "web_search"}, WEATHER]},
            [["web_search", "web_search_tool_result", "get_weather"], ["text"]],
        ),
    ],
)
def test_it_calls_each_tool_as_the_request_allows_and_then_answers(server, fields, expected):
    assert outline(converse(server, **fields)) == expected


def test_inputs_and_output_fit_their_schemas(server):
    schema = WEATHER["input_schema"] | {"additionalProperties": False}
    calls, answer = converse(
        server, tools=[WEATHER], output_config={"format": {"type": "json_schema", "schema": schema}}
    )
    assert jsonschema_rs.is_valid(schema, calls[0]["input"])
    assert jsonschema_rs.is_valid(schema, json.loads(answer[0]["text"]))


def test_many_calls_are_spread_so_that_none_is_truncated(server):
    tools = [WEATHER | {"name": f"tool_{number}"} for number in range(30)]
    names = [name for reply in outline(converse(server, tools=tools, max_tokens=500)) for name in reply]
    assert names == [*(tool["name"] for tool in tools), "text"]
