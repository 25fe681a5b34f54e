"""Tool faults, and what only spies can see."""

import asyncio

import pytest

from stopreason import Script, call, error, fuzz, reply
from stopreason.strategies import FuzzError, spy
from tests.fuzz.support import findings_of, kinds_of, run_pasted
from tests.quality import parts
from tests.quality.parts import FUNCTIONS, Loop, answer_to, calls_in, result, user


class BlankErrors(Loop):
    def results(self, calls):
        try:
            return [result(each.id, FUNCTIONS[each.name](**each.input)) for each in calls]
        except Exception as failure:
            return [result(each.id, str(failure), is_error=True) for each in calls]


def test_a_fault_in_a_tool_brings_out_a_bug_and_its_test_repeats_it():
    before = dict(FUNCTIONS)
    [finding] = findings_of(lambda: BlankErrors()(), tools=FUNCTIONS)
    assert finding.code == "tool-result-error-empty"
    assert "raises an exception that has no message" in finding.notes[0]
    assert before == FUNCTIONS
    with pytest.raises(AssertionError, match="invalid"):
        run_pasted(finding, BlankErrors=BlankErrors, TOOLS=FUNCTIONS)
    run_pasted(finding, BlankErrors=Loop, TOOLS=FUNCTIONS)


@pytest.mark.slow
def test_a_correct_loop_is_clean_with_spies():
    report = fuzz(lambda: Loop()(), tools=FUNCTIONS, seed=0)
    assert {row.reply for row in report.reactions} >= {"tool fault: raise", "tool fault: huge", "tool fault: stall"}


def test_a_cut_call_that_ran_though_no_result_was_sent():
    class RunsThenStops(Loop):
        def finish(self, response):
            return self.results(calls_in(response))

    script = Script(reply(call("get_weather"), stop="max_tokens"))
    assert fuzz(lambda: RunsThenStops()(), only=script).faults == 0
    assert kinds_of(lambda: RunsThenStops()(), only=script, tools=FUNCTIONS) == ["truncated-call"]


def test_a_call_that_ran_twice():
    class RedoesTheRound(Loop):
        def ask(self):
            try:
                return super().ask()
            except Exception:
                self.messages[-1] = user([answer_to(each) for each in self.messages[-2]["content"]])
                return super().ask()

    script = Script(call("get_weather"), error(400))
    assert kinds_of(lambda: RedoesTheRound()(), only=script, tools=FUNCTIONS) == ["repeated-call"]


def test_swapped_results_of_a_tool_that_never_repeats_itself():
    tickets = iter(range(100))
    tools = {"get_weather": lambda city: f"ticket {next(tickets)}"}

    class Reverses(Loop):
        def results(self, calls):
            answers = [tools[each.name](**each.input) for each in calls]
            return [result(each.id, answers.pop()) for each in calls]

    script = Script(reply(call("get_weather"), call("get_weather")))
    assert [finding.code for finding in findings_of(lambda: Reverses()(), only=script, tools=tools)] == [
        "swapped-results"
    ]


def test_outside_fuzz_a_spy_changes_nothing():
    async def double(number):
        return number * 2

    assert (spy(len)("abc"), asyncio.run(spy(double)(2))) == (3, 4)


@pytest.mark.slow
def test_a_spy_that_is_bypassed_is_an_error(monkeypatch):
    monkeypatch.setattr(parts, "add", FUNCTIONS["add"], raising=False)
    with pytest.raises(FuzzError, match="the spy on 'add' never saw it run"):
        fuzz(lambda: Loop()(), tools=["tests.quality.parts.add"], seed=0, examples=0)
