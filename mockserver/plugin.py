"""The pytest plugin. It loads in every pytest run, so it imports nothing more until a test uses it."""

import os
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from stopreason.fake import FakeClaude

_OFFLINE = "block calls to the real API, and fail each test that makes one"
_FAKE: pytest.StashKey[FakeClaude] = pytest.StashKey()
_ENVIRONMENT: pytest.StashKey[dict[str, tuple[str | None, str]]] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("stopreason", "stopreason, the fake Anthropic API")
    group.addoption(
        "--stopreason-record",
        choices=("none", "once", "new_episodes", "all", "rewrite"),
        default="none",
        help="when tests marked `cassette` record from the real API (default: none, never)",
    )
    group.addoption("--stopreason-offline", action="store_true", help=_OFFLINE)
    parser.addini("stopreason_offline", _OFFLINE, type="bool", default=False)
    group.addoption("--stopreason-report", metavar="PATH", help="write all findings to one HTML page, or JSON file")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "claude(ignore=, max_requests=, hosts=, real_time=): options for the fixture")
    config.addinivalue_line("markers", "cassette(path=None, ...): replay a recording; see --stopreason-record")
    if config.getoption("stopreason_offline") or config.getini("stopreason_offline"):
        from stopreason.offline_plugin import OfflinePlugin

        config.pluginmanager.register(OfflinePlugin(config))
    if path := config.getoption("stopreason_report"):
        from stopreason.report_plugin import ReportPlugin

        config.pluginmanager.register(ReportPlugin(config, path))


def pytest_itemcollected(item: pytest.Item) -> None:
    if not isinstance(item, pytest.Function):
        return
    if item.get_closest_marker("cassette"):
        _use_fixture(item, "_stopreason_cassette")
    elif "claude" not in item.fixturenames and any(marker.name == "claude" for marker in item.own_markers):
        _use_fixture(item, "claude")  # or a test that looks faked would call the real API


def _use_fixture(item: pytest.Function, fixture: str) -> None:
    """Before the test's own fixtures, which may call the API too; after those that outlive the test."""
    names, definitions = item.fixturenames, item._fixtureinfo.name2fixturedefs
    at = sum(name in definitions and definitions[name][-1].scope != "function" for name in names)
    item.fixturenames = [*names[:at], fixture, *names[at:]]


@pytest.fixture
def _stopreason_cassette(request: pytest.FixtureRequest, claude: FakeClaude) -> Iterator[None]:
    from stopreason.cassettes.recording.marker import for_test

    marker = request.node.get_closest_marker("cassette")
    with for_test(request, claude, marker, request.config.getoption("stopreason_record")):
        yield


@pytest.fixture
def claude(request: pytest.FixtureRequest) -> Iterator[FakeClaude]:
    """A fake Anthropic API that every client in the test talks to. Script it with `claude.script(...)`."""
    from stopreason.fake import FakeClaude

    markers = list(request.node.iter_markers("claude"))[::-1]
    if any(marker.args for marker in markers):
        pytest.fail("@pytest.mark.claude takes its options by name, such as ignore={...}", pytrace=False)
    with FakeClaude(**{name: value for marker in markers for name, value in marker.kwargs.items()}) as fake:
        request.node.stash[_ENVIRONMENT] = fake.replaced_variables()
        request.node.stash[_FAKE] = fake
        yield fake
        del request.node.stash[_FAKE]
        fake.engine.player.leftovers()  # judged with the test; still there only if it never ran to its end


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    """Verifies as part of the test, so that a fault is a failure and not an error at teardown."""
    __tracebackhide__ = True
    try:
        yield
    except BaseException as error:
        if (fake := item.stash.get(_FAKE, None)) is not None:
            from stopreason.fake import is_outcome

            if is_outcome(error):
                fake.verify(error)
        raise
    if (fake := item.stash.get(_FAKE, None)) is not None:
        fake.verify()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None]:
    """A `monkeypatch` that is undone after the fake has closed puts the fake's own variables back."""
    try:
        yield
    finally:
        for name, (original, ours) in item.stash.get(_ENVIRONMENT, {}).items():
            if os.environ.get(name) == ours:
                del os.environ[name]
                os.environ.update({} if original is None else {name: original})
