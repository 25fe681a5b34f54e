"""The fuzzer on real frameworks, at its default settings. Plain scripts say, on their own, what it should find."""

import json
import re

import pytest

from tests.compat.stacks import STACKS

pytestmark = pytest.mark.slow

PAUSE, REFUSAL, MAX_TOKENS = "stops at a pause", "runs a call after refusal", "runs a call after max_tokens"
CUT_CALL, CUT_ANSWER = "runs a call from a cut stream", "takes a cut stream"
NO_CAP, FREE_PAUSES, NO_TIME_OUT = "has no cap", "leaves pauses out of its cap", "has no time-out"

# Each fault's kind, and the turns of its shrunk script.
FINDINGS = {
    PAUSE: ("abandoned", "pause()"),
    REFUSAL: ("truncated-call", 'refuse(call("get_weather"))'),
    MAX_TOKENS: ("truncated-call", 'reply(call("get_weather"), stop="max_tokens")'),
    CUT_CALL: ("truncated-call", 'call("get_weather").cut(clean=True)'),
    CUT_ANSWER: ("cut-stream", 'say("The answer is").cut(clean=True)'),
    NO_CAP: ("runaway", 'then=call("get_weather")'),
    FREE_PAUSES: ("runaway", "then=[" + "pause(), " * 10 + 'call("get_weather")]'),
    NO_TIME_OUT: ("runaway", "reply().stall()"),
}

FAULTS = {
    ("runner-1.0", "sync"): [PAUSE, MAX_TOKENS, NO_CAP],
    ("runner-1.0", "sync-stream"): [PAUSE, MAX_TOKENS, CUT_CALL, CUT_ANSWER, NO_CAP],
    ("runner-1.1", "sync"): [NO_CAP],
    ("runner-1.1", "sync-stream"): [CUT_ANSWER, NO_CAP],
    ("runner-2.25", "sync"): [NO_CAP],
    ("runner-2.25", "async-stream"): [CUT_ANSWER, NO_CAP],
    ("pydantic-ai", "sync"): [REFUSAL, MAX_TOKENS, FREE_PAUSES],
    ("pydantic-ai", "async-stream"): [REFUSAL, MAX_TOKENS, CUT_CALL, CUT_ANSWER, FREE_PAUSES],
    ("langchain", "sync"): [PAUSE, REFUSAL, MAX_TOKENS, NO_CAP, NO_TIME_OUT],
    ("langchain", "async-stream"): [PAUSE, REFUSAL, MAX_TOKENS, NO_CAP],
    ("litellm", "sync"): [PAUSE],
    ("litellm", "async-stream"): [PAUSE],
    ("strands", "sync-stream"): [CUT_ANSWER, NO_CAP],
    ("agno", "sync"): [PAUSE, NO_CAP],
    ("agno", "async-stream"): [PAUSE, REFUSAL, MAX_TOKENS, CUT_CALL, CUT_ANSWER, NO_CAP],
    ("npm-sdk", "async"): [NO_CAP],
    ("npm-sdk", "async-stream"): [NO_CAP],
    ("vercel", "async"): [],
    ("vercel", "async-stream"): [CUT_ANSWER],
}

each_framework = pytest.mark.parametrize(("stack", "way"), FAULTS)


@pytest.fixture
def user(project, stack, way):
    made = project(STACKS[stack])
    made.variables["WAY"] = way
    return made


@each_framework
def test_plain_scripts_show_these_faults_and_no_others(user, stack, way):
    *_logs, faults = user.run("python", "faults.py").splitlines()

    assert sorted(json.loads(faults)) == sorted(FAULTS[stack, way])


@each_framework
def test_the_fuzzer_finds_these_faults_and_no_others(user, stack, way):
    faults, target = FAULTS[stack, way], ["fuzzed.py:ask"]
    if STACKS[stack].packages:
        settings = {"think": True, "search": True, "stream": "stream" in way}
        target = ["--", "node", f"node/{STACKS[stack].agent}.mjs", json.dumps(settings)]
    # Calls from unfinished replies have one fix, so only the first is reported.
    repeats = [fault for fault in faults if FINDINGS[fault][0] == "truncated-call"][1:]
    expected = sorted(FINDINGS[fault] for fault in faults if fault not in repeats)

    printed = user.run("stopreason", "fuzz", "--seed=0", "--json", *target, status=1 if faults else 0)

    found = sorted((each["kind"], turns_of(each["script"])) for each in json.loads(printed)["findings"])
    assert found == expected


def turns_of(script):
    """All that comes before the closing answer and the options, less where exactly a stream is cut."""
    turns = re.sub(r"\.chunks\(1\)|after=-2, ", "", script.removeprefix("Script(").removesuffix(")"))
    return turns.partition(", then=answer()")[0].partition(", max_requests=")[0]
