"""The public strategies."""

from contextlib import suppress
from random import Random

from hypothesis import find, given, settings

from stopreason import AgentBug, FakeClaude, answer, say
from stopreason.strategies import chunkings, scripts, turns
from tests.quality.buggy_loops import AnswersFirstCallOnly
from tests.quality.parts import THINKING, TOOLS, Streaming, Thinking

QUICK = settings(max_examples=25, deadline=None, derandomize=True, database=None)


@QUICK
@given(scripts(TOOLS, request={"model": "claude-sonnet-4-6", **THINKING}))
def test_a_correct_loop_gets_through_any_script(script):
    with FakeClaude() as claude:
        claude.script(script)
        assert isinstance(Thinking()(), str)


@QUICK
@given(turns(TOOLS, request={"tool_choice": {"type": "tool", "name": "add"}}))
def test_turns_obey_the_request(turn):
    assert turn == answer() or all(part.name == "add" for part in turn.parts)


@QUICK
@given(chunkings())
def test_any_chunking_gives_the_same_text(chunking):
    with FakeClaude() as claude:
        claude.script(say("Voilà, 日本語 and more.").chunks(chunking))
        assert Streaming()() == "Voilà, 日本語 and more."


def test_scripts_shrink_to_one_reply_with_two_calls():
    def is_caught(script):
        with suppress(AgentBug), FakeClaude() as claude:
            claude.script(script)
            AnswersFirstCallOnly()()
            return False
        return True

    [turn] = find(scripts(TOOLS[:1]), is_caught, random=Random(0), settings=settings(database=None)).turns
    assert [part.name for part in turn.parts] == ["get_weather"] * 2
