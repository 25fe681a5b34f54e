"""Raw HTTP headers as the engine takes them."""

from collections.abc import Sequence
from functools import lru_cache


def header_dict(raw: Sequence[tuple[bytes, bytes]]) -> dict[str, str]:
    """Names are in lower case, and the values of a repeated header are joined with commas."""
    headers = {_name(name): value.decode("latin-1").rstrip(" \t") for name, value in raw}
    if len(headers) < len(raw):
        values: dict[str, list[bytes]] = {}
        for name, value in raw:
            values.setdefault(_name(name), []).append(value.rstrip(b" \t"))
        headers = {name: b",".join(each).decode("latin-1") for name, each in values.items()}
    return headers


@lru_cache(maxsize=256)
def _name(raw: bytes) -> str:
    return raw.decode("latin-1").lower()
