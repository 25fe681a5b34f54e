import logging

import pytest

from tests.server.serving import in_thread


@pytest.fixture
def server():
    with in_thread() as sessions:
        yield sessions


@pytest.fixture(autouse=True)
def nothing_logged(caplog):
    """uvicorn and asyncio log what goes wrong in them, and carry on."""
    yield
    records = caplog.get_records("call")
    assert [record.getMessage() for record in records if record.levelno >= logging.WARNING] == []
