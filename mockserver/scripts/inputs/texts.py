"""Strings that fit a schema and name nothing real."""

import re
from base64 import b64encode
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from functools import lru_cache

from stopreason.protocol.jsontext import JSON
from stopreason.scripts.inputs.choices import Choose, pick
from stopreason.scripts.inputs.hazards import Field, is_hazardous, split_words
from stopreason.scripts.inputs.patterns import texts_for
from stopreason.scripts.inputs.validation import validator_of

MAX_LENGTH = 100_000
_LONGEST_EDGE = 200
_MADE_UP = re.compile(r"sample|[qzkv]{2}|\d{2}", re.IGNORECASE)


def marker_text(marker: int) -> str:
    """The token that a marker puts in free text. No token is part of another."""
    return f"sample{marker}x"


def wordings(marker: int) -> tuple[str, str, str]:
    """Plain, non-ASCII and awkward. However a tool splits one, no piece is empty or a real name."""
    token = marker_text(marker)
    return token, f"{token}_é日本語🙂", f"{token} {token.upper()}e\u0301\u200b\u05d0,{token}\u00a0{token}"


def _date(marker: int) -> str:
    return (date(2001, 1, 1) + timedelta(marker % 3000)).isoformat()


_FORMATS: dict[str, Callable[[int], str]] = {
    name: make
    for names, make in {
        "uri url iri uri-reference iri-reference uri-template": lambda n: f"https://{marker_text(n)}.invalid/",
        "email idn-email name-email": lambda n: f"{marker_text(n)}@mail.invalid",
        "hostname idn-hostname": lambda n: f"{marker_text(n)}.invalid",
        "ipv4 ipvanyaddress": lambda n: f"192.0.2.{n % 254 + 1}",
        "ipv6": lambda n: f"2001:db8::{n % 0xFFFF + 1:x}",
        "cidr cidrv4 ipv4network ipvanynetwork": lambda n: f"192.0.2.{n % 254 + 1}/32",
        "phone e164": lambda n: f"+120255501{n % 100:02}",  # reserved for fiction
        "uuid uuid4 guid": lambda n: f"00000000-0000-4000-8000-{(n + 1) % 10**12:012}",
        "date": _date,
        "date-time": lambda n: f"{_date(n)}T12:00:00Z",
        "time": lambda n: f"12:{n // 60 % 60:02}:{n % 60:02}Z",
        "duration": lambda n: "PT0S",
        "byte base64 base64url": lambda n: b64encode(marker_text(n).encode()).decode(),
        "json-pointer": lambda n: f"/{marker_text(n)}",
        "relative-json-pointer": lambda n: f"0/{marker_text(n)}",
    }.items()
    for name in names.split()
}

# The format that the last word of a field's name implies.
_IMPLIED = {
    word: name
    for name, words in {
        "uri": "url urls uri uris link href endpoint webhook website",
        "email": "email emails recipient recipients cc bcc",
        "hostname": "host hosts hostname domain server",
        "ipv4": "ip ips",
        "phone": "phone mobile",
        "uuid": "uuid guid",
        "date": "date",
        "date-time": "datetime timestamp",
    }.items()
    for word in words.split()
}


def make_text(shape: JSON, field: Field, marker: int, choose: Choose) -> tuple[str, bool]:
    """The string, and whether it is harmless: a pattern or a format can demand one that is not."""
    least, most = min(int(shape.get("minLength", 0)), MAX_LENGTH), int(shape.get("maxLength", MAX_LENGTH))
    declared = _FORMATS.get(shape.get("format", ""))
    form = declared or _implied_format(field.name)
    if "pattern" in shape:
        hints = tuple(hint for hint in (*shape.get("examples", ()), shape.get("default")) if type(hint) is str)
        return _matching(shape["pattern"], least, most, form, hints, field, marker)
    if form:
        text = form(marker)
        if declared:
            text = _resize(text, marker, least, most)
        if declared or least <= len(text) <= most:
            return text, not is_hazardous(text)
    options = wordings(marker)
    text = pick(choose, "wording", options[:2] if field.is_path or field.is_command else options)
    if "minLength" in shape or "maxLength" in shape:
        # Text too short for the token is more likely to be the name of something.
        shortest = least if least >= 3 and not field.is_path else None
        length = pick(choose, "extent", (None, shortest, most if most <= _LONGEST_EDGE else None))
        least, most = (least, most) if length is None else (length, length)
    if len(text) > most:
        text = next((short for short in (options[0], f"q{marker}x", f"q{marker % 10}") if len(short) <= most), "")
        text = text or "qzkv"[marker % 4][:most]
    return text.ljust(least, "x"), bool(text)


@lru_cache(maxsize=4096)
def _implied_format(name: str) -> Callable[[int], str] | None:
    words = [word for word in split_words(name) if word not in ("address", "number", "name")]
    return _FORMATS.get(_IMPLIED.get(words[-1], "")) if words else None


def _resize(text: str, marker: int, least: int, most: int) -> str:
    """Stretches or shortens the token inside a formatted string."""
    token = marker_text(marker)
    return text.replace(token, f"q{marker}x" if len(text) > most else token + "x" * (least - len(text)), 1)


@lru_cache(maxsize=4096)
def _matching(
    pattern: str,
    least: int,
    most: int,
    form: Callable[[int], str] | None,
    hints: tuple[str, ...],
    field: Field,
    marker: int,
) -> tuple[str, bool]:
    token = marker_text(marker)

    def candidates() -> Iterator[str]:
        if form:
            yield form(marker)
        yield token.ljust(least, "x")
        for name in ("hostname", "uri", "email", "ipv4", "date", "date-time", "uuid", "phone"):
            yield _FORMATS[name](marker)
        yield from ("https://qzkv.invalid", "qzkv@mail.invalid", "qzkv.invalid")  # for patterns that bar digits
        for text in texts_for(pattern, token, marker, least):
            extended = ((text + token).ljust(least, "x"), token + text)
            yield from (text, *extended) if _MADE_UP.search(text) else (*extended, text)
        yield from hints

    validator = validator_of({"pattern": pattern})
    hazardous = None
    for text in candidates():
        if least <= len(text) <= most and (validator is None or validator.is_valid(text)):
            if not is_hazardous(text) and not _could_exist(text, field):
                return text, True
            hazardous = hazardous or text
    return hazardous or token, False


def _could_exist(text: str, field: Field) -> bool:
    if field.is_command:
        return not _MADE_UP.search(text.split()[0])
    return field.is_path and not _MADE_UP.search(text)
