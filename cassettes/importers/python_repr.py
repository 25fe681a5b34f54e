"""Reads what Python prints for dicts, lists and SDK objects. Nothing is evaluated.

`ast.literal_eval` will not do: logs hold `TextBlock(text='…')` and `<function …>` too.
"""

import math
import re
from dataclasses import dataclass, field
from typing import Any

from stopreason.protocol.documents import DocumentError
from stopreason.protocol.jsontext import MAX_NESTING, too_deep

_TOKEN = re.compile(
    r"""\s*+(?P<comma>[,:]\s*+)?(?:
        (?P<prefix>[bu])?(?P<text>'[^'\\\n]*+(?:\\.[^'\\\n]*+)*+'|"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+")
      | (?P<close>[]})])
      | (?P<open>[\[{(]|[A-Za-z_][\w.]*+(?:\[[\w., \[\]]{0,200}\])?\()
      | (?P<number>-?[0-9]{1,100}+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)
      | (?P<keyword>\w++)=
      | (?P<name>\w[\w.]*+)
      | (?P<object><(?:[^<>\n]++|<[^<>\n]*+>)*+>)
    )""",
    re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U(000[0-9a-fA-F]{5}|0010[0-9a-fA-F]{4})|(.))")
_LETTERS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "'": "'", '"': '"', "\\": "\\", "/": "/"}
_ABSENT = object()  # a value that the SDK would not send
_NAMES = {"None": None, "True": True, "False": False, "null": None, "true": True, "false": False}
_NAMES_OF_NOTHING = {"NOT_GIVEN", "not_given", "omit", "Omit"}
_DOTTED = re.compile(r"\w+(?:\.\w+)+")
_CLOSERS = {"[": "]", "{": "}", "(": ")"}


@dataclass(slots=True)
class _Open:
    opener: str
    items: list[Any] = field(default_factory=list)
    keywords: bool = False
    commas: bool = False


def parse_repr(text: str, first_line: int = 1) -> Any:
    """The first value in the text."""
    return repr_at(text, 0, first_line)[0]


def repr_at(text: str, start: int, line: int) -> tuple[Any, int]:
    """The value that begins at `start`, which is on this line of the file, and where it ends."""
    stack = [_Open("")]
    position, previous = start, ""
    try:
        while not stack[0].items:
            if not (token := _TOKEN.match(text, position)):
                raise ValueError("it ends early or has something unexpected in it")
            kind, current = token.lastgroup or "", stack[-1]
            word = token[kind]
            if token["comma"]:
                current.commas, previous = True, "comma"
            if kind == "text" and previous == "text":  # pprint splits long strings
                current.items[-1] += _unquote(word, token["prefix"])
            elif kind == "close":
                if len(stack) == 1 or _CLOSERS[current.opener[-1]] != word:
                    raise ValueError(f"unexpected `{word}`")
                stack.pop()
                stack[-1].items.append(_finished(current))
            elif previous not in ("", "comma", "open", "keyword"):
                raise ValueError("a comma is missing")
            elif kind == "open":
                if len(stack) > MAX_NESTING:
                    raise too_deep()
                stack.append(_Open(word))
            elif kind == "keyword":
                if not current.keywords:
                    current.items.clear()  # such as a `datetime`'s numbers
                current.keywords = True
                current.items.append(word)
            elif kind == "text":
                current.items.append(_unquote(word, token["prefix"]))
            else:
                current.items.append(_scalar(kind, word))
            position, previous = token.end(), kind
    except ValueError as error:
        line += text.count("\n", start, position)
        raise DocumentError(f"not a Python value: {error}", f"line {line}") from None
    return None if stack[0].items[0] is _ABSENT else stack[0].items[0], position


def _scalar(kind: str, word: str) -> Any:
    if kind == "number":
        if word.lstrip("-").isdecimal():
            return int(word)
        return number if math.isfinite(number := float(word)) else None
    if kind == "object":
        member = re.fullmatch(r"<[\w.]+: ('.*')>", word)  # of an enum
        return _unquote(member[1]) if member else _ABSENT
    if word not in _NAMES and word not in _NAMES_OF_NOTHING and not _DOTTED.fullmatch(word):
        raise ValueError(f"`{word[:40]}` is a name, where a value is expected")
    return _NAMES.get(word, _ABSENT)


def _finished(group: _Open) -> Any:
    items = group.items
    if group.opener == "{" or group.keywords:
        if len(items) % 2 or any(type(key) not in (str, int) for key in items[::2]):
            raise ValueError("a dict's keys and values do not pair up")
        pairs = zip(items[::2], items[1::2], strict=True)
        # An SDK object prints its unset fields as None, and does not send them.
        return {
            str(key): item for key, item in pairs if item is not _ABSENT and (item is not None or not group.keywords)
        }
    if group.opener != "[" and len(items) == 1 and not group.commas:
        return items[0]  # `Headers({...})`, or brackets around a split string
    return [item for item in items if item is not _ABSENT]


def _unquote(literal: str, prefix: str | None = None) -> str:
    if "\\" not in literal:
        return literal[1:-1]
    text = _ESCAPE.sub(_character, literal[1:-1])
    if prefix == "b":
        return text.encode("latin-1", "replace").decode(errors="replace")
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _character(escape: re.Match[str]) -> str:
    if escape[4]:
        return _LETTERS.get(escape[4], escape[0])
    return chr(int(escape[1] or escape[2] or escape[3], 16))
