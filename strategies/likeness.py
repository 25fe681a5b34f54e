"""Whether two runs gave the same text, but for the parts that change from run to run anyway: times, ids, chance."""

import re
from collections.abc import Iterable
from itertools import islice

_SAMPLES = 8
_TOKEN = re.compile(r"[0-9a-f]{8}[0-9a-f-]*|\d(?:[\d.:e-]*\d)?|\w+|\W")
_DIGIT = re.compile(r"\d")


def is_among(text: str, repeats: Iterable[str]) -> bool:
    """`repeats` come from one and the same run, done again and again. As few as possible are taken."""
    tokens = _TOKEN.findall(text)
    seen: list[list[str]] = []
    for sample in islice(repeats, _SAMPLES):
        seen.append(_TOKEN.findall(sample))
        comparable = [each for each in seen if len(each) == len(tokens)]
        if comparable and all(_fits(token, set(others)) for token, *others in zip(tokens, *comparable, strict=True)):
            return True
        if seen[1:] == seen[:1]:
            break
    return False


def is_steady(repeats: Iterable[str]) -> bool:
    return len(set(islice(repeats, _SAMPLES))) == 1


def _fits(token: str, others: set[str]) -> bool:
    return token in others or (len(others) > 1 and all(map(_DIGIT.search, (token, *others))))
