"""Each example goes from its log to reproduced, to a shrunk test, and to fixed."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from examples.incidents import make_logs
from stopreason.cassettes import load
from stopreason.cli import main

FOLDER = Path(__file__).parents[2] / "examples" / "incidents"
INCIDENTS = {
    "refund.json": "pairing",
    "trimming.jsonl": "pairing",
    "reminder.json": "pairing",
    "kept_call.har": "pairing",
    "lost_signature.yaml": "invalid",
    "empty_error.log": "invalid",
    "endless_refusal.jsonl": "runaway",
    "cut_call.yaml": "truncated-call",
    "dropped_pause.har": "abandoned",
    "cut_stream.sse": "cut-stream",
    "first_block.jsonl": "crash",
}


def targets(log):
    name = Path(log).stem
    return (
        ("refund_agent.py:run", "refund_agent_fixed.py:run")
        if name == "refund"
        else (f"{name}.py:old", f"{name}.py:fixed")
    )


@pytest.fixture(autouse=True)
def fresh_modules(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("examples.incidents.kept_call", None)


def replay(log, target, *options):
    sys.modules.pop("examples.incidents.kept_call", None)
    result = CliRunner().invoke(
        main, ["replay", str(FOLDER / "logs" / log), str(FOLDER / target), "--json", *options], catch_exceptions=False
    )
    assert result.stdout, result.output
    return result.exit_code, json.loads(result.stdout)


@pytest.mark.parametrize(("log", "kind"), INCIDENTS.items())
def test_from_a_log_to_reproduced_to_fixed(log, kind):
    old, fixed = targets(log)
    status, output = replay(log, old)
    assert (status, output["verdict"], [each["kind"] for each in output["findings"]]) == (1, "reproduced", [kind])
    status, output = replay(log, fixed)
    assert (status, output["verdict"], output["findings"]) == (0, "fixed", [])


@pytest.mark.parametrize(("log", "kind"), INCIDENTS.items())
def test_the_written_test_fails_on_the_old_code_and_passes_on_the_fixed(log, kind, tmp_path, monkeypatch):
    path = tmp_path / "test_incident.py"
    _, output = replay(log, targets(log)[0], "--shrink", str(path))
    assert output["test"]["turns"] <= 3
    source = path.read_text()
    for words in ("1088", "chapter", "notes", "plan", "Research", "halves", "prime", "budget"):
        assert words not in source

    def run(source):
        names = {"__file__": str(path)}
        exec(source, names)
        names[f"test_{kind.replace('-', '_')}"](monkeypatch)

    with pytest.raises(AssertionError, match=f"^{kind}: "):
        run(source)
    run(source.replace("agent.old", "agent.fixed").replace("refund_agent", "refund_agent_fixed"))


def test_the_logs_are_what_their_script_makes(tmp_path):
    make_logs.main(tmp_path)
    for log in INCIDENTS:
        made, kept = (load(folder / log).exchanges for folder in (tmp_path, FOLDER / "logs"))
        assert [(each.status, each.message and each.message["stop_reason"]) for each in made] == [
            (each.status, each.message and each.message["stop_reason"]) for each in kept
        ]


@pytest.mark.slow
def test_the_walk_through_in_a_project_of_its_own(tmp_path):
    def run(*words):
        return subprocess.run([sys.executable, "-m", *words], cwd=tmp_path, capture_output=True, text=True)

    shutil.copy(FOLDER / "refund_agent.py", tmp_path / "agent.py")
    shutil.copy(FOLDER / "logs" / "refund.json", tmp_path)
    shrunk = run(
        "stopreason", "replay", "refund.json", "agent.py:run", "--recorded-tools", "--shrink", "tests/test_refund.py"
    )
    assert (shrunk.returncode, shrunk.stdout.splitlines()[-1]) == (
        1,
        "Shrunk 4 exchanges to 1 turn, and wrote tests/test_refund.py.",
    )
    assert "AgentBug: pairing" in run("pytest", "-q").stdout
    shutil.copy(FOLDER / "refund_agent_fixed.py", tmp_path / "agent.py")
    assert "1 passed" in run("pytest", "-q").stdout
