import anthropic
import pytest

from stopreason import call, say
from tests.usage.prompts import MARK, MARK_1H, MODEL, POLICY, text, tool, tool_result, user


@pytest.fixture
def client(claude):
    with anthropic.Anthropic() as client:
        yield client


def ask(client, system, **fields):
    return client.messages.create(model=MODEL, max_tokens=100, system=system, messages=[user("Hi")], **fields)


def run_loop(client, tools_for_turn=lambda turn: [tool("find")], **fields):
    messages = [user("Where is order 88?")]
    for turn in range(10):
        reply = client.messages.create(
            model=MODEL, max_tokens=1000, system=POLICY, tools=tools_for_turn(turn), messages=messages, **fields
        )
        if reply.stop_reason != "tool_use":
            return
        results = [tool_result(block.id) for block in reply.content if block.type == "tool_use"]
        messages += [{"role": "assistant", "content": reply.content}, user(*results)]


def test_a_loop_that_only_appends_keeps_its_cache(claude, client):
    claude.script(call("find"), call("find"), say("Found."))
    run_loop(client, **MARK)
    claude.transcript.assert_cached()
    first, second, _ = (reply["usage"] for reply in claude.transcript.replies)
    assert second["cache_read_input_tokens"] == first["cache_creation_input_tokens"] > 5000


def test_a_miss_names_the_request_and_the_change(claude, client):
    def tools_for_turn(turn):
        schema = tool("find")["input_schema"]
        return [tool("a"), tool("b"), tool("find", input_schema=dict(sorted(schema.items())) if turn == 2 else schema)]

    claude.script(call("find"), call("find"), say("Found."))
    run_loop(client, tools_for_turn, **MARK)
    assert claude.transcript.cache_misses == [
        "request 3 missed the cache: tools[2].input_schema has its keys in another order"
    ]
    with pytest.raises(AssertionError, match="request 3 missed"):
        claude.transcript.assert_cached()


@pytest.mark.parametrize(
    ("system", "words"), [(POLICY, "no request has a cache_control"), ([text("Be brief.", **MARK)], "minimum")]
)
def test_caching_nothing_is_not_keeping_the_cache(claude, client, system, words):
    claude.script(say("Hello."))
    ask(client, system)
    with pytest.raises(AssertionError, match=words):
        claude.transcript.assert_cached()


@pytest.mark.parametrize(("mark", "is_read"), [(MARK, False), (MARK_1H, True)])
def test_the_clock_expires_entries(claude, client, mark, is_read):
    claude.script(then=say("Hello."))
    written = ask(client, [text(POLICY, **mark)]).usage.cache_creation
    claude.advance(301)
    assert ask(client, [text(POLICY, **mark)]).usage.cache_read_input_tokens == written.ephemeral_1h_input_tokens
    assert bool(written.ephemeral_1h_input_tokens) == is_read
    assert bool(claude.transcript.cache_misses) != is_read


def test_counting_and_streaming_agree_with_usage(claude, client):
    claude.script(say("Hello."))
    prompt = {"model": MODEL, "system": POLICY, "messages": [user("Hi")], **MARK}
    counted = client.messages.count_tokens(**prompt).input_tokens
    with client.messages.stream(max_tokens=100, **prompt) as stream:
        usage = stream.get_final_message().usage
    assert (usage.input_tokens + usage.cache_creation_input_tokens, usage.cache_read_input_tokens) == (counted, 0)


def test_diagnostics_give_the_reason(claude, client):
    claude.script(then=say("Hello."))
    first = ask(client, POLICY, diagnostics={"previous_message_id": None}, **MARK)
    second = ask(client, POLICY + "Be kind.", diagnostics={"previous_message_id": first.id}, **MARK)
    assert second.diagnostics.cache_miss_reason.type == "system_changed"


def test_budgets(claude, client):
    claude.script(say("Hello."))
    usage = ask(client, POLICY).usage
    tokens, dollars = (
        usage.input_tokens + usage.output_tokens,
        (usage.input_tokens * 2 + usage.output_tokens * 10) / 1e6,
    )
    assert claude.transcript.cost == pytest.approx(dollars)
    claude.transcript.assert_within(tokens=tokens, cost=dollars * 1.01, requests=1)
    for budget in ({"tokens": tokens - 1}, {"cost": dollars * 0.99}, {"requests": 0}):
        with pytest.raises(AssertionError, match="over its budget"):
            claude.transcript.assert_within(**budget)
