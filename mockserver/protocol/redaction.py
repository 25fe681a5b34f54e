"""Removes keys and tokens from anything that is about to be written or shown.

Every secret becomes the same placeholder, and doing it twice changes nothing, so a live request that is redacted
still equals its redacted recording.
"""

import json
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from itertools import accumulate, groupby, pairwise, takewhile
from operator import eq
from typing import Any
from urllib.parse import quote

from stopreason.protocol import sse
from stopreason.protocol.secrets import (
    KEPT_HEADERS,
    MIN_SECRET_LENGTH,
    URL_CREDENTIALS,
    credentials,
    is_opaque,
    is_secret_field,
    may_hold_secret,
    shapes_for,
)

__all__ = ["PLACEHOLDER", "Redactor", "allowed_headers", "credentials"]

PLACEHOLDER = "[REDACTED]"

_SEARCHES = 200  # of a text, which take as long as one pass that looks each of its positions up
_PLACEHOLDERS = re.compile(re.escape(PLACEHOLDER))
_INSIDE = r'[^"\\]*+(?:\\u[0-9a-fA-F]{4}[^"\\]*+|\\[^u][^"\\]*+)*+'
# A string, which the end of the text may have cut short, and the colon that makes it a key.
_STRING = re.compile(rf'"({_INSIDE})(?:"(\s*:\s*)?|(?=\\?\Z|\\u))')
_PIECE = re.compile(rf'"({"|".join(sse.PIECES.values())})"\s*:\s*"({_INSIDE})')
_DELTA = re.compile(rf'"type"\s*:\s*"(?:{"|".join(sse.PIECES)})"')
_INDEX = re.compile(r'"index"\s*:\s*(\d+)')
_dump = json.JSONEncoder(ensure_ascii=False, default=str).encode
_SURROGATE = re.compile("[\ud800-\udfff]")


def allowed_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Just the headers that say something about the exchange and nothing about the account, named in lower case."""
    return {name.lower(): value for name, value in headers.items() if re.fullmatch(KEPT_HEADERS, name)}


class Redactor:
    """`patterns` are regular expressions; one with a group named `secret` loses only that group.

    `secrets` are exact values, such as those that `credentials` finds in a request.
    """

    def __init__(self, patterns: Iterable[str | re.Pattern[str]] = (), secrets: Iterable[str] = ()) -> None:
        given = [patterns] if isinstance(patterns, str | re.Pattern) else patterns
        self.patterns: list[re.Pattern[str]] = [re.compile(pattern) for pattern in given]
        self.secrets: frozenset[str] = frozenset()
        # By how they start, so that the many keys of one service cost one search.
        self._spellings: dict[str, tuple[str, ...]] = {}
        self._learn({secret for secret in secrets if len(secret) >= MIN_SECRET_LENGTH})

    def _learn(self, secrets: set[str]) -> None:
        self.secrets, self._spellings = self.secrets | secrets, self._spellings.copy()
        for start, alike in groupby(
            sorted(set().union(*map(_spellings, secrets))), lambda each: each[:MIN_SECRET_LENGTH]
        ):
            self._spellings[start] = (*self._spellings.get(start, ()), *alike)
        # Users' patterns are for their own text. Elsewhere they would hit numbers and versions, and break the JSON.
        self._without_patterns: Redactor = self
        if self.patterns:
            self._without_patterns = plain = copy(self)
            plain.patterns, plain._without_patterns = [], plain

    def knowing(self, secrets: Iterable[str]) -> Redactor:
        """A redactor that also removes these exact values; this very one if it knows them all."""
        new = {secret for secret in secrets if len(secret) >= MIN_SECRET_LENGTH} - self.secrets
        if not new:
            return self
        wiser = copy(self)
        wiser._learn(new)
        return wiser

    def text(self, text: str) -> str:
        while not self._is_clean(text):
            exact = [re.compile(re.escape(spelling)) for spelling in self._secrets_in(text)]
            before, text = text, _blank(text, [*exact, *shapes_for(text), *self.patterns])
            if text == before:
                break
        return text

    def value(self, value: Any, field: str = "") -> Any:
        """A JSON value without its secrets. The original is not changed. `field` is the key that it stands under."""
        if isinstance(value, dict | list) and self._is_clean(_dump(value)):
            return value
        return self._walk(value, field)

    def headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        redactor = self._without_patterns.knowing(credentials(headers))
        return {name: redactor._string(value, name) for name, value in allowed_headers(headers).items()}

    def url(self, url: str) -> str:
        """Without a user name or password, and without the value of any query parameter that could be a credential."""
        return self.text(_blank(re.sub(r"(?<=//)[^/?#]*@", "", url, count=1), [re.compile(URL_CREDENTIALS)]))

    def body(self, raw: bytes) -> bytes:
        """JSON, whole or cut, or any other text. All but the secrets stays byte for byte."""
        return _to_bytes(self._json_text(_to_text(raw)))

    def stream(self, raw: bytes, offsets: Sequence[int] = ()) -> tuple[bytes, list[int]]:
        """An event stream, also without the secrets that span several deltas, and where each byte offset is now."""
        old = sse.frames(raw)
        new = [_to_text(frame) for frame in old]
        runs: dict[tuple[str, str], list[tuple[int, re.Match[str]]]] = defaultdict(list)
        index = ""
        only_across_deltas = self._is_clean_json("".join(new))
        for number, frame in enumerate(new):
            if _DELTA.search(frame) and (piece := _PIECE.search(frame)):
                index = found[1] if (found := _INDEX.search(frame)) else index
                runs[index, piece[1]].append((number, piece))
            elif not only_across_deltas:
                new[number] = self._json_text(frame)
        for (_, field), run in runs.items():
            pieces = [_unescape(piece[2]) for _, piece in run]
            whole = "".join(pieces)
            clean = self._json_text(whole) if field == "partial_json" else self._string(whole, field)
            shares = pieces if clean == whole else _share_out(clean, pieces)
            for (number, piece), before, after in zip(run, pieces, shares, strict=True):
                head, tail = piece.string[: piece.start(2)], piece.string[piece.end(2) :]
                if not only_across_deltas:
                    head, tail = map(self._without_patterns.text, (head, tail))
                new[number] = head + (piece[2] if after == before else _escape(after)) + tail
        frames = [_to_bytes(frame) for frame in new]
        if frames == old:
            return raw, list(offsets)
        old_starts, new_starts = ([0, *accumulate(map(len, each))] for each in (old, frames))
        moved = []
        for offset in offsets:
            number = max(bisect_right(old_starts, offset) - 1, 0)
            moved.append(min(new_starts[number] + offset - old_starts[number], new_starts[min(number + 1, len(old))]))
        return b"".join(frames), moved

    def _is_clean(self, text: str) -> bool:
        """A quick look that settles most text."""
        return not (self.patterns or may_hold_secret(text) or self._secrets_in(text))

    def _secrets_in(self, text: str) -> list[str]:
        known = self._spellings
        if len(known) > min(len(text), _SEARCHES):
            starts = known.keys() & {text[at : at + MIN_SECRET_LENGTH] for at in range(len(text))}
        else:
            starts = {start for start in known if start in text}
        return [each for start in starts for each in known[start] if each in text]

    def _is_clean_json(self, text: str) -> bool:
        return "\\u" not in text and "\\/" not in text and self._is_clean(text)  # these escapes could hide a letter

    def _walk(self, value: Any, field: str) -> Any:
        if isinstance(value, str):
            return self._string(value, field)
        if isinstance(value, dict):
            return {self.text(key): self._walk(item, key) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._walk(item, "") for item in value]
        return value

    def _string(self, text: str, field: str) -> str:
        if is_secret_field(field, text):
            return PLACEHOLDER
        if is_opaque(field, text):
            is_key = text in self.secrets or (
                len(text) < 256 and any(each.fullmatch(text) for each in shapes_for(text))
            )
            return PLACEHOLDER if is_key else text
        return self.text(text)

    def _json_text(self, text: str) -> str:
        """Gives each string in the text what `value` would give it, however it is escaped."""
        if self._is_clean_json(text):
            return text
        is_json = text.lstrip().startswith(("{", "[", "event:", "data:"))
        if not is_json:
            return self.text(text)
        between = self._without_patterns
        parts: list[str] = []
        done, field, value_at = 0, "", -1
        for match in _STRING.finditer(text):
            before = _unescape(match[1])
            after = self._string(before, field if match.start() == value_at else "")
            if match[2]:
                field, value_at = before, match.end()
            parts += between.text(text[done : match.start(1)]), match[1] if after == before else _escape(after)
            done = match.end(1)
        return "".join(parts) + between.text(text[done:])


def _blank(text: str, patterns: Iterable[re.Pattern[str]]) -> str:
    spans = [
        match.span("secret" if "secret" in pattern.groupindex else 0)
        for pattern in patterns
        for match in pattern.finditer(text)
    ]
    if not spans:
        return text
    # A match inside a placeholder, or across one, is merged with it.
    spans += [match.span() for match in _PLACEHOLDERS.finditer(text)]
    parts: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start < end:
            if start >= done:
                parts += text[done:start], PLACEHOLDER
            done = max(done, end)
    return "".join(parts) + text[done:]


def _share_out(clean: str, pieces: list[str]) -> list[str]:
    """Cuts `clean` where the pieces were cut, as nearly as can be."""
    whole = "".join(pieces)
    head = _common_length(whole, clean)
    tail = _common_length(whole[head:][::-1], clean[head:][::-1])

    def moved(cut: int) -> int:
        if cut >= len(whole) - tail:
            return cut + len(clean) - len(whole)
        return cut if cut <= head else min(max(cut, head + len(PLACEHOLDER)), len(clean) - tail)

    return [clean[start:end] for start, end in pairwise([0, *map(moved, accumulate(map(len, pieces)))])]


def _common_length(one: str, other: str) -> int:
    return sum(takewhile(bool, map(eq, one, other, strict=False)))


def _unescape(inside: str) -> str:
    try:
        return str(json.loads(f'"{inside}"', strict=False)) if "\\" in inside else inside
    except ValueError:
        return inside


def _escape(text: str) -> str:
    return _SURROGATE.sub(lambda match: f"\\u{ord(match[0]):04x}", _dump(text)[1:-1])


def _spellings(secret: str) -> set[str]:
    return {secret, _escape(secret), quote(secret, safe="", errors="replace")}


def _to_text(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")


def _to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
