"""A new install works outside the checkout, in a project whose own packages have our source folders' names."""

import json

import pytest

from tests.compat.environments import Project, install

pytestmark = pytest.mark.slow

SOURCES = {"mockserver": "", "cassettes": "cassettes/", "strategies": "strategies/"}

AGENT = """
import anthropic

TOOL = {"name": "ping", "description": "Pings.", "input_schema": {"type": "object", "properties": {}}}
client = anthropic.Anthropic()


def run():
    messages = [{"role": "user", "content": "hi"}]
    for _ in range(5):
        reply = client.messages.create(model="claude-sonnet-4-6", max_tokens=100, tools=[TOOL], messages=messages)
        calls = [block for block in reply.content if block.type == "tool_use"]
        if reply.stop_reason != "tool_use" or not calls:
            return reply.stop_reason
        first_only = [{"type": "tool_result", "tool_use_id": calls[0].id, "content": "pong"}]
        messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": first_only}]
"""

TESTS = """
import agent, cassettes, strategies
from hypothesis import given, settings
from stopreason import call, lint, say
from stopreason.strategies import histories


def test_the_projects_own_packages_are_not_hidden():
    assert cassettes.OWNER == strategies.OWNER == "user"


def test_the_fixture(claude):
    claude.script(call("ping"), say("Done."))
    assert agent.run() == "end_turn"
    assert claude.transcript.calls[0].result == "pong"


@settings(max_examples=5)
@given(histories())
def test_the_strategies(messages):
    assert lint(messages) == []
"""

ORPHAN = [{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "toolu_01", "content": "pong"}]}]


@pytest.fixture(scope="module", params=["wheel", "git"])
def programs(request, wheel, repository, tmp_path_factory):
    source = wheel if request.param == "wheel" else f"git+{repository.as_uri()}"
    return install(tmp_path_factory.mktemp("environment"), source)


@pytest.fixture
def user(programs, outside, tmp_path):
    for name in ("cassettes", "strategies"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text('OWNER = "user"\n')
    (tmp_path / "agent.py").write_text(AGENT)
    (tmp_path / "test_agent.py").write_text(TESTS)
    (tmp_path / "cassettes" / "orphan.json").write_text(json.dumps(ORPHAN))
    return Project(tmp_path, programs, outside)


def test_every_source_and_data_file_is_installed_under_the_one_name(user, repository):
    listing = "from importlib.metadata import files; print(*files('stopreason'), sep='\\n')"
    installed = {name for name in user.run("python", "-c", listing).split("\n") if name}
    wanted = {
        f"stopreason/{prefix}{file.relative_to(repository / folder).as_posix()}"
        for folder, prefix in SOURCES.items()
        for file in (repository / folder).rglob("*")
        if file.is_file()
    }

    assert {name for name in installed if ".dist-info/" not in name and "/bin/" not in name} == wanted


def test_the_plugin_and_the_strategies_work(user):
    assert "3 passed" in user.pytest()


def test_the_command_fuzzes_a_function(user):
    report = json.loads(user.run("stopreason", "fuzz", "agent.py:run", "--json", status=1))

    assert [finding["kind"] for finding in report["findings"]] == ["pairing"]


def test_the_command_lints_and_shows_a_file(user):
    assert "unexpected `tool_use_id`" in user.run("stopreason", "lint", "cassettes/orphan.json", status=1)
    user.run("stopreason", "show", "cassettes/orphan.json", "--html", "page.html", status=1)
    assert "toolu_01" in (user.folder / "page.html").read_text()


@pytest.mark.parametrize("command", ["fuzz", "serve", "replay", "lint", "show", "record", "convert"])
def test_each_command_has_what_it_imports(user, command):
    assert f"stopreason {command}" in user.run("stopreason", command, "--help")
