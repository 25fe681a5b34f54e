"""The SDK's own helpers use the newer features correctly, so nothing that they send may be refused."""

import anthropic
import pytest
from anthropic import beta_tool
from anthropic.lib.middleware import BetaFallbackState, BetaRefusalFallbackMiddleware

from stopreason import call, compaction, fallback, refuse, reply, say, thinking
from tests.sdk import params


@beta_tool
def weather(city: str) -> str:
    """The weather in a city."""
    return "18 C"


@beta_tool
def double(number: int) -> str:
    """Twice a number."""
    return "doubled"


@pytest.fixture(params=[{}, {"stream": True}, {"thread": False}, {"stream": True, "thread": False}], ids=str)
def runner(request):
    def make(middleware=(), **fields):
        messages = anthropic.Anthropic(middleware=middleware).beta.messages
        return messages.tool_runner(**params(model="claude-opus-5-5", tools=[weather], **request.param, **fields))

    return make


def test_tools_that_come_and_go_in_the_middle_of_a_run(claude, runner):
    claude.script(
        reply(thinking("First."), call("weather")),
        call("double").expect(tool="double"),
        lambda request: say(" ".join(request.tools)),
    )
    run = runner(betas=["inline-tools-2026-09-15"])
    for step, _ in enumerate(run):
        if step == 0:
            run.add_tools(double)
        elif step == 1:
            run.remove_tools(weather)
    assert run.until_done().content[0].text == "double"
    claude.transcript.assert_results("18 C", "doubled")


def test_compaction_on_demand(claude, runner):
    thoughtful = reply(thinking("Look."), call("weather"))
    claude.script(thoughtful, compaction("So far."), thoughtful, say("Sunny."))
    run = runner(betas=["compact-2026-09-04"])
    next(run)
    run.compact_before_next_turn()
    assert run.until_done().content[0].text == "Sunny."


def test_a_fallback_on_the_server(claude, runner):
    claude.script(reply("I", fallback("claude-opus-4-8"), call("weather")), say("Sunny."))
    run = runner(fallbacks=[{"model": "claude-opus-4-8"}], betas=["server-side-fallback-2026-07-01"])
    assert run.until_done().content[0].text == "Sunny."


def test_a_fallback_in_the_client(claude, runner):
    claude.script(refuse(thinking("No."), "I can"), call("weather"), say("Sunny.").expect(model="opus-4-8"))
    with BetaFallbackState():
        run = runner([BetaRefusalFallbackMiddleware([{"model": "claude-opus-4-8"}])])
        assert run.until_done().content[0].text == "Sunny."
