"""The first place at which two requests mean different things."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import translate
from itertools import takewhile, zip_longest
from operator import eq
from typing import Any

import msgspec

from stopreason.cassettes.cassette import Patterns
from stopreason.cassettes.replay.meaning import VERBATIM, PlainText, plain_settings, plainly
from stopreason.protocol.jsontext import JSON
from stopreason.protocol.redaction import PLACEHOLDER, Redactor
from stopreason.protocol.request import Message, Request, request_of
from stopreason.rules.options import NEW_VERSION, SAMPLING

ABSENT: Any = ...
_SHOWN = 200
_sorted_json = msgspec.json.Encoder(order="sorted").encode


@dataclass(frozen=True)
class Difference:
    """A value that one side lacks is `ABSENT`."""

    path: str
    recorded: Any
    actual: Any

    def describe(self, redactor: Redactor | None = None) -> str:
        """The path and both values, without secrets. Long values are shown from just before where they part."""
        redact, field = (redactor or Redactor()).value, self.path.rpartition(".")[2]
        recorded, actual = (
            "(nothing)" if value is ABSENT else json.dumps(redact(value, field), ensure_ascii=False)
            for value in (self.recorded, self.actual)
        )
        start = max(sum(takewhile(bool, map(eq, recorded, actual, strict=False))) - _SHOWN // 4, 0)
        return f"  {self.path}\n    recorded: {_excerpt(recorded, start)}\n    sent:     {_excerpt(actual, start)}"


def _excerpt(text: str, start: int) -> str:
    return ("..." if start else "") + text[start : start + _SHOWN] + ("..." if text[start + _SHOWN :] else "")


class Comparison:
    """Remembers the pairs of messages that it found equal, so a growing history is compared once.

    A path is written as in the API's errors, with `*` for any text: `system`, `tools.*.description`. It covers all
    that lies below it. Text that a pattern matches is left out on both sides.
    """

    def __init__(self, ignore_paths: Iterable[str] = (), ignore_patterns: Patterns = ()) -> None:
        paths = [ignore_paths] if isinstance(ignore_paths, str) else list(ignore_paths)
        patterns = [ignore_patterns] if isinstance(ignore_patterns, str | re.Pattern) else ignore_patterns
        globs = [re.sub(r"\[(\d+|\*)\]", r".\1", path) + below for path in paths for below in ("", ".*")]
        self._ignored = re.compile("|".join(map(translate, globs))) if globs else None
        self._patterns = [re.compile(pattern) for pattern in patterns]
        self._walks = {marks: _Walk(self, marks) for marks in (False, True)}

    def difference(
        self, recorded: Request, actual: Request, *, rebuilt: bool = False, threaded: bool = False
    ) -> Difference | None:
        """`rebuilt` compares only the messages. `threaded` says that the recorded request was sent on a thread.

        Neither keeps cache markers where they were sent, so those are not compared then.
        """
        walk = self._walks[not (rebuilt or threaded or actual.settings.data.get("thread"))]
        # The start of a thread that began before the recording did is not known.
        headless = continues_thread(recorded)
        skipped = max(len(actual.messages) - len(recorded.messages), 0) if headless else 0
        found = walk.messages(recorded.messages, actual.messages[skipped:] if skipped else actual.messages, skipped)
        return found or (None if rebuilt else walk.settings(recorded, actual, headless))

    def ignores(self, path: str) -> bool:
        return self._ignored is not None and self._ignored.match(path) is not None

    def same_text(self, recorded: str, actual: str) -> bool:
        if recorded == actual or _fits(recorded, actual):
            return True
        for pattern in self._patterns:
            recorded, actual = pattern.sub("\0", recorded), pattern.sub("\0", actual)
        return recorded == actual or _fits(recorded, actual)


def first_difference(
    recorded: JSON, actual: JSON, *, ignore_paths: Iterable[str] = (), ignore_patterns: Patterns = ()
) -> Difference | None:
    """Compares two request bodies by meaning. `[REDACTED]` in a recorded string stands for any text."""
    return Comparison(ignore_paths, ignore_patterns).difference(request_of(recorded), request_of(actual))


def continues_thread(request: Request) -> bool:
    thread = request.settings.data.get("thread")
    return type(thread) is dict and thread.get("type") == "continue"


def _fits(redacted: str, text: str) -> bool:
    if PLACEHOLDER not in redacted:
        return False
    first, *middle, last = redacted.split(PLACEHOLDER)
    position, end = len(first), len(text) - len(last)
    for piece in middle:
        if (position := text.find(piece, position, end)) < 0:
            return False
        position += len(piece)
    return position < end and text.startswith(first) and text.endswith(last)


class _Walk:
    def __init__(self, comparison: Comparison, marks: bool) -> None:
        self._comparison, self._marks = comparison, marks
        self._equal: set[tuple[Message, Message]] = set()
        self._equal_settings: set[object] = set()

    def settings(self, recorded: Request, actual: Request, headless: bool) -> Difference | None:
        pair = (recorded.settings, actual.settings)
        if pair in self._equal_settings:
            return None
        before, now = plain_settings(recorded.settings), plain_settings(actual.settings)
        # A client on the newer version of the API cannot send what an older one could.
        unknown = [name for name in SAMPLING if name not in now] if actual.settings.version == NEW_VERSION else []
        unknown += ("system", "tools") if headless else ()
        before, now = ({name: item for name, item in each.items() if name not in unknown} for each in (before, now))
        if (found := self._value(before, now, "")) is None:
            self._equal_settings.add(pair)
        return found

    def messages(self, recorded: list[Message], actual: list[Message], offset: int) -> Difference | None:
        if recorded == actual:
            return None
        # Whole turns that are known to agree are passed over.
        agreed = sum(takewhile(bool, map(self._equal.__contains__, zip(recorded, actual, strict=False))))
        while agreed < min(len(recorded), len(actual)) and self._agree(recorded[agreed], actual[agreed]):
            agreed += 1
        if agreed == len(recorded) == len(actual):
            return None
        start = _turn_start(recorded, agreed - 1) if agreed else 0
        position = start + offset
        for before, now in zip_longest(_turns(recorded[start:]), _turns(actual[start:]), fillvalue=list[Message]()):
            if found := self._value(_joined(before), _joined(now), f"messages.{position}"):
                return found
            if len(before) == len(now) == 1 or self._agree_singly(before, now, position):
                self._equal.update(zip(before, now, strict=True))
            position += len(now)
        return None

    def _agree(self, recorded: Message, actual: Message) -> bool:
        """As far as that is quick to tell."""
        pair = recorded, actual
        if recorded is actual or pair in self._equal or _sorted_json(recorded.data) == _sorted_json(actual.data):
            self._equal.add(pair)
        return pair in self._equal

    def _agree_singly(self, before: list[Message], now: list[Message], position: int) -> bool:
        return len(before) == len(now) and not any(
            self._value(plainly(one.data), plainly(other.data), f"messages.{position}")
            for one, other in zip(before, now, strict=True)
        )

    def _value(self, recorded: Any, actual: Any, path: str, verbatim: bool = False) -> Difference | None:
        if self._comparison.ignores(path):
            return None
        if type(recorded) is dict and type(actual) is dict:
            for key in {"type": None} | recorded | actual:
                if key == "cache_control" and not (self._marks or verbatim):
                    continue
                below = f"{path}.{key}" if path else key
                pair = recorded.get(key, ABSENT), actual.get(key, ABSENT)
                if key == "type" and pair[0] != pair[1] and path and not self._comparison.ignores(below):
                    return Difference(path, recorded, actual)
                if found := self._value(*pair, below, verbatim or key in VERBATIM):
                    return found
            return None
        if isinstance(recorded, list) and isinstance(actual, list):
            return self._list(recorded, actual, path, verbatim)
        if type(recorded) is str and type(actual) is str:
            same = self._comparison.same_text(recorded, actual)
        else:
            same = recorded == actual and isinstance(recorded, bool) == isinstance(actual, bool)
        return None if same else Difference(path, _as_sent(recorded), _as_sent(actual))

    def _list(self, recorded: list[Any], actual: list[Any], path: str, verbatim: bool) -> Difference | None:
        in_order = recorded if verbatim else _results_in_order_of(actual, recorded)
        for index, pair in enumerate(zip_longest(in_order, actual, fillvalue=ABSENT)):
            if found := self._value(*pair, f"{path}.{index}", verbatim):
                is_string = type(actual) is PlainText and found.path == f"{path}.0.text"
                return Difference(path, found.recorded, found.actual) if is_string else found
        return None


def _as_sent(value: Any) -> Any:
    return value[0]["text"] if type(value) is PlainText else value


def _turn_start(messages: list[Message], index: int) -> int:
    while index and messages[index - 1].role == messages[index].role:
        index -= 1
    return index


def _turns(messages: Sequence[Message]) -> Iterable[list[Message]]:
    """The API joins messages in a row that have one role."""
    turn: list[Message] = []
    for message in messages:
        if turn and turn[0].role != message.role:
            yield turn
            turn = []
        turn.append(message)
    if turn:
        yield turn


def _joined(turn: list[Message]) -> Any:
    forms = [plainly(message.data) for message in turn]
    if len(forms) < 2:
        return forms[0] if forms else ABSENT
    if not all(type(form) is dict and isinstance(form.get("content", []), list) for form in forms):
        return forms
    joined = {key: value for form in forms for key, value in form.items()}
    return joined | {"content": [block for form in forms for block in form.get("content", ())]}


def _results_in_order_of(actual: list[Any], recorded: list[Any]) -> list[Any]:
    """Tools that run side by side finish in any order, and the API takes their results in any."""
    rank = {call: index for index, block in enumerate(actual) if (call := _answered_call(block))}
    if len(rank) < 2:
        return recorded
    results = iter(
        sorted(filter(_answered_call, recorded), key=lambda block: rank.get(_answered_call(block), len(actual)))
    )
    return [next(results) if _answered_call(block) else block for block in recorded]


def _answered_call(block: Any) -> str:
    return str(block.get("tool_use_id")) if type(block) is dict and block.get("type") == "tool_result" else ""
