"""Raw HTTP headers as the engine takes them."""

from collections.abc import Sequence
from functools import lru_cache


def header_dict(raw: Sequence[tuple[bytes, bytes]]) -> dict[str, str]:
    """Names are in lower case, and the values of a repeated header are joined with commas."""
    headers = dict(map(_decoded, raw))
    if len(headers) < len(raw):
        values: dict[str, list[str]] = {}
        for name, value in map(_decoded, raw):
            values.setdefault(name, []).append(value)
        headers = {name: ",".join(each) for name, each in values.items()}
    return headers


@lru_cache(maxsize=64)  # a client sends nearly the same ones each time
def _decoded(header: tuple[bytes, bytes]) -> tuple[str, str]:
    return header[0].decode("latin-1").lower(), header[1].decode("latin-1").rstrip(" \t")
