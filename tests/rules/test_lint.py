import copy

import anthropic
import pytest
from anthropic.types import Message, TextBlock, ToolUseBlock
from anthropic.types.parsed_message import ParsedTextBlock
from hypothesis import given, settings
from hypothesis import strategies as st

from stopreason.rules import RULES, lint
from tests.rules.build import ENABLED, HAIKU, HI, answered, ask, assistant, result, tool, use, user
from tests.rules.cases import ACCEPTED, CASES

BLOCKS = [TextBlock(type="text", text="x"), ToolUseBlock(**use())]


def rules(*args, **more):
    return [found.rule for found in lint(*args, **more)]


@pytest.mark.parametrize("blocks", [BLOCKS, [block.model_dump() for block in BLOCKS]])
def test_a_reply_may_go_back_as_objects_or_dumps(blocks):
    assert rules([HI, assistant(*blocks), user(result())]) == []
    assert rules([HI, assistant(*blocks), HI]) == ["tool-result-missing"]


def test_what_the_sdk_adds_to_a_reply_is_refused_only_if_it_would_be_sent():
    block = ParsedTextBlock[int](type="text", text="1", parsed_output=1)
    assert rules([HI, assistant(block), HI]) == []
    assert lint([HI, assistant(dict(block)), HI])[0].path == "messages.1.content.0.text.parsed_output"


def test_a_whole_reply_is_no_message():
    reply = Message.construct(id="msg_1", role="assistant", content=BLOCKS[:1])
    assert lint([HI, reply, HI])[0].message == "messages.1.id: Extra inputs are not permitted"


def test_rules_that_need_headers_wait_for_them():
    body = ask(model=HAIKU, temperature=1, thread={"type": "create"}).body
    assert rules(body) == []
    headers = {"X-Api-Key": "k", "Anthropic-Version": "2026-10-21"}
    assert set(rules(body, headers)) == {"field-needs-beta", "sampling-removed"}
    assert rules(ask(model=HAIKU, thinking=ENABLED, max_tokens=1000, tools=[tool()]).body) == []


@pytest.mark.parametrize(
    "rule", ["prefill-unsupported", "tool-reference-unknown", "server-tool-not-provided", "container-required"]
)
def test_a_list_skips_rules_that_need_settings(rule):
    body = CASES[rule][0].body
    assert (rules(body), rules(body["messages"])) == ([rule], [])


def test_a_rule_can_be_waived():
    assert rules(answered("x").body, ignore=["tool-result-missing"]) == []


def test_arguments_that_the_sdk_leaves_out_are_not_judged():
    request = {"model": "claude-sonnet-4-6", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
    assert rules(request | {"tools": anthropic.NOT_GIVEN, "system": anthropic.omit}) == []


def test_wrong_input_gets_a_clear_answer():
    with pytest.raises(TypeError, match="not str"):
        lint("Hi")
    for depth in (300, 100_000):
        nested = []
        for _ in range(depth):
            nested = [nested]
        assert rules(nested) == ["body-not-json"]
    assert rules([{"role": "user", "content": "cut \ud83d"}]) == ["body-not-json"]


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


SEEDS = [each for each in (*ACCEPTED.values(), *sum(CASES.values(), ())) if len(str(each.body)) < 3000]
KEYS = sorted({key for seed in SEEDS for _, key in places(seed.body) if isinstance(key, str)})
PARTS = list({repr(parent[key]): parent[key] for seed in SEEDS for parent, key in places(seed.body)}.values())
ODD = [None, True, -1, 0.5, 10**30, "", " ", "{x}", "é", "²", [], {}, [None], [[]], [{}], {"type": []}, {"ttl": [1]}]


@settings(max_examples=1500, derandomize=True, deadline=None, database=None)
@given(st.randoms(use_true_random=True))
def test_no_shape_makes_a_rule_raise(random):
    seed = random.choice(SEEDS)
    body = copy.deepcopy(random.choice(SEEDS).body | seed.body)
    for _ in range(random.randint(1, 3)):
        parent, key = random.choice(list(places(body)))
        if isinstance(parent, dict) and random.random() < 0.4:
            key = random.choice(KEYS)
        elif random.random() < 0.15 and len(body) > 1:
            del parent[key]
            continue
        parent[key] = copy.deepcopy(random.choice(random.choice((ODD, PARTS))))
    request = seed._replace(body=body)
    found = request.broken()
    assert set(found) <= set(RULES)
    assert request.broken(ignore=found) == []
