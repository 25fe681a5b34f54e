import asyncio
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import anthropic
import pytest

from stopreason import ScriptError, call, computed, route, say
from tests.sdk import WEATHER, assistant, bug, create, params, results, user


def text(*messages, **fields):
    return create(*messages, **fields).content[0].text


@pytest.mark.parametrize(
    ("terms", "fields"),
    [
        ({"model": "haiku"}, {"model": "claude-haiku-4-5"}),
        ({"system": "critic"}, {"system": [{"type": "text", "text": "You are a critic."}]}),
        ({"tool": "get_weather"}, {"tools": [WEATHER]}),
        ({"last": re.compile(r"order \d+")}, {"messages": [user("Refund order 88")]}),
        ({"fields": {"max_tokens": 50}}, {"max_tokens": 50}),
        ({"predicate": lambda request: request["max_tokens"] < 99}, {"max_tokens": 50}),
    ],
)
def test_a_routed_turn_waits_for_its_request(claude, terms, fields):
    claude.script(say("first"), say("routed").when(**terms), say("second"), say("third"))
    assert [text(), text(), text(**fields), text()] == ["first", "second", "routed", "third"]


def test_conditions_add_up(claude):
    claude.script(route(say("cats").when(last="cats"), say("dogs").when(last="dogs"), system="writer"), "other")
    assert [
        text(user(pet), system=role) for pet, role in [("dogs", "critic"), ("dogs", "writer"), ("cats", "writer")]
    ] == ["other", "dogs", "cats"]
    with pytest.raises(ValueError, match="already has a condition on last"):
        say("a").when(last="a").when(last="b")


def test_none_passes_only_from_a_function_that_returns_nothing(claude):
    def asserts(request):
        assert request.last == "hi"

    claude.script(say("a").expect(asserts).expect(lambda request: re.search("bye", request.last)))
    create()
    (finding,) = bug(claude).findings
    assert "<lambda>" in finding.message


def test_routing_by_tool_result(claude):
    claude.script(call("get_weather"), say("Cold.").when(result="-5").always(), say("Mild.").when(result="18").always())
    first = create()
    assert [text(user(), assistant(first), results(first, c)) for c in ("18 C", "-5 C", "18 C")] == [
        "Mild.",
        "Cold.",
        "Mild.",
    ]


def test_a_request_that_no_route_takes_says_why(claude):
    claude.script(say("a").when(system="critic"))
    with pytest.raises(anthropic.BadRequestError):
        create(system="You write.")
    assert "needs the system prompt to contain 'critic', but got 'You write.'" in str(bug(claude))


def test_sub_agents_in_threads_each_get_their_own_turns(claude):
    names = [f"agent {letter}" for letter in "abcdefgh"]
    claude.script(*(route([f"{name} {n}" for n in range(10)], system=name) for name in names))
    client = anthropic.Anthropic()
    with ThreadPoolExecutor(8) as pool:
        heard = list(pool.map(lambda name: [text(client=client, system=name) for _ in range(10)], names))
    assert heard == [[f"{name} {n}" for n in range(10)] for name in names]


def test_sub_agents_in_asyncio_each_get_their_own_turns(claude):
    claude.script(route(say("slow").delay(60), system="a"), route(say("quick").delay(1), system="b"))

    async def finishing_order():
        client = anthropic.AsyncAnthropic()
        tasks = [client.messages.create(**params(system=name)) for name in "ab"]
        return [(await task).content[0].text for task in asyncio.as_completed(tasks)]

    assert asyncio.run(finishing_order()) == ["quick", "slow"]


def test_computed_replies_can_overlap(claude):
    both_here = threading.Barrier(2, timeout=20)

    def echo(request):
        both_here.wait()
        return request.last.upper()

    claude.script(then=computed(echo).with_usage(input_tokens=77))
    with ThreadPoolExecutor(2) as pool:
        replies = list(pool.map(lambda word: create(user(word)), "ab"))
    assert [(each.content[0].text, each.usage.input_tokens) for each in replies] == [("A", 77), ("B", 77)]


@pytest.mark.parametrize("function", [lambda request: request["nothing"], lambda request: pytest.fail("nothing")])
def test_a_function_that_raises_is_the_scripts_fault(claude, function):
    claude.script(function)
    with pytest.raises(anthropic.BadRequestError):
        create()
    with pytest.raises(ScriptError, match="nothing"):
        claude.verify()


def test_expectations(claude):
    def has_tools(request):
        assert request.tools, "no tools were sent"

    claude.script(say("a").expect(last="hi"), say("b").expect(system="be brief").expect(has_tools))
    assert [text(), text(system="be bold")] == ["a", "b"]
    first, second = bug(claude).findings
    assert (first.kind, first.exchange) == ("expectation", 2)
    assert "- 'be brief'" in first.message
    assert "+ 'be bold'" in first.message
    assert "no tools were sent" in second.message
