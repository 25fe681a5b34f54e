"""The pytest plugin. It loads in every pytest run, so it imports nothing more until a test uses it."""

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from stopreason.fake import FakeClaude

_FAKE: "pytest.StashKey[FakeClaude]" = pytest.StashKey()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "claude(ignore=, max_requests=, hosts=, real_time=): options for the fixture")


@pytest.fixture
def claude(request: pytest.FixtureRequest) -> "Iterator[FakeClaude]":
    """A fake Anthropic API that every client in the test talks to. Script it with `claude.script(...)`."""
    from stopreason.fake import FakeClaude

    markers = reversed(list(request.node.iter_markers("claude")))
    with FakeClaude(**{name: value for marker in markers for name, value in marker.kwargs.items()}) as fake:
        request.node.stash[_FAKE] = fake
        yield fake
        del request.node.stash[_FAKE]
        fake.engine.player.leftovers()  # judged with the test; still there only if it never ran to its end


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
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
