"""Other people's text, made fit to show."""

import re

# Control characters but for tab and newline, bidi controls, line separators, lone surrogates and invisible tags.
_UNSAFE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e007f]"
)


def safe(text: str) -> str:
    """With whatever a terminal would act on written as an escape. Newlines and tabs stay."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def clip(text: str, width: int) -> str:
    """One safe line of at most `width` characters. Redact first: half a secret no longer looks like one."""
    start = text[: width * 8]
    line = safe(" ".join(start.split()))
    return line if len(line) <= width and len(start) == len(text) else f"{line[: width - 3]}..."


def abridge(text: str, limit: int) -> str:
    """Safe text with its lines, less its middle if it is longer than `limit`."""
    if len(text) > limit:
        text = f"{text[: limit * 3 // 4]} [{counted(len(text) - limit, 'more character')}] {text[-(limit // 4) :]}"
    return safe(text.replace("\r\n", "\n"))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
