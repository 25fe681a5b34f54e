"""Opens a recording in any supported format, told apart by content."""

import os

from stopreason.cassettes import native
from stopreason.cassettes.cassette import Cassette, CassetteError
from stopreason.protocol.documents import FilePath, read_text, reading


def load(path: FilePath) -> Cassette:
    """Raises `CassetteError` if the file cannot be read, or holds no Messages API exchange."""
    with reading(path, CassetteError):
        cassette = native.read(read_text(path))
    cassette.path = os.fspath(path)
    return cassette
