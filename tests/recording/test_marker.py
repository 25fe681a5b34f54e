import shlex

import pytest

from stopreason import say
from stopreason.cassettes import load
from tests.recording.agents import texts

PRELUDE = "import unittest, pytest\nfrom tests.recording.agents import ask, ask_async\n"
OPTIONS = ["-p", "no:randomly", "-p", "no:cacheprovider", "-o", "asyncio_default_fixture_loop_scope=function"]


@pytest.fixture
def run(pytester, upstream):
    def run(*arguments, source=None):
        if source:
            pytester.makepyfile(test_app=PRELUDE + source)
        return pytester.runpytest_inprocess(*OPTIONS, *arguments)

    import stopreason.cassettes.recording.live
    import stopreason.cassettes.recording.marker  # noqa: F401  (pytester forgets what is first imported inside it)

    upstream.script(then=say("Hi."))
    return run


def cassettes(pytester):
    return sorted(path.name for path in pytester.path.glob("cassettes/test_app/*"))


def test_every_kind_of_test_records_and_replays(pytester, upstream, run):
    source = """
pytestmark = pytest.mark.cassette

def test_plain():
    assert ask() == "Hi."

def test_with_the_fixture(claude):
    ask()
    assert claude.transcript.replies[0]["content"][0]["text"] == "Hi."

@pytest.mark.asyncio
async def test_async():
    assert await ask_async(stream=True) == "Hi."

@pytest.fixture
def greeting():
    return ask()

def test_calling_from_a_fixture(greeting):
    assert greeting == "Hi."

def test_without_calls():
    pass

class Case(unittest.TestCase):
    def test_method(self):
        assert ask() == "Hi."
"""
    run("--stopreason-record=once", source=source).assert_outcomes(passed=6)
    run().assert_outcomes(passed=6)
    assert len(upstream.transcript.requests) == 5
    names = ["Case.test_method", "test_async", "test_calling_from_a_fixture", "test_plain", "test_with_the_fixture"]
    assert cassettes(pytester) == [f"{name}.jsonl" for name in names]


def test_a_missing_cassette_fails_with_a_command_that_records_it(upstream, run):
    result = run(source='@pytest.mark.cassette\n@pytest.mark.parametrize("x", ["a b"])\ndef test_it(x):\n    ask()')
    result.assert_outcomes(failed=1)
    assert upstream.transcript.requests == []
    command = result.stdout.str().partition("record it with `pytest ")[2].partition("`")[0]
    run(*shlex.split(command)).assert_outcomes(passed=1)
    run().assert_outcomes(passed=1)


def test_each_parameter_gets_its_own_file_inside_the_folder(pytester, run):
    source = """
@pytest.mark.cassette
@pytest.mark.parametrize("prompt", ["../../x", "a/b", "a:b", "a-b", "A-B", "ü", "x" * 300, "x" * 301])
def test_it(prompt):
    ask(prompt)
"""
    run("--stopreason-record=once", source=source).assert_outcomes(passed=8)
    names = cassettes(pytester)
    assert len({name.lower() for name in names}) == 8
    assert "test_it[a-b].jsonl" in names


@pytest.mark.parametrize(
    "body",
    ["ask('New?'); assert False", "ask('New?'); pytest.skip()", "ask('New?')\n    with subtests.test(): assert False"],
)
def test_a_test_that_does_not_pass_leaves_the_old_cassette(pytester, run, body):
    run("--stopreason-record=once", source="@pytest.mark.cassette\ndef test_it():\n    ask()")
    path = pytester.path / "cassettes/test_app/test_it.jsonl"
    before = path.read_bytes()
    fixtures = "subtests" if "subtests" in body else ""
    if fixtures and pytest.version_tuple < (9,):
        pytest.skip("subtests came with pytest 9")
    run("--stopreason-record=rewrite", source=f"@pytest.mark.cassette\ndef test_it({fixtures}):\n    {body}")
    assert path.read_bytes() == before
    assert cassettes(pytester) == ["test_it.failed.jsonl", "test_it.jsonl"]


def test_options_add_up_and_the_markers_mode_wins(pytester, upstream, run):
    source = """
import os
pytestmark = pytest.mark.cassette(redact=["Hi"], ignore_patterns=[r"\\d+"])

@pytest.mark.cassette("kept/one.jsonl", mode="once")
def test_it():
    ask(f"Today is day {len(os.listdir())}.")
"""
    run(source=source).assert_outcomes(passed=1)
    run("--stopreason-record=rewrite").assert_outcomes(passed=1)
    assert texts(load(pytester.path / "kept/one.jsonl")) == ["[REDACTED]."]
    assert len(upstream.transcript.requests) == 1
