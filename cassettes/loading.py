"""Opens a recording in any supported format."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

from stopreason.cassettes import native
from stopreason.cassettes.cassette import Cassette, CassetteError
from stopreason.protocol.documents import FilePath, read_bytes, reading, to_text
from stopreason.protocol.jsontext import BadJSON


def load(path: FilePath) -> Cassette:
    """Tells the format by content. Raises `CassetteError` if the file cannot be read or has no Messages exchange."""
    with reading(path, CassetteError):
        cassette = loads(read_bytes(path))
    cassette.path = os.fspath(path)
    return cassette


def loads(content: str | bytes) -> Cassette:
    """Like `load`, for what a file would hold."""
    with reading("", CassetteError), _collector_paused():
        cassette = _read(content.encode(errors="replace") if isinstance(content, str) else content)
    if not cassette.exchanges:
        raise CassetteError(_nothing_found(cassette))
    return cassette


def _read(raw: bytes) -> Cassette:
    if native.SIGNATURE.match(raw) and b"\r" not in raw:
        return native.read(raw)
    from stopreason.cassettes.importers import detection

    try:
        return detection.read(to_text(raw).replace("\r\n", "\n").replace("\r", "\n"))
    except BadJSON as error:
        raise CassetteError(str(error)) from None


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Loading makes many objects and little garbage, and on a large file collecting would take half the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _nothing_found(cassette: Cassette) -> str:
    cause = f"holds no Messages API exchange (read as: {cassette.format})"
    if not cassette.skipped:
        return " ".join([f"{cause}.", *cassette.notes])
    routes = ", ".join(f"{route} ({count})" for route, count in cassette.skipped.most_common(3))
    return f"{cause}, only other traffic: {routes}" + (", and more" if len(cassette.skipped) > 3 else "")
