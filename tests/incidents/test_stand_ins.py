"""`--recorded-tools` never lets a real tool run without saying so."""

import importlib
import json
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from stopreason.cassettes.replay import RecordedTools
from stopreason.cli import main
from stopreason.incidents import assert_fixed
from tests.incidents.test_shrinking import fails
from tests.replay.sessions import assistant, body, result, use, user

SHOP = '''
from typing import TYPE_CHECKING
if TYPE_CHECKING:
    from shop.models import Order

def _really(name):
    with open("ran", "a") as file:
        file.write(name)
    return "real"

def refund(order: "str" = ""):
    """Refund an order."""
    return _really("refund")

def find(order: Order = ""):
    return _really("find")

def api(path, **arguments):
    return _really(path)

class Desk:
    def refund(self, order=""):
        return _really("refund")

    def find(self, order=""):
        return _really("find")

FUNCTIONS = {"refund": refund, "find": find}
'''
AGENT = """
import functools, anthropic
from typing import TYPE_CHECKING
if TYPE_CHECKING:
    from shop.models import Prompt
{setup}

client = anthropic.Anthropic()
TOOLS = [dict(name=name, input_schema=dict(type="object")) for name in ("erase", "find", "refund")]

def run(prompt: Prompt, answers=None):
    messages = [dict(role="user", content=prompt)]
    for _ in range(10):
        reply = client.messages.create(model="claude-sonnet-4-6", max_tokens=99, tools=TOOLS, messages=messages)
        calls = [block for block in reply.content if block.type == "tool_use"][:answers]
        if reply.stop_reason != "tool_use" or not calls:
            return reply.content
        results = [dict(type="tool_result", tool_use_id=call.id) | outcome(call.name, call.input) for call in calls]
        messages += dict(role="assistant", content=reply.content), dict(role="user", content=results)

def outcome(name, given):
    try:
        return dict(content=__import__("shop")._really(name) if name == "erase" else {dispatch})
    except Exception as error:
        return dict(content=repr(error), is_error=True)

def old(prompt):
    return run(prompt, answers=1)
"""
FIND, REFUNDS = use(0) | {"name": "find"}, [use(number) | {"name": "refund"} for number in (1, 2)]
LOG = body(
    user("Refund both"), assistant(FIND), user([result(0, "found")]), assistant(*REFUNDS), user([result(1, "paid")])
)
BY_NAME = "(refund if name == 'refund' else find if name == 'find' else None)(**given)"
LAYOUTS = {
    "imported": ("from shop import find, refund", BY_NAME),
    "lazy": ("lazy from shop import find, refund\nlazy import not_installed", BY_NAME),
    "lazy table": ("lazy from shop import FUNCTIONS", "FUNCTIONS[name](**given)"),
    "lazy, run by its module": (
        "lazy from shop import find, refund\nlazy import shop",
        "shop.FUNCTIONS[name](**given)",
    ),
    "list": ("from shop import find, refund\nALL = [find, refund]", "{f.__name__: f for f in ALL}[name](**given)"),
    "closure": (
        "from shop import find, refund\npick = (lambda *a: lambda n: a[n == 'find'])(refund, find)",
        "pick(name)()",
    ),
    "methods": (
        "import shop\ndesk = shop.Desk()\nfind, refund = desk.find, desk.refund",
        "getattr(desk, name)(**given)",
    ),
    "partials": ("import shop\nALL = {n: functools.partial(shop.api, n) for n in ('find', 'refund')}", "ALL[name]()"),
    "shared": ("import shop\nALL = dict.fromkeys(['find', 'refund'], shop.api)", "ALL[name](name)"),
    "the SDK's wrapper": (
        "import shop\nfrom shop import find\nrefund = anthropic.beta_tool(shop.refund)",
        "refund.call(given) if name == 'refund' else find()",
    ),
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes an agent that reaches its tools in the given way, and returns a function that runs the command."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def project(setup, dispatch):
        Path("shop.py").write_text(SHOP)
        Path("shop_agent.py").write_text(AGENT.format(setup=setup, dispatch=dispatch))
        Path("log.json").write_text(json.dumps(LOG))
        return lambda name, *options: CliRunner().invoke(
            main, ["replay", "log.json", f"shop_agent.py:{name}", "--recorded-tools", *options], catch_exceptions=False
        )

    yield project
    for name in "shop", "shop_agent":
        sys.modules.pop(name, None)


@pytest.mark.parametrize(("setup", "dispatch"), LAYOUTS.values(), ids=LAYOUTS)
def test_stand_ins_reach_the_tools_and_leave_afterwards(project, setup, dispatch):
    output = project(setup, dispatch)("old").output
    assert "reproduced: " in output and "-> found" in output and "-> paid" in output
    assert "may have run" not in output and not Path("ran").exists()
    assert sys.modules["shop_agent"].outcome("refund", {}) == {"content": "real"}


def test_a_tool_without_a_stand_in_is_never_called_by_the_fuzzer_or_the_written_test(project, monkeypatch, tmp_path):
    replay = project(*LAYOUTS["lazy"])
    assert "Shrunk" in replay("old", "--shrink", "test_it.py").output
    source = Path("test_it.py").read_text()
    assert 'avoid=["erase"]' in source and fails(source, monkeypatch, tmp_path)
    assert not fails(source.replace("agent.old", "agent.run"), monkeypatch, tmp_path)
    assert json.loads(replay("run", "--fuzz", "--examples", "0", "--json").stdout)["fuzz"]["runs"] > 10
    assert not Path("ran").exists()


def test_nothing_is_replayed_if_a_recorded_tool_cannot_be_found(project):
    outcome = project("import shop", "shop.FUNCTIONS[name](**given)")("run")
    assert outcome.exit_code == 2 and "find, refund. The real tool would run" in outcome.output
    assert not Path("ran").exists()


@pytest.mark.parametrize("dispatch", ["shop.api(name)", "shop.api(name) + 1"])
def test_a_bypassed_stand_in_is_reported_and_stops_the_fuzzer(project, dispatch):
    outcome = project("import shop\nfrom shop import find, refund", dispatch)("run", "--fuzz")
    assert outcome.exit_code == 2 and "Note: The real tool may have run" in outcome.output
    assert Path("ran").read_text() == "findrefundrefund"
    agent = importlib.import_module("shop_agent")
    with pytest.warns(UserWarning, match="`find`, `refund`"):
        assert_fixed("log.json", agent.run, recorded_tools=[agent])


def test_a_bypassed_tool_that_ends_the_run_is_reported(project):
    setup = "from shop import refund\ndef find(): pass\nclass Db:\n    def find(self): raise SystemExit('no database')"
    assert "may have run: the loop handled a call to `find`" in project(setup, "Db().find()")("run").output


def test_a_tool_that_yields_gets_a_stand_in_that_yields():
    def tail():
        yield "real"

    with RecordedTools.giving({"tail": ["recorded"]}).replacing({"tail": tail}):
        assert list(tail()) == ["recorded"]


@pytest.mark.parametrize("caught", ["Exception", "LookupError", "KeyError", "OSError"])
def test_a_call_with_no_recorded_result_is_also_tried_as_failing(project, caught, monkeypatch, tmp_path):
    replay = project(*LAYOUTS["imported"])
    agent = Path("shop_agent.py").read_text()
    skips = agent.replace(
        "except Exception as error:", f"except {caught}:\n        return None\n    except Exception as error:"
    )
    Path("shop_agent.py").write_text(
        skips.replace(
            "outcome(call.name, call.input) for call in calls",
            "out for call in calls if (out := outcome(call.name, call.input))",
        )
    )
    output = replay("run", "--shrink", "test_it.py").output
    assert "reproduced: " in output and "so its stand-in raised" in output
    source = Path("test_it.py").read_text()
    assert fails(source, monkeypatch, tmp_path)
    Path("shop_agent.py").write_text(agent)
    del sys.modules["shop_agent"]
    assert replay("run").exit_code == 0 and not fails(source, monkeypatch, tmp_path)
    assert not Path("ran").exists()
