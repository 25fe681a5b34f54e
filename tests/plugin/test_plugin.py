import subprocess
import sys

import pytest

from tests.adapters.conftest import elsewhere  # noqa: F401

ASK = """
import anthropic, pytest
from stopreason import FakeClaude, say

PARAMS = dict(model="claude-sonnet-4-6", max_tokens=99, messages=[{"role": "user", "content": "hi"}])

def ask(**changes):
    try:
        with anthropic.Anthropic(api_key="key", max_retries=0) as client:
            return client.messages.create(**PARAMS | changes).content[0].text
    except Exception:
        return None
"""


@pytest.fixture
def run(pytester):
    pytester.makeini("[pytest]\nasyncio_default_fixture_loop_scope = function")

    def run(source, *options):
        pytester.makepyfile(test_it=ASK + source)
        return pytester.runpytest_subprocess("-p", "no:randomly", "-rf", *options)

    return run


def test_verdicts_are_failures_in_every_kind_of_test(run):
    result = run("""
import unittest

def test_passes(claude):
    claude.script(say("a"))
    assert ask() == "a"

def test_swallows(claude):
    ask(messages=[])

def test_leaves_a_turn(claude):
    claude.script(say("a"))

def test_own_assertion(claude):
    claude.script(say("a"))
    assert 1 == 2

def test_skips(claude):
    claude.script(say("a"))
    pytest.skip()

@pytest.mark.claude(ignore={"model-unknown"})
def test_waives(claude):
    claude.script(say("a"))
    assert ask(model="gpt") == "a"

@pytest.mark.asyncio
async def test_asyncio(claude):
    claude.script(say("a"), say("unused"))
    await anthropic.AsyncAnthropic().messages.create(**PARAMS)

@pytest.mark.anyio
async def test_anyio(claude):
    claude.script(say("a").delay(500))
    assert (await anthropic.AsyncAnthropic().messages.create(**PARAMS)).content[0].text == "a"

class Case(unittest.TestCase):
    def test_unittest(self):
        self.enterContext(FakeClaude()).script(say("a"))
        self.assertEqual(ask(), "a")

def test_fails_once(claude):
    ask(messages=[])
    pytest.fail("no")

def test_monkeypatch_comes_first(monkeypatch, claude):
    monkeypatch.setenv("ANTHROPIC_API_URL", "mine")

def test_without_the_fixture():
    import os
    assert "ANTHROPIC_API_URL" not in os.environ
""")
    result.assert_outcomes(passed=7, failed=5, skipped=1)
    result.stdout.fnmatch_lines(["E *AgentBug: invalid*", "E *AgentBug: unused*", "E *assert 1 == 2", "E *unused*"])


def test_the_marker_alone_turns_the_fake_on(run, elsewhere, monkeypatch):  # noqa: F811
    monkeypatch.setenv("ANTHROPIC_BASE_URL", elsewhere.url)
    result = run("""
@pytest.mark.claude(max_requests=3)
def test_no_fixture():
    ask()

@pytest.mark.claude({"model-retired"})
def test_no_name(claude):
    pass
""")
    result.assert_outcomes(failed=1, errors=1)
    result.stdout.fnmatch_lines(["*takes its options by name*", "E *AgentBug: exhausted*"])
    assert elsewhere.paths == []


def test_the_offline_switch_names_each_test_that_calls_the_api(run, elsewhere, monkeypatch):  # noqa: F811
    monkeypatch.setenv("ANTHROPIC_BASE_URL", elsewhere.url)
    source = """
import asyncio, httpx, multiprocessing, os, respx, subprocess, sys, uvloop

CHILD = "import os, urllib.request as r; r.urlopen(os.environ['ANTHROPIC_BASE_URL'] + '/v1/messages', b'{}')"

def test_swallows():
    ask()

def test_async():
    asyncio.run(anthropic.AsyncAnthropic(api_key="key", max_retries=0).messages.create(**PARAMS))

def test_child():
    subprocess.run([sys.executable, "-c", CHILD])

def test_uvloop():
    uvloop.run(httpx.AsyncClient().post(os.environ["ANTHROPIC_BASE_URL"]))

def test_child_of_uvloop():
    async def main():
        await (await asyncio.create_subprocess_exec(sys.executable, "-c", CHILD, env=dict(os.environ))).wait()
    uvloop.run(main())

def test_shell():
    with FakeClaude():
        pass
    os.system(f'{sys.executable} -c "{CHILD}"')

@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing(method):
    (child := multiprocessing.get_context(method).Process(target=exec, args=[CHILD, {}])).start()
    child.join()

def test_faked(claude):
    claude.script(say("a"))
    assert ask() == "a"

@respx.mock
def test_mocked():
    respx.post().respond(200)
    httpx.post(os.environ["ANTHROPIC_BASE_URL"])
"""
    result = run(source, "--stopreason-offline")
    result.assert_outcomes(passed=2, failed=8)
    names = ("swallows", "async", "child", "uvloop", "child_of_uvloop", "shell", "*fork?", "*spawn?")
    result.stdout.fnmatch_lines([f"test_it.py::test_{name} called the real Anthropic API*" for name in names])
    assert elsewhere.paths == []


def test_the_offline_switch_leaves_xdists_workers_their_environment(run, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "mine")
    monkeypatch.delenv("ANTHROPIC_BASE_URL", raising=False)
    source = """
def test_client():
    client = anthropic.Anthropic()
    assert (client.base_url.host, client.api_key) == ("api.anthropic.com", "mine")
"""
    run(source, "--stopreason-offline", "-n", "1").assert_outcomes(passed=1)


def test_options_and_markers_are_in_the_help(run):
    run("", "--help").stdout.fnmatch_lines(["*--stopreason-record*", "*--stopreason-offline*", "*--stopreason-report*"])
    run("", "--markers").stdout.fnmatch_lines(["@pytest.mark.claude*", "@pytest.mark.cassette*"])


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("import stopreason.plugin", {"msgspec", "httpx", "anthropic", "hypothesis", "stopreason.fake"}),
        (
            "from stopreason import FakeClaude, lint; FakeClaude().open()",
            {"anthropic", "hypothesis", "uvicorn", "yaml"},
        ),
    ],
)
def test_nothing_heavy_is_imported_early(statement, unwanted):
    program = f"import sys; {statement}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert not unwanted.intersection(loaded)
