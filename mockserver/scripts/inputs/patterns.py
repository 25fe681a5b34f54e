"""Text for a regular expression, from the dullest characters that it allows.

Look-around is ignored here, so the caller must check the result against the pattern.
"""

import re
import string
import warnings
from collections.abc import Iterator
from functools import lru_cache
from random import Random
from re import _parser  # type: ignore[attr-defined]
from typing import Any

MAX_PATTERN = 2000
_MAX_STEPS = 5000
_ATTEMPTS = 24

# In order of preference. No common command or word is spelt with the letters of the first two.
_ALPHABETS = ("qzkv", "QZKV", "1234567890", string.ascii_letters, "_", "-", " ", string.punctuation)
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w", "NOT_DIGIT": r"\D", "NOT_SPACE": r"\S", "NOT_WORD": r"\W"}
_PROPERTIES = {"Lu": "A-Z", "Ll": "a-z", "L": "a-zA-Z", "N": "0-9"}
_PROPERTY = re.compile(r"\\p\{(Lu|Ll|L|N)\w*\}")
_CLASS_OR_PROPERTY = re.compile(rf"\[(?:\\.|[^\]\\])*\]|{_PROPERTY.pattern}")
_ONE_CHARACTER = ("IN", "ANY", "NOT_LITERAL")


def texts_for(pattern: str, token: str, marker: int, length: int) -> Iterator[str]:
    """Candidates, simplest first. They hold the token if there is room for it, and try to reach `length`."""
    tree = _parse(pattern)
    if tree is None:
        return
    steps = 0
    for attempt in range(_ATTEMPTS):
        writer = _Writer(token, marker, length, attempt, steps)
        try:
            yield writer.write(tree)
        except _TooLong, RecursionError:
            return
        steps = writer.steps


@lru_cache(maxsize=256)
def _parse(pattern: str) -> Any:
    def spell_out(found: re.Match[str]) -> str:
        inner = _PROPERTY.sub(lambda name: _PROPERTIES[name[1]], found[0])
        return f"[{inner}]" if found[1] else inner

    if len(pattern) > MAX_PATTERN:
        return None
    python_dialect = re.sub(r"\(\?<(?=\w)", "(?P<", _CLASS_OR_PROPERTY.sub(spell_out, pattern))
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            return _parser.parse(python_dialect)
    except re.error, RecursionError, OverflowError:
        return None


class _TooLong(Exception):
    pass


class _Writer:
    def __init__(self, token: str, marker: int, length: int, attempt: int, steps: int) -> None:
        self.token, self.marker, self.length, self.attempt = token, marker, length, attempt
        self.random = Random(attempt)
        self.groups: dict[int, str] = {}
        self.steps = steps

    def write(self, tree: Any) -> str:
        return "".join([self._node(operation.name, argument) for operation, argument in tree])

    def _node(self, operation: str, argument: Any) -> str:
        self.steps += 1
        if self.steps > _MAX_STEPS:
            raise _TooLong
        if operation == "LITERAL":
            return _character(argument)
        if operation in _ONE_CHARACTER:
            return self._one_of(operation, argument)
        if operation == "BRANCH":
            return self.write(self.random.choice(argument[1]) if self.attempt > 1 else argument[1][0])
        if operation == "SUBPATTERN":
            self.groups[argument[0]] = self.write(argument[3])
            return self.groups[argument[0]]
        if operation == "GROUPREF":
            self.steps += len(self.groups.get(argument, ""))
            return self.groups.get(argument, "")
        return self._repeat(*argument) if operation.endswith("_REPEAT") else ""

    def _repeat(self, least: int, most: int, body: Any) -> str:
        if least > _MAX_STEPS:
            raise _TooLong
        count = least
        if len(body) == 1 and body[0][0].name in _ONE_CHARACTER and most > 1:
            if self.attempt == 0:
                for token in (self.token, self.token.upper()):
                    token = token.ljust(max(least, self.length), token[-1])
                    if len(token) <= most and all(_allows(body[0][0].name, body[0][1], c) for c in set(token)):
                        return token
            count = max(4, self.length) if self.attempt < 2 else self.random.randint(1, max(6, self.length))
        elif self.attempt > 1:
            count += self.random.randrange(3)
        return "".join([self.write(body) for _ in range(max(least, min(count, most, _MAX_STEPS)))])

    def _one_of(self, operation: str, argument: Any) -> str:
        alphabets = _alphabets(operation, tuple(argument) if operation == "IN" else argument)
        if not alphabets:
            return ""
        # Late attempts mix kinds of character, for patterns that look ahead for one of each.
        alphabet = self.random.choice(alphabets[:3]) if self.attempt >= _ATTEMPTS // 2 else alphabets[0]
        self.marker, digit = divmod(self.marker, len(alphabet))
        return alphabet[digit]


@lru_cache(maxsize=1024)
def _alphabets(operation: str, argument: Any) -> list[str]:
    """What a character class allows of each alphabet, or else the first character of each of its ranges."""
    allowed = ["".join(c for c in alphabet if _allows(operation, argument, c)) for alphabet in _ALPHABETS]
    if any(allowed) or operation != "IN":
        return [alphabet for alphabet in allowed if alphabet]
    codes = [of[0] if kind.name == "RANGE" else of for kind, of in argument]
    return [_character(code) for code in codes if type(code) is int]


def _character(code: int) -> str:
    return "" if 0xD800 <= code <= 0xDFFF else chr(code)  # JSON cannot carry half of a surrogate pair


def _allows(operation: str, argument: Any, character: str) -> bool:
    if operation == "IN":
        negated = argument[0][0].name == "NEGATE"
        return bool(negated) != any(_allows(kind.name, of, character) for kind, of in argument[negated:])
    if operation == "RANGE":
        return bool(argument[0] <= ord(character) <= argument[1])
    if operation == "CATEGORY":
        return bool(re.match(_CATEGORIES[argument.name.removeprefix("CATEGORY_")], character))
    return operation == "ANY" or (character == chr(argument)) == (operation == "LITERAL")
