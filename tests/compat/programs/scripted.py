"""What every client must manage. It runs in the client's own environment, for the agent that $AGENT names."""

from contextlib import suppress
from importlib.metadata import version

import pytest
from agents import Settings, chosen, finish, looked_up

from stopreason import AgentBug, FakeClaude, call, error, reply, say, thinking

agent = chosen()
BUILT_AT_IMPORT = {way: agent.build(way, Settings()) for way in agent.WAYS}
PARIS, ROME = call("get_weather", {"city": "Paris"}), call("get_weather", {"city": "Rome"})

pytestmark = pytest.mark.parametrize("way", agent.WAYS)


def ask(way, **settings):
    looked_up.clear()
    return finish(agent.build(way, Settings(**settings)))


def test_a_tool_loop(claude, way):
    claude.script(reply("Let me look.", PARIS, ROME).chunks(5), PARIS, say("Sunny ☀").packets(7))

    assert ask(way).endswith("Sunny ☀")
    assert [each.result for each in claude.transcript.calls] == ["18 C in Paris", "18 C in Rome", "18 C in Paris"]
    assert [bool(request.get("stream")) for request in claude.transcript.requests] == ["stream" in way] * 3


def test_a_client_built_at_import_time(claude, way):
    claude.script(PARIS, say("Sunny."))

    assert finish(BUILT_AT_IMPORT[way]) == "Sunny."


def test_over_the_socket(claude, way, monkeypatch):
    claude.script(PARIS, say("Sunny."))
    with monkeypatch.context() as patch:
        for name in ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"):
            patch.setenv(name, claude.url)

        assert ask(way) == "Sunny."


def test_a_refused_request_fails_the_test_though_the_error_is_swallowed(way):
    with pytest.raises(AgentBug) as caught, FakeClaude() as claude, suppress(Exception):
        claude.script(say("Sunny."))
        ask(way, model="claude-sonnet-4.6")

    assert [(finding.kind, finding.status) for finding in caught.value.findings] == [("invalid", 404)]


def test_an_overload_is_retried_or_raised(claude, way):
    if agent.__name__ == "agents.litellm":  # which does not retry unless asked to
        claude.script(PARIS, error(529))
        with pytest.raises(Exception, match="Overloaded"):
            ask(way)
    else:
        claude.script(PARIS, error(529), say("Sunny."))
        assert ask(way) == "Sunny."
    assert looked_up == ["Paris"]


def test_a_dropped_connection_is_raised(claude, way):
    claude.script(then=PARIS.cut())

    with pytest.raises(Exception, match=r"(?i)connect|terminated|closed"):
        ask(way)
    assert looked_up == []


def test_thinking_comes_back_with_its_signature(claude, way):
    if version("anthropic") == "0.40.0":
        pytest.skip(
            "this version is older than thinking, and on Python 3.15 it raises on a block that it does not know"
        )
    claude.script(reply(thinking("I need the tool."), PARIS), reply(thinking("That will do."), "Sunny."))

    assert ask(way, think=True) == "Sunny."
    second = claude.transcript.requests[1]
    if "thread" not in second:  # or the server has it
        assert second["messages"][1]["content"][0]["thinking"] == "I need the tool."
