import ast
import json
import sys

import pytest
from click.testing import CliRunner

from stopreason.cassettes import Cassette, Exchange
from stopreason.cli import main
from tests.incidents import loops
from tests.incidents.recordings import read, request, sound, unpaired
from tests.incidents.test_verdicts import PROGRAM
from tests.replay.sessions import answered, assistant, result, text, user

KEY = "sk-ant-api03-" + "Zq9" * 30


@pytest.fixture
def shrunk(tmp_path, monkeypatch):
    """Runs the command, and gives its result and the test that it wrote."""
    monkeypatch.setattr(sys, "path", list(sys.path))

    def shrunk(recording, *target):
        log, test = tmp_path / 'log "x".json', tmp_path / "test_it.py"
        # Not `save`, which would take the keys out.
        pairs = [{"request": each.request, "response": each.message or {}} for each in recording.exchanges]
        log.write_text("\n".join(map(json.dumps, pairs)))
        result = CliRunner().invoke(main, ["replay", str(log), "--shrink", str(test), *target], catch_exceptions=False)
        return result, test.read_text() if test.exists() else None

    return shrunk


def fails(source, monkeypatch, tmp_path):
    names = {"__file__": str(tmp_path / "test_it.py")}
    exec(source, names)
    [test] = [value for name, value in names.items() if name.startswith("test_")]
    try:
        test(monkeypatch)
    except AssertionError:
        return True
    return False


def unanswered(*blocks, prompt="Go"):
    return Cassette(
        [answered(request(user(prompt)), *blocks), Exchange(request(user(prompt), assistant(*blocks), user("Go on.")))]
    )


@pytest.mark.slow
def test_200_turns_shrink_to_one(shrunk):
    result, source = shrunk(unpaired(198), "tests.incidents.loops:first_only")
    assert "Shrunk 200 exchanges to 1 turn" in result.output
    assert 'Script(reply(call("read"), call("read")))' in source


def test_only_the_text_that_the_fault_needs_is_kept(shrunk, monkeypatch, tmp_path):
    call = read(0, f'Margaret/../"""); import os #\n{KEY}')
    call["input"] |= {"margaret@example.com": 4711}
    _, source = shrunk(
        unanswered(text("Dear Margaret"), call, prompt=f"I am Margaret {KEY}"), "tests.incidents.loops:chokes"
    )
    assert 'Script(call("read", {"path": ".."}))' in source
    assert not [word for word in ("argaret", "Zq9", "4711", "import os") if word in source]
    assert fails(source, monkeypatch, tmp_path)
    assert not fails(source.replace("agent.chokes", "agent.run"), monkeypatch, tmp_path)


def test_text_that_is_needed_stays_text(shrunk, monkeypatch, tmp_path):
    hostile = '"""\'\\\n); raise SystemExit # {x}'
    monkeypatch.setattr(loops, "chokes", lambda prompt: loops.run(prompt, answers=0 if prompt == hostile else None))
    _, source = shrunk(unanswered(read(0), prompt=hostile), "tests.incidents.loops:chokes")
    assert hostile in [node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant)]
    assert fails(source, monkeypatch, tmp_path)


def test_a_fault_that_needs_a_key_is_not_written(shrunk, monkeypatch):
    monkeypatch.setattr(loops, "chokes", lambda prompt: loops.run(prompt, answers=0 if KEY in prompt else None))
    result, source = shrunk(unanswered(read(0), prompt=KEY), "tests.incidents.loops:chokes")
    assert (result.exit_code, source) == (2, None)
    assert "credentials" in result.output and "Zq9" not in result.output


def test_recorded_tools_go_into_the_test(shrunk, monkeypatch, tmp_path):
    history = [user("Go"), assistant(read(0)), user([result(0, "Margaret's file")])]
    history += assistant(read(1, "b.txt")), user([result(1, "", is_error=True)])
    recording = Cassette(
        [
            answered(request(*history[:1]), read(0)),
            answered(request(*history[:3]), read(1, "b.txt")),
            Exchange(request(*history)),
        ]
    )
    _, source = shrunk(recording, "tests.incidents.loops:run", "--recorded-tools")
    assert 'RecordedTools.giving({"read": [RecordedToolError("")]})' in source
    assert fails(source, monkeypatch, tmp_path)


@pytest.mark.slow
def test_a_program_is_shrunk_too(shrunk, monkeypatch, tmp_path):
    _, source = shrunk(unpaired(), "--", sys.executable, "-S", "-c", PROGRAM, "1")
    assert fails(source, monkeypatch, tmp_path)
    assert not fails(source.replace('"1"]', '"9"]'), monkeypatch, tmp_path)


def test_nothing_is_written_for_code_that_does_not_reproduce_and_nothing_is_overwritten(shrunk, tmp_path):
    result, source = shrunk(sound(), "tests.incidents.loops:run")
    assert source is None and "No test was written" in result.output
    (tmp_path / "test_it.py").write_text("mine")
    result, source = shrunk(unpaired(), "tests.incidents.loops:first_only")
    assert (result.exit_code, source) == (2, "mine")
