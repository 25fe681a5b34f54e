"""From a body as some recorder stored it to the bytes that the client read."""

import binascii
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BytesIO
from typing import Any, NamedTuple
lazy from compression import zstd

lazy import brotli

from stopreason.protocol import sse
from stopreason.protocol.documents import GZIP_MAGIC, MEGABYTE, Allowance
from stopreason.protocol.jsontext import decode, encode

_PLAIN = re.compile(rb"\s*(?:\{\s*[\"}]|event:|data:|<|\Z)")
_BEDROCK_ERRORS = {"throttlingException": "rate_limit_error", "serviceUnavailableException": "overloaded_error"}


class Encoded(NamedTuple):
    """Chunks in base64 or hex. They are decoded only if the call turns out to matter."""

    chunks: list[Any]
    decoder: Callable[[str], bytes] = binascii.a2b_base64


def as_bytes(body: Any) -> bytes:
    if body is None or isinstance(body, bytes):
        return body or b""
    if isinstance(body, str):
        return body.encode(errors="replace")
    if isinstance(body, Encoded):
        try:
            return b"".join(chunk if type(chunk) is bytes else body.decoder(chunk) for chunk in body.chunks)
        except (ValueError, TypeError) as error:
            raise ValueError(f"a body cannot be decoded ({error})") from None
    return encode(body)


def decompress(body: bytes, headers: dict[str, str], allowance: Allowance) -> bytes:
    """Goes by the bytes first, as many recorders keep `content-encoding` after they have undone it."""
    if _PLAIN.match(body):
        return body
    encoding = headers.get("content-encoding", "")
    if body.startswith((GZIP_MAGIC, b"x\x9c", b"x\x01", b"x\xda", b"x^")):
        return allowance.inflate(body)
    if body.startswith(b"\x28\xb5\x2f\xfd"):
        return _unzstd(body, allowance)
    return _unbrotli(body, allowance) if encoding == "br" else body


def unpack_reply(body: bytes, headers: dict[str, str], allowance: Allowance) -> bytes:
    body = decompress(body, headers, allowance)
    if body.startswith(b"\0") and b":message-type" in body[:300]:
        return b"".join(_bedrock_frames(body))
    # YAML and editors trim the blank line that ends the last event.
    if body.startswith((b"event:", b"data:")) and not body.endswith((b"\n\n", b"\r\n\r\n")):
        last = sse.frames(body)[-1]
        if b"}" in last and sse.event_of(last):
            return body.rstrip(b"\r\n") + b"\n\n"
    return body


def _unbrotli(body: bytes, allowance: Allowance) -> bytes:
    unpacker, parts, rest = brotli.Decompressor(), [], body
    try:
        while part := unpacker.process(rest, output_buffer_limit=MEGABYTE):
            allowance.spend(len(part))
            parts.append(part)
            rest = b""
    except brotli.error:
        if not body.isascii():
            raise ValueError("a body has damaged brotli data") from None
    return b"".join(parts) or body


def _unzstd(body: bytes, allowance: Allowance) -> bytes:
    parts = []
    try:
        with zstd.open(BytesIO(body)) as file, suppress(EOFError):  # a body that was cut gives what there is of it
            while part := file.read1(MEGABYTE):
                allowance.spend(len(part))
                parts.append(part)
    except zstd.ZstdError:
        raise ValueError("a body has damaged zstd data") from None
    return b"".join(parts)


def _bedrock_frames(body: bytes) -> Iterator[bytes]:
    """Bedrock wraps each event in a binary frame: two lengths, a checksum, headers, the payload and a checksum."""
    start = 0
    while start + 12 <= len(body):
        length, header_length = struct.unpack_from(">II", body, start)
        if length < 16 + header_length or start + length > len(body):
            return
        headers = body[start + 12 : start + 12 + header_length]
        payload = decode(body[start + 12 + header_length : start + length - 4])
        if type(payload) is not dict:
            raise ValueError("a Bedrock event is not a JSON object")
        if "bytes" in payload:
            data = as_bytes(Encoded([payload["bytes"]]))
        else:
            kind = next((ours for theirs, ours in _BEDROCK_ERRORS.items() if theirs.encode() in headers), "api_error")
            data = encode({"type": "error", "error": {"type": kind, "message": payload.get("message", "")}})
        yield event_frame(decode(data), data)
        start += length


def event_frame(event: Any, data: bytes) -> bytes:
    kind = event.get("type") if type(event) is dict else None
    return b"event: %s\ndata: %s\n\n" % (re.sub(r"\W", "", str(kind)).encode(), data)
