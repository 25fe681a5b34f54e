from random import Random

import pytest
from hypothesis import find, given, settings
from hypothesis.errors import InvalidArgument

from stopreason.rules import lint
from stopreason.strategies.message_lists import histories
from tests.inputs.schemas import INTEGER, object_of, tool_of

QUICK = settings(derandomize=True, database=None, deadline=None)


def blocks_of(messages):
    return [block for message in messages if isinstance(message["content"], list) for block in message["content"]]


def kinds_of(messages):
    return {block["type"] for block in blocks_of(messages)}


@QUICK
@given(histories())
def test_every_history_can_be_sent(messages):
    assert lint(messages) == []
    assert messages[-1]["role"] == "user"


TOOLS = [
    tool_of(object_of(a=INTEGER), "add"),
    {"type": "bash_20250124", "name": "bash"},
    {"type": "computer_toolset_20260801"},
    {"type": "web_search_20250305", "name": "web_search"},
]


@pytest.mark.parametrize("model", ["claude-opus-5-5", "claude-opus-5-6"])
@settings(QUICK, max_examples=25)
@given(histories(tools=TOOLS, min_size=4, max_size=9))
def test_a_history_can_be_sent_with_its_tools(model, messages):
    assert len(messages) in (5, 7, 9)
    assert lint({"model": model, "max_tokens": 100, "tools": TOOLS, "messages": messages}) == []
    assert all(block["name"] != "web_search" for block in blocks_of(messages) if block["type"] == "tool_use")


@settings(QUICK, max_examples=20)
@given(histories(tools=[], thinking=False, server_tools=False))
def test_kinds_of_block_can_be_switched_off(messages):
    assert kinds_of(messages) <= {"text"}


def test_impossible_sizes_are_refused():
    with pytest.raises(InvalidArgument, match="odd number"):
        histories(min_size=2, max_size=2)


def test_a_default_run_meets_every_kind_of_message():
    seen = set()

    @QUICK
    @given(histories())
    def collect(messages):
        seen.update(kinds_of(messages))
        seen.update("error" for block in blocks_of(messages) if block.get("is_error"))
        seen.update(["long"] if len(messages) > 20 else [])
        for message in messages:
            kinds = [block["type"] for block in blocks_of([message])]
            seen.update(["string"] if not kinds else ["parallel"] if kinds.count("tool_use") > 1 else [])
            seen.update(["text after results"] if kinds[-2:] == ["tool_result", "text"] else [])

    collect()
    assert seen == {
        *("text", "tool_use", "tool_result", "thinking", "redacted_thinking", "server_tool_use"),
        *("web_search_tool_result", "error", "long", "string", "parallel", "text after results"),
    }


@pytest.mark.parametrize("seed", range(3))
def test_a_trimmer_that_orphans_a_result_is_caught_by_the_smallest_history(seed):
    def is_caught(messages):
        return any(violation.rule == "tool-result-unexpected" for violation in lint(messages[-3:]))

    assert find(histories(), is_caught, random=Random(seed), settings=settings(database=None)) == [
        {"role": "user", "content": "Question 1."},
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "toolu_01", "name": "lookup", "input": {"query": "sample1x"}}],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_01", "content": "Result 1."}]},
        {"role": "assistant", "content": "Answer 1."},
        {"role": "user", "content": "Question 2."},
    ]


@QUICK
@given(histories())
def test_a_trimmer_that_cuts_at_a_question_passes(messages):
    start = max(len(messages) - 3, 0)
    while messages[start]["role"] != "user" or "tool_result" in kinds_of([messages[start]]):
        start -= 1
    assert lint(messages[start:]) == []
