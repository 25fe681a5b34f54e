"""`stopreason fuzz`, on functions and on programs."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from examples import demo
from stopreason import FakeClaude, Script, call, error, fuzz, reply
from stopreason.cli import main
from stopreason.strategies import Command
from tests.fuzz.support import findings_of, kinds_of

PROGRAMS = Path(__file__).with_name("programs")
EXAMPLES = Path(demo.__file__).parent


def stopreason_fuzz(*arguments):
    return CliRunner().invoke(main, ["fuzz", "--seed", "0", "--examples", "2", *map(str, arguments)])


def program(bug, **options):
    return Command([sys.executable, "-S", PROGRAMS / "plain_loop.py", bug], prompt="Hi", **options)


@pytest.fixture(autouse=True)
def _own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_a_module_with_lazy_imports_and_annotations_that_only_a_type_checker_resolves(tmp_path):
    (agent := tmp_path / "typed_agent.py").write_text("""
lazy from examples.first_call_only import run as loop
lazy from examples.weather import get_weather
def run(prompt: Prompt) -> Answer:
    return loop(prompt)
""")
    result = stopreason_fuzz(f"{agent}:run", "--spy", "typed_agent.get_weather", "--json")
    assert [finding["kind"] for finding in json.loads(result.stdout)["findings"]] == ["pairing"]


def test_findings_as_json_and_as_a_page(tmp_path):
    page = tmp_path / "report.html"
    result = stopreason_fuzz(f"{EXAMPLES / 'first_call_only.py'}:run", "--prompt", "Hi there", "--json", "--html", page)
    [finding] = json.loads(result.stdout)["findings"]
    assert (result.exit_code, finding["kind"]) == (1, "pairing")
    assert "lambda: run('Hi there')" in finding["test"]
    assert "never answered" in page.read_text()


def test_a_sound_loop_prints_its_table():
    result = stopreason_fuzz("examples.correct_loop:run")
    assert result.exit_code == 0
    assert "raised RuntimeError" in result.stdout
    assert "No faults in" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "name one thing to run"),
        (["agent.py"], "does not name a function"),
        (["missing.py:run"], "there is no file missing.py"),
        (["no_such_module:run"], "ModuleNotFoundError"),
        (["examples.correct_loop:walk"], "has no 'walk'; it defines run"),
        (["examples.weather:MODEL"], "is not a function"),
        (["examples.weather:get_weather"], "never reached the fake"),
        (["--", "no-such-program"], "there is no such program"),
        (["examples.correct_loop:run", "--input", "get_weather=Paris"], "is not TOOL=JSON"),
        (["examples.correct_loop:run", "--ignore", "no-such-rule"], "no-such-rule"),
        (["examples.correct_loop:run", "--avoid", "get_wether"], "offers no tool named 'get_wether'"),
        (["examples.correct_loop:run", "--spy", "nowhere.tool"], "nowhere"),
    ],
)
def test_wrong_use_exits_with_2(arguments, cause):
    result = stopreason_fuzz(*arguments)
    assert result.exit_code == 2
    assert cause in result.stderr


def test_a_programs_crash_is_read_from_its_stack_trace():
    [finding] = findings_of(program("indexes"), only=Script(reply()))
    assert finding.message == "your loop died of IndexError: list index out of range"
    assert "plain_loop.py:" in finding.location


def test_a_program_may_exit_with_an_error_of_its_own():
    assert fuzz(program("none"), only=Script(call("ping"), error(400))).requests == 2


def test_a_program_that_never_stops_is_killed():
    assert kinds_of(program("retries"), only=Script(then=error(500)), max_requests=5) == ["runaway"]


@pytest.mark.skipif(not Path("/proc").is_dir(), reason="reads /proc")
def test_a_hung_program_is_killed_with_its_children():
    with FakeClaude() as fake:
        outcome = program("hangs", hang_after=1.5).run(fake)
    assert outcome.ending == "hung"

    def is_running():
        try:
            return Path(f"/proc/{int(outcome.output)}/stat").read_text().split()[2] != "Z"
        except FileNotFoundError, ProcessLookupError:
            return False

    deadline = time.monotonic() + 5
    while is_running() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not is_running()


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar():
    ours, theirs = os.openpty()
    arguments = [sys.executable, "-m", "stopreason", "fuzz", "examples.correct_loop:run", "--examples", "0"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen(arguments, cwd=EXAMPLES.parent, stdout=subprocess.DEVNULL, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, suppress(OSError):  # Linux reports the end as an error
            while chunk := terminal.read(4096):
                shown += chunk
    assert re.search(rb"replies: \d+ runs, 0 found", shown)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")
def test_the_npm_sdk(tmp_path):
    subprocess.run(["npm", "install", "--silent", "--no-audit", "--prefix", tmp_path, "@anthropic-ai/sdk"], check=True)
    loop = shutil.copy(PROGRAMS / "loop.mjs", tmp_path)
    buggy = json.loads(stopreason_fuzz("--json", "--", "node", loop, "buggy").stdout)
    assert sorted(finding["kind"] for finding in buggy["findings"]) == ["crash", "pairing"]
    assert stopreason_fuzz("--", "node", loop).exit_code == 0


@pytest.mark.slow
def test_the_demo_finds_what_it_should(capsys):
    assert demo.main() == 0
    assert "never answered" in capsys.readouterr().out
