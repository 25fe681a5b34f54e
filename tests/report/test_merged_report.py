import json
import re
from pathlib import Path

import pytest

from stopreason import Finding, Script
from stopreason.report import publish
from stopreason.report.page.content import page_content
from stopreason.report.page.merging import merged
from stopreason.report.publishing import Result

SUITE = """
import json, os, unittest, urllib.request
import pytest
from stopreason import AgentBug, FakeClaude, Finding, Script, call
from stopreason.checks.reactions import Reaction
from stopreason.report import publish

def ask(claude):
    body = {"model": "claude-sonnet-4-6", "max_tokens": 9, "messages": [{"role": "user", "content": "Anyone there?"}]}
    headers = {"x-api-key": "key", "anthropic-version": "2023-06-01"}
    claude.engine.handle("POST", "/v1/messages", headers, json.dumps(body).encode())

@pytest.mark.parametrize("shard", range(4))
def test_shards(shard):
    script = Script([call("ping")] * (1 + abs(shard - 2)))
    findings = [Finding("runaway", f"still asking, on {os.getpid()}.", script=script)]
    findings += [Finding("crash", "KeyError.", location="agent.py:3", script=script)] * (shard == 1)
    reactions = [Reaction("a call", "answered", 10)]
    publish("agent", findings, reactions)
    raise AgentBug(findings, reactions=reactions)

def test_another_loop():
    failure = AgentBug([Finding("runaway", "another loop.", script=Script())])
    raise RuntimeError from ExceptionGroup("tasks", [failure])

def test_clean():
    publish("good agent", [], [Reaction("refusal", "stopped", 2)])

def test_own_assertion(claude):
    claude.script("Yes.")
    ask(claude)
    assert False

def test_expected():
    with pytest.raises(AgentBug):
        raise AgentBug([Finding("invalid", "expected.")])

class TestOldStyle(unittest.TestCase):
    def test_it(self):
        with FakeClaude() as claude:
            ask(claude)
"""
PLUGINS = ("-p", "stopreason.plugin", "-p", "xdist.plugin", "-p", "no:cacheprovider")


@pytest.fixture
def run(pytester, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makepyfile(test_suite=SUITE)
    return lambda *arguments: pytester.runpytest_subprocess(*PLUGINS, *arguments)


@pytest.mark.parametrize("workers", ["0", "2"])
def test_shards_are_merged(run, pytester, workers):
    done = run("-n", workers, "--stopreason-report", "out/report.json")
    done.assert_outcomes(failed=7, passed=2)
    done.stdout.fnmatch_lines(["*stopreason report, with 4 findings: *report.json*"])
    report = json.loads((pytester.path / "out/report.json").read_text())
    assert [(finding["kind"], len(finding["tests"])) for finding in report["findings"]] == [
        ("exhausted", 1),
        ("runaway", 1),
        ("runaway", 4),
        ("crash", 1),
    ]
    assert report["findings"][2]["script"] == 'Script(call("ping"))'
    assert {table["title"].partition("::")[2]: table["rows"] for table in report["reactions"]} == {
        "test_clean: good agent": [{"reply": "refusal", "outcome": "stopped", "runs": 2}],
        "test_shards: agent": [{"reply": "a call", "outcome": "answered", "runs": 40}],
    }
    assert report["failed"] == ["test_suite.py::test_own_assertion"]


def test_the_page_has_the_conversation_of_a_test_that_failed_by_itself(run, pytester):
    run("-k", "own_assertion", "--stopreason-report", "report.html")
    page = (pytester.path / "report.html").read_text(encoding="utf-8")
    (conversation,) = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])["conversations"]
    assert conversation["title"] == "test_suite.py::test_own_assertion"
    assert conversation["steps"][0]["sent"][0]["text"] == "Anyone there?"


@pytest.mark.parametrize("path", [".", "test_suite.py/report.html"])
def test_a_report_that_cannot_be_written_fails_the_run(run, path):
    assert run("-k", "clean", "--stopreason-report", path).ret == pytest.ExitCode.USAGE_ERROR


def test_publishing_to_nobody_reads_nothing(monkeypatch):
    monkeypatch.setattr("stopreason.report.publishing.listeners", [])
    findings = iter([1])
    publish("agent", findings)
    assert list(findings) == [1]


def test_faults_that_only_look_alike_stay_apart():
    def page(*findings):
        return page_content(Result("agent", findings))

    uncapped, retrying, other = (
        Finding("runaway", message, fix, location="agent.py:3", script=Script())
        for message, fix in [("No cap.", "cap it."), ("It retries.", "give up."), ("No inner cap.", "cap it.")]
    )
    report = merged("Run", [("test[0]", page(retrying)), ("test[1]", page(uncapped, other)), ("b", page(uncapped))])
    assert {finding["message"]: finding["tests"] for finding in report["findings"]} == {
        "No cap.": ["b", "test[1]"],
        "It retries.": ["test[0]"],
        "No inner cap.": ["test[1]"],
    }


@pytest.mark.slow
def test_the_shards_of_a_real_fuzz_run(run, pytester):
    pytester.makepyfile(
        test_fuzz="""
        import pytest
        from stopreason import fuzz
        from tests.report.runs import loop

        @pytest.mark.parametrize("shard", range(2))
        def test_loop(shard):
            fuzz(lambda: loop(answers=1), shard=(shard, 2), seed=1, examples=0, max_requests=10)
        """
    )
    root = Path(__file__).parents[2]
    run("test_fuzz.py", "-n", "2", "-o", f"pythonpath={root}", "--stopreason-report", "report.json")
    report = json.loads((pytester.path / "report.json").read_text())
    assert (report["findings"][0]["kind"], len(report["findings"][0]["tests"])) == ("pairing", 2)
    assert len(report["reactions"]) == 1
