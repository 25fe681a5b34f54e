"""Writing cassettes, whole or an exchange at a time. Nothing gets to a file but through the redactor."""

import os
import threading
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from dataclasses import astuple
from io import FileIO
from pathlib import Path
from typing import Self
from uuid import uuid4

from msgspec import Raw

from stopreason.cassettes.cassette import Cassette, CassetteError, Outcome, Patterns
from stopreason.cassettes.exchange import MESSAGES_URL, Exchange
from stopreason.cassettes.native import SIGNATURE, VERSION, Line
from stopreason.cassettes.packing import Packer
from stopreason.protocol.documents import FilePath, reading
from stopreason.protocol.jsontext import BadJSON, decode, encode
from stopreason.protocol.redaction import Redactor
lazy from stopreason.cassettes.vcrpy_writer import vcrpy_file


class CassetteWriter:
    """Appends to a cassette, from any thread. An exchange is in the file by the time `append` returns.

    The file is made when there is first something to write, so a recorder that saw nothing leaves none.
    """

    def __init__(self, path: FilePath, *, origin: str = "", redact: Patterns = ()) -> None:
        self.path = Path(path)
        self._origin = origin
        self._redactor = Redactor(redact)
        self._packer = Packer()
        self._lock = threading.Lock()
        self._file: FileIO | None = None
        with reading(path, CassetteError):
            if self.path.exists():
                with self.path.open("rb") as file:
                    start = file.read(4096).removeprefix(BOM_UTF8)
                if not SIGNATURE.match(start) and not b'{"stopreason":"cassette"'.startswith(start.strip()):
                    raise CassetteError("is not a stopreason cassette in UTF-8, so nothing can be appended to it")

    def append(self, exchange: Exchange) -> None:
        with self._lock:
            self._redactor = self._redactor.knowing(exchange.secrets)
            self._write(_exchange_line(exchange, self._redactor, self._packer))

    def end(self, outcome: Outcome) -> None:
        """Records the exception that ended the run."""
        with self._lock:
            self._write(_outcome_line(outcome, self._redactor))

    def close(self) -> None:
        with self._lock:
            self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _close(self) -> None:
        file, self._file = self._file, None
        if file:
            file.close()

    def _write(self, line: bytes) -> None:
        try:
            with reading(self.path, CassetteError):
                if self._file is None:
                    self.path.parent.mkdir(parents=True, exist_ok=True)
                    self._file = FileIO(self.path, "a+")
                    # A header after a line break tells the reader that a cut line before it was a crash.
                    line = (
                        _end_of_cut_line(self._file)
                        + _header_line(Cassette(origin=self._origin), self._redactor)
                        + line
                    )
                while line:
                    line = line[self._file.write(line) :]
        except BaseException:
            # Later lines must not lean on one that may be missing.
            self._packer = Packer()
            self._close()
            raise


def _end_of_cut_line(file: FileIO) -> bytes:
    file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
    return b"" if file.read(1) in b"\n" else b"\n"


def save(cassette: Cassette, path: FilePath, redactor: Redactor, format: str) -> None:
    if format == "vcrpy":
        parts = vcrpy_file(cassette, redactor, as_json=Path(path).suffix == ".json")
    elif format == "stopreason":
        parts = _lines(cassette, redactor)
    else:
        raise ValueError(f"format must be 'stopreason' or 'vcrpy', not {format!r}")
    with reading(path, CassetteError):
        _replace_file(Path(path).resolve(), parts)


def _replace_file(path: Path, parts: Iterable[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _lines(cassette: Cassette, redactor: Redactor) -> Iterator[bytes]:
    yield _header_line(cassette, redactor)
    packer = Packer(frozen=True)
    for exchange in cassette.exchanges:
        yield _exchange_line(exchange, redactor, packer)
    if cassette.outcome:
        yield _outcome_line(cassette.outcome, redactor)


def _header_line(cassette: Cassette, redactor: Redactor) -> bytes:
    origin, notes, skipped = redactor.value([cassette.origin, cassette.notes, cassette.skipped])
    return encode(Line("cassette", VERSION, origin, tuple(notes), skipped or None)) + b"\n"


def _outcome_line(outcome: Outcome, redactor: Redactor) -> bytes:
    # An exception's text can hold lone surrogates, which JSON in UTF-8 cannot.
    texts = (redactor.text(text).encode(errors="replace").decode() for text in astuple(outcome))
    return encode(Line(outcome=Outcome(*texts))) + b"\n"


def _exchange_line(exchange: Exchange, redactor: Redactor, packer: Packer) -> bytes:
    body, timing = exchange.redacted_body(redactor)
    line = Line(
        url=redactor.url(exchange.url),
        status=exchange.status,
        dropped=exchange.dropped,
        exact_request=exchange.exact_request,
        exact_reply=exchange.exact_reply,
        request_headers=redactor.headers(exchange.request_headers),
        response_headers=redactor.headers(exchange.response_headers),
        started=exchange.started,
        timing=[(offset, round(seconds, 4)) for offset, seconds in timing],
    )
    if line.url == MESSAGES_URL:
        line.url = MESSAGES_URL  # the very object, which the encoder leaves out
    if exchange.malformed_request is not None:
        line.malformed_request = redactor.body(exchange.malformed_request).decode(errors="replace")
    if _is_one_line_of_json(body):
        line.reply = Raw(body)
    else:
        try:
            line.body = body.decode()
        except UnicodeDecodeError as error:
            line.body, line.body_end = body[: error.start].decode(), body[error.start :]
    line.id, request, line.reuse = packer.pack(exchange.request, redactor)
    if request is not None:
        line.request = Raw(encode(request))
    return encode(line) + b"\n"


def _is_one_line_of_json(body: bytes) -> bool:
    if not (body.startswith(b"{") and body.endswith(b"}")) or b"\n" in body or b"\r" in body:
        return False
    try:
        decode(body)
    except BadJSON:
        return False
    return True
