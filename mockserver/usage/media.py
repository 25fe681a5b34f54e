"""Tokens of images and PDFs, from their pixels and pages."""

import re
from base64 import b64decode
from math import ceil, sqrt
from struct import error as TooShort
from struct import unpack_from
from typing import Any

_PATCH = 28  # pixels along each side of one token
_UNSEEN_IMAGE = (560, 560)  # for a URL, a file id or bytes that are no image
_PDF_PAGE = 1580  # a page is shown as an image; the text on it is not counted
PAGE_OBJECT = re.compile(rb"/Type\s*/Page\b")
_JPEG_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_MAX_JPEG_SEGMENTS = 500


def image_tokens(data: Any, longest_edge: int, most_tokens: int) -> int:
    """`data` is base64. The API shrinks an image until it is within both limits."""
    try:
        width, height = pixels(data) if type(data) is str else _UNSEEN_IMAGE
    except ValueError, TooShort:
        width, height = _UNSEEN_IMAGE
    if not width or not height:
        return 1
    scale = min(1, longest_edge / max(width, height), _PATCH * sqrt(most_tokens / (width * height)))
    return min(most_tokens, ceil(width * scale / _PATCH) * ceil(height * scale / _PATCH))


def pdf_tokens(data: Any) -> int:
    """`data` is base64. A file whose pages cannot be seen counts as one page."""
    try:
        pages = len(PAGE_OBJECT.findall(b64decode(data))) if type(data) is str else 0
    except ValueError:
        pages = 0
    return max(pages, 1) * _PDF_PAGE


def _read(data: str, offset: int) -> bytes:
    """About 30 bytes from `offset`, without decoding the rest."""
    start = offset // 3 * 4
    return b64decode(data[start : start + 44])[offset % 3 :]


def pixels(data: str) -> tuple[int, ...]:
    header = _read(data, 0)
    if header.startswith(b"\x89PNG"):
        return unpack_from(">II", header, 16)
    if header.startswith(b"GIF8"):
        return unpack_from("<HH", header, 6)
    if header.startswith(b"\xff\xd8"):
        return _jpeg_pixels(data)
    match header[8:16]:
        case b"WEBPVP8 ":
            return tuple(side & 0x3FFF for side in unpack_from("<HH", header, 26))
        case b"WEBPVP8L":
            (bits,) = unpack_from("<I", header, 21)
            return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
        case b"WEBPVP8X":
            return tuple(int.from_bytes(header[at : at + 3], "little") + 1 for at in (24, 27))
    return _UNSEEN_IMAGE


def _jpeg_pixels(data: str) -> tuple[int, ...]:
    offset = 2
    for _ in range(_MAX_JPEG_SEGMENTS):
        marker, length, height, width = unpack_from(">xBHxHH", _read(data, offset))
        if marker in _JPEG_FRAMES:
            return width, height
        offset += 2 + length
    return _UNSEEN_IMAGE
