import anthropic
import pytest


@pytest.fixture(scope="session")
def client():
    with anthropic.Anthropic(api_key="test", max_retries=0, timeout=60) as client:
        yield client
