"""Opens a recording in any supported format."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader, BytesIO, FileIO

from stopreason.cassettes import native
from stopreason.cassettes.cassette import Cassette, CassetteError
from stopreason.protocol.documents import MAX_FILE_BYTES, FilePath, read_bytes, reading, to_text
from stopreason.protocol.jsontext import BadJSON
lazy from stopreason.cassettes.importers import detection
lazy from stopreason.cassettes.importers.half_characters import read_with_halves


def load(path: FilePath) -> Cassette:
    """Tells the format by content. Raises `CassetteError` if the file cannot be read or has no Messages exchange."""
    with reading(path, CassetteError), _collector_paused():
        cassette = _not_empty(_read_ours(path) or _read(read_bytes(path)))
    cassette.path = os.fspath(path)
    return cassette


def loads(content: str | bytes) -> Cassette:
    """Like `load`, for what a file would hold."""
    with reading("", CassetteError), _collector_paused():
        return _not_empty(_read(content.encode(errors="replace") if isinstance(content, str) else content))


def _read_ours(path: FilePath) -> Cassette | None:
    """A file as we wrote it is read a line at a time, which is faster and needs half the memory."""
    if not os.path.isfile(path) or os.path.getsize(path) > MAX_FILE_BYTES:
        return None
    with BufferedReader(FileIO(path), 64 * 1024) as file:
        return native.read(file) if _is_as_written(file.peek()) else None


def _is_as_written(raw: bytes) -> bool:
    """Our own format is read as bytes, since a crash may have cut any writer's last line inside a character."""
    return native.SIGNATURE.match(raw) is not None and b"\r" not in raw


def _read(raw: bytes) -> Cassette:
    if _is_as_written(raw):
        return native.read(BytesIO(raw))
    try:
        return read_with_halves(to_text(raw).replace("\r\n", "\n").replace("\r", "\n"), detection.read)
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


def _not_empty(cassette: Cassette) -> Cassette:
    if cassette.exchanges:
        return cassette
    cause = f"holds no Messages API exchange (read as: {cassette.format})"
    if not cassette.skipped:
        raise CassetteError(" ".join([f"{cause}.", *cassette.notes]))
    routes = ", ".join(f"{route} ({count})" for route, count in cassette.skipped.most_common(3))
    raise CassetteError(f"{cause}, only other traffic: {routes}" + (", and more" if len(cassette.skipped) > 3 else ""))
