"""The one place where a user's file becomes data: bytes to text, and JSON or YAML to plain values, within limits."""

import json
import os
import re
import zlib
from codecs import getincrementaldecoder
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from stopreason.protocol.jsontext import ESCAPE, BadJSON, HalfACharacter, decode, too_deep
lazy from stopreason.protocol.yamltext import build_documents

type FilePath = str | os.PathLike[str]

MEGABYTE = 1024 * 1024
MAX_FILE_BYTES = 1024 * MEGABYTE
GZIP_MAGIC = b"\x1f\x8b"


class DocumentError(ValueError):
    """A file that cannot be used. It prints as `FILE: PLACE: CAUSE`, less whatever is not known."""

    def __init__(self, cause: str, place: str = "", file: FilePath = "") -> None:
        super().__init__(cause)
        self.cause, self.place, self.file = cause, place, os.fspath(file)

    def __str__(self) -> str:
        return ": ".join(part for part in (self.file, self.place, self.cause) if part)


@contextmanager
def reading(path: FilePath, error_class: type[DocumentError] = DocumentError) -> Iterator[None]:
    """Names the file in any `DocumentError` raised inside, and turns an `OSError` into one."""
    try:
        yield
    except DocumentError as error:
        raise error_class(error.cause, error.place, error.file or path) from None
    except OSError as error:
        raise error_class(error.strerror or str(error), file=path) from None


class Allowance:
    """How far one file may grow when what is packed in it is unpacked: 64 MB, or 200 times its size if that is more."""

    def __init__(self, packed_bytes: int) -> None:
        self.limit = self.left = min(max(64 * MEGABYTE, 200 * packed_bytes), MAX_FILE_BYTES)

    def spend(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise DocumentError(f"expands to more than {self.limit // MEGABYTE} MB, the limit for a file of this size")

    def inflate(self, packed: bytes) -> bytes:
        """Unpacks gzip or zlib. Data that was cut short gives what there is of it."""
        parts = []
        position, unpacker = 0, zlib.decompressobj(wbits=47)
        while position < len(packed):
            if unpacker.eof:
                if not packed.startswith(GZIP_MAGIC, position):
                    break
                unpacker = zlib.decompressobj(wbits=47)
            piece = packed[position : position + 4096]  # unpacks to 4 MB at most
            try:
                parts.append(unpacker.decompress(piece))
            except zlib.error as error:
                raise DocumentError(f"damaged compressed data ({error})") from None
            self.spend(len(parts[-1]))
            position += len(piece) - len(unpacker.unused_data)
        return b"".join(parts)


def read(path: FilePath) -> Any:
    """The value in a JSON or YAML file."""
    with reading(path):
        return parse(read_text(path))


def read_text(path: FilePath) -> str:
    with reading(path):
        return to_text(read_bytes(path))


def read_bytes(path: FilePath) -> bytes:
    """What a file holds, gzipped or not."""
    with reading(path), open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        raw = b"" if size > MAX_FILE_BYTES else file.read(size or MAX_FILE_BYTES + 1)  # a pipe has no size
        if max(size, len(raw)) > MAX_FILE_BYTES:
            raise DocumentError(f"larger than the limit of {MAX_FILE_BYTES // MEGABYTE} MB")
        return Allowance(len(raw)).inflate(raw) if raw.startswith(GZIP_MAGIC) else raw


def to_text(raw: bytes) -> str:
    """A last character that was cut in half is left out."""
    encoding = json.detect_encoding(raw)
    try:
        return getincrementaldecoder(encoding)().decode(raw)
    except UnicodeError as error:
        line = raw.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise DocumentError(f"not {encoding.upper()} text; save the file as UTF-8", f"line {line}") from None


def parse(text: str) -> Any:
    """JSON if the text opens like JSON, and otherwise one YAML document. Empty text is `None`."""
    if looks_like_json(text):
        return parse_json(text)
    documents = parse_yaml(text)
    if len(documents) > 1:
        raise DocumentError(f"holds {len(documents)} YAML documents, where one is expected")
    return documents[0] if documents else None


def looks_like_json(text: str) -> bool:
    return re.match(r'[\s\[]*(?:\{\s*(?:["}]|\Z)|(?<=\[)\s*["\]])', text) is not None


def parse_json(text: str, first_line: int = 1) -> Any:
    raw = text.encode(errors="replace")
    try:
        return decode(raw)
    except HalfACharacter:
        return parse_json(ESCAPE.sub(lambda match: rb"\ufffd" if match[1] else match[0], raw).decode(), first_line)
    except BadJSON as error:
        cause = str(error)
    if cause == str(too_deep()):
        raise DocumentError(cause, f"line {first_line}")
    try:
        # Slower, but it knows the line. Unlike the API, it would accept `NaN`, so that is misspelt for it.
        json.loads(text.replace("NaN", "NAN").replace("Infinity", "INFINITY"))
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise DocumentError(f"not valid JSON: {error.msg.removesuffix(' at')}", place) from None
    except ValueError, RecursionError:
        pass
    raise DocumentError(cause, f"line {first_line}")


def parse_yaml(text: str, *, any_tag: bool = False) -> list[Any]:
    """Each document in the text, made of JSON types. No tag ever runs code.

    With `any_tag`, for files that programs wrote, a binary scalar is `bytes` and other tags are ignored.
    """
    return build_documents(text, Allowance(len(text)), any_tag)
