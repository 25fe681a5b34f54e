import os
from contextlib import ExitStack

import pytest

from stopreason import FakeClaude
from tests.recording.agents import KEY
from tests.recording.servers import compressing


@pytest.fixture
def upstream(monkeypatch):
    """Stands for the real API: our own server on loopback, which intercepts nothing and which the environment names."""
    fake = FakeClaude()
    for name in [name for name in os.environ if name.startswith("ANTHROPIC_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", fake.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    yield fake
    fake.open().close()  # gives its URL back


@pytest.fixture
def compressed_upstream(upstream, monkeypatch):
    """Puts a server that compresses in front of the upstream. Takes the encoding, and returns the server."""
    with ExitStack() as stack:

        def start(encoding):
            server = stack.enter_context(compressing(upstream.url, encoding))
            monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
            return server

        yield start
