import pytest

from stopreason.cassettes import load


@pytest.fixture
def loaded(tmp_path):
    """Loads text or bytes from a file whose name gives nothing away."""

    def write_and_load(content):
        path = tmp_path / "recording"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(path)

    return write_and_load
