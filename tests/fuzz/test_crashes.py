"""Which exceptions are accidents."""

import json
import sysconfig

import pydantic
import pytest

from stopreason import Script, answer, call, fuzz, reply
from tests.fuzz.support import findings_of
from tests.quality.buggy_loops import BUGS
from tests.quality.parts import Incomplete, Loop, result

EMPTY = Script(reply(), then=answer())


def after_one_reply(action):
    def agent():
        Loop()()
        action()

    return agent


def wrapped():
    try:
        json.loads("{")
    except ValueError as error:
        raise Incomplete from error


def replaced():
    try:
        {}["missing"]
    except KeyError:
        raise Incomplete from None


def on_purpose():
    raise ValueError("refused")


def at_its_cap():
    raise RecursionError("too many steps")


def at_a_frameworks_cap():
    library = "class StepLimit(RecursionError): pass\nraise StepLimit"
    exec(compile(library, f"{sysconfig.get_path('purelib')}/graph.py", "exec"), {"__name__": "graph"})


class Fields:
    def __getattr__(self, name):
        raise AttributeError(name)


class Answer(pydantic.BaseModel):
    score: int


def rejected_by_a_model():
    Answer.model_validate_json('{"score": "high"}')


def in_a_group():
    raise ExceptionGroup("tasks", [Incomplete(), IndexError("x")])


@pytest.mark.parametrize(
    ("action", "name"),
    [
        (wrapped, "JSONDecodeError"),
        (lambda: int("x"), "ValueError"),
        (lambda: next(iter(())), "StopIteration"),
        (lambda: Fields().text, "AttributeError"),
        (lambda: Answer.model_validate_json('{"score": '), "Invalid JSON"),
        (in_a_group, "IndexError"),
    ],
)
def test_accidents(action, name):
    [finding] = findings_of(after_one_reply(action), only=EMPTY)
    assert finding.kind == "crash"
    assert name in finding.message
    assert "test_crashes.py" in finding.location


@pytest.mark.parametrize("action", [replaced, on_purpose, at_its_cap, at_a_frameworks_cap, rejected_by_a_model])
def test_exceptions_raised_on_purpose(action):
    assert fuzz(after_one_reply(action), only=EMPTY).faults == 0


@pytest.mark.parametrize("allow", [IndexError, (LookupError,), ["IndexError"]])
def test_allow(allow):
    assert fuzz(BUGS["ReadsTextOfFirstBlock"].agent, only=EMPTY, allow=allow).faults == 0


def get_weather(arguments):
    return arguments["town"]


def dispatch(name, arguments):
    return {"Paris": "18 C"}.get(arguments["city"]).upper()


def loop_with(run):
    class WithTool(Loop):
        def results(self, calls):
            return [result(each.id, run(each)) for each in calls]

    return lambda: WithTool()()


@pytest.mark.parametrize(
    "run",
    [
        lambda each: get_weather(each.input),
        lambda each: (lambda city: city + 1)(**each.input),
        lambda each: dispatch(each.name, each.input),
        lambda each: {"Paris": "18 C"}[each.input["city"]],
    ],
)
def test_the_users_own_tool_may_raise(run):
    assert fuzz(loop_with(run), only=Script(call("get_weather"))).faults == 0


def test_a_dispatcher_must_cope_with_a_missing_argument():
    [finding] = findings_of(
        loop_with(lambda each: dispatch(each.name, each.input)), only=Script(call("get_weather", {}))
    )
    assert finding.message == "your loop died of KeyError: 'city'"
