"""Every planted bug is found, once, with the right kind and the shortest script; correct loops stay clean.

One loop of each kind is in the default run. benchmarks/fuzzing.py repeats the whole zoo over ten seeds.
"""

import pytest

import stopreason
from stopreason import AgentBug, FakeClaude, fuzz
from stopreason.strategies.crashes import is_accident
from tests.fuzz.support import findings_of
from tests.quality.buggy_loops import BUGS
from tests.quality.correct_loops import CORRECT
from tests.quality.parts import Searching, Streaming

QUICK = {"SortsCallsButNotIds", "RetriesRefusals", "ReadsTextOfFirstBlock", "StopsAtPause", "TrustsEndOfStream"}
QUICK |= {"IgnoresStopReason", "ReturnsAtItsCaps"}


def cases(names):
    return [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in names]


@pytest.mark.parametrize("name", cases(BUGS))
def test_bug_is_found_shrunk_and_reproduced(name):
    bug = BUGS[name]
    [finding] = findings_of(bug.agent)
    assert (finding.kind, len(finding.script.turns)) == (bug.kind, bug.turns)

    pasted = eval(repr(finding.script), {name: getattr(stopreason, name) for name in stopreason.__all__})
    assert pasted == finding.script
    assert [again.kind for again in findings_of(bug.agent, only=pasted)] == [bug.kind]
    if name.startswith("Retries"):
        return  # these sleep, which takes real time outside `fuzz`
    with pytest.raises(Exception) as failure, FakeClaude() as claude:
        claude.script(pasted)
        bug.agent()
    if bug.kind == "crash":
        assert is_accident(failure.value)
    else:
        assert isinstance(failure.value, AgentBug)
        assert failure.value.findings[0].kind == bug.kind


@pytest.mark.parametrize("name", cases(CORRECT))
def test_correct_loop_is_clean(name):
    assert fuzz(CORRECT[name], seed=0, examples=10).requests > 20


@pytest.mark.slow
@pytest.mark.parametrize("name", ["StopsAtPause", "TrustsEndOfStream", "RunsCallsOfUnfinishedStream", "HasNoCap"])
def test_script_passes_once_the_bug_is_fixed(name):
    [finding] = findings_of(BUGS[name].agent)
    fixed = Searching if name == "StopsAtPause" else Streaming
    assert fuzz(lambda: fixed()(), only=finding.script).runs == 1
