"""Telling an accident from an exception that is raised on purpose, by the SDK or by the user's own tool."""

import dis
import json
import os
import re
import signal
from collections.abc import Iterable, Iterator
from inspect import getargvalues
from traceback import walk_tb
from types import FrameType, TracebackType
from typing import Any

from stopreason.adapters.callers import is_standard_module, is_user_code, user_line
from stopreason.checks import Finding
from stopreason.checks.replies import client_calls, conversation_of
from stopreason.checks.results import values_in
from stopreason.protocol.jsontext import JSON
from stopreason.scripts.inputs import schema_error
from stopreason.strategies.agents import Outcome
from stopreason.transcript import Exchange, Transcript

type Allowed = Iterable[type[BaseException] | str]

_BAD_DATA = (json.JSONDecodeError, UnicodeError)
_ACCIDENTS = (
    *(LookupError, AttributeError, TypeError, NameError, ArithmeticError, RecursionError),
    *(StopIteration, StopAsyncIteration),
)
_OPERATORS = ("__getattr__", "__getattribute__", "__setattr__", "__getitem__", "__missing__", "__next__", "__anext__")
_PRINTED_ACCIDENTS = (
    "IndexError|KeyError|AttributeError|TypeError|NameError|UnboundLocalError|ZeroDivisionError|RecursionError|"
    "StopIteration|JSONDecodeError|ReferenceError|SyntaxError|RangeError|NoMethodError|NullPointerException|"
    r"\w*IndexOutOf\w+Exception|ClassCastException|NullReferenceException|panic: runtime error|panicked at"
)
_PRINTED = re.compile(rf"^(?![ \t]).*?\b(?P<type>{_PRINTED_ACCIDENTS})\b(?P<rest>.*)", re.MULTILINE)
_PRINTED_FRAME = re.compile(r'File "(.+?)", line (\d+)|at .*?(?:file://)?([^\s(]+?):(\d+):\d+')
_LIBRARY = re.compile(r"site-packages|node_modules|^node:|^<|/lib/python")
_FATAL_SIGNALS = (signal.SIGSEGV, signal.SIGABRT, signal.SIGFPE)
_FIX = "Handle this reply, or raise an exception of your own for it."


def ending_faults(outcome: Outcome, transcript: Transcript, allow: Allowed = ()) -> list[Finding]:
    """A crash or a hang. `allow` has exception types, or their names, that are no crash."""
    exchanges = conversation_of(transcript)
    last = exchanges[-1] if exchanges else None
    number = last.number if last else None
    if outcome.ending == "hung":
        after = f"after reply {number}" if last else "before its first request"
        message = f"your loop hung {after}: it neither ended nor sent a request."
        fix = "Give every wait and every inner loop a way out; if it is only slow, raise the limit for a hang."
        where = outcome.location
        return [Finding("runaway", message, fix, "hang", transcript=transcript, exchange=number, location=where)]
    if outcome.ending != "raised" or last is None or last.violation or last.verdicts:
        return []
    names = {kind if isinstance(kind, str) else kind.__name__ for kind in allow}
    if outcome.error:
        accident = next(_accidents(outcome.error, exchanges, names), None)
    else:
        accident = _printed_accident(outcome, exchanges, names)
    if accident is None:
        return []
    text, where = accident
    message = f"your loop died of {text[:300]}"
    code = where or text.partition(":")[0]
    return [Finding("crash", message, _FIX, code, transcript=transcript, exchange=number, location=where)]


def is_accident(error: BaseException) -> bool:
    if isinstance(error, _BAD_DATA):
        return True
    place = error.__traceback__
    while place and place.tb_next:
        place = place.tb_next
    if _is_json_for_a_model(error):
        return True
    in_user_code = place is not None and is_user_code(place.tb_frame)
    meant = place is not None and _is_deliberate(place)
    if type(error) is ValueError:  # such as unpacking too few values
        return in_user_code and not meant
    # A loop may raise one of these types at its cap, and a framework a subclass, such as GraphRecursionError.
    is_standard = is_standard_module(type(error).__module__)
    return isinstance(error, _ACCIDENTS) and not (meant and (in_user_code or not is_standard))


def _is_json_for_a_model(error: BaseException) -> bool:
    """pydantic's counterpart of `JSONDecodeError`, where the loop itself parses. Its other errors are checks."""
    if (type(error).__name__, type(error).__module__.partition(".")[0]) != ("ValidationError", "pydantic_core"):
        return False
    frames = [frame for frame, _ in walk_tb(error.__traceback__)]
    return "type=json_invalid" in str(error) and len(frames) > 1 and is_user_code(frames[-2])


def _is_deliberate(place: TracebackType) -> bool:
    """A `raise` statement, unless it stands in for the interpreter, as in `__getitem__`."""
    code = place.tb_frame.f_code
    return dis.opname[code.co_code[place.tb_lasti]] == "RAISE_VARARGS" and code.co_name not in _OPERATORS


def _accidents(error: BaseException, exchanges: list[Exchange], allowed: set[str]) -> Iterator[tuple[str, str | None]]:
    chain = [error]
    while (cause := chain[-1].__cause__) and cause not in chain:
        chain.append(cause)
    if any(kind.__name__ in allowed for link in chain for kind in type(link).__mro__):
        return
    root = chain[-1]
    if isinstance(root, BaseExceptionGroup):
        for member in root.exceptions:
            for text, where in _accidents(member, exchanges, allowed):
                yield text, where or user_line(reversed(list(walk_tb(root.__traceback__))))
    elif is_accident(root):
        stack = [place for link in chain for place in walk_tb(link.__traceback__)]
        frames = [frame for frame, _ in stack]
        if not (_is_the_sdks(frames, exchanges[-1]) or _is_a_tools(root, frames, exchanges)):
            yield f"{type(root).__name__}: {root}".removesuffix(": "), user_line(reversed(stack))


def _is_the_sdks(frames: list[FrameType], last: Exchange) -> bool:
    """The SDK may fail in any way on a reply that was broken on purpose."""
    if last.delivered and not last.fault and last.partial_json is None:
        return False
    return bool(frames) and frames[-1].f_globals.get("__name__", "").partition(".")[0] == "anthropic"


def _is_a_tools(error: BaseException, frames: list[FrameType], exchanges: list[Exchange]) -> bool:
    """Tools may fail on made-up arguments. Without spies, a tool is known by its name or by what it was given."""
    if getattr(error, "raised_by_tool", False):
        return True
    # A tool that is itself an agent has sent requests since, and its loop is under test too.
    for call in client_calls(exchanges[-1]):
        given = call.get("input") or {}
        tool = exchanges[-1].request and exchanges[-1].request.settings.tools_by_name.get(call["name"])
        fits = bool(tool and not schema_error(tool.get("input_schema", {}), given))
        if fits and (isinstance(error, ArithmeticError) or _is_about(error, given)):
            return True
        if tool and any(_is_tool_frame(frame, call["name"], given, fits) for frame in frames[1:]):
            return True
    return False


def _is_about(error: BaseException, given: JSON) -> bool:
    """Whether it names a made-up value, as a failed look-up or conversion does."""
    text = str(error).lower()
    return any(
        value == text.strip("'") or (len(value) > 6 and value in text) for value in map(str.lower, values_in(given))
    )


def _is_tool_frame(frame: FrameType, name: str, given: JSON, fits: bool) -> bool:
    if not is_user_code(frame) and frame.f_code.co_name != name:
        return False
    arguments = getargvalues(frame)
    values = {key: arguments.locals.get(key) for key in arguments.args}
    if arguments.keywords:
        values |= arguments.locals.get(arguments.keywords) or {}
    if any(_same(value, name) or _is_block(value) for value in values.values()):
        # A dispatcher. It may hold the tools' bodies, but must cope with a call that breaks the schema.
        return fits and any(_same(value, given) for value in values.values())
    if given and any(_same(value, given) for value in values.values()):
        return True
    if any(key in values and _same(values[key], value) for key, value in given.items()):
        return True
    # The loop itself may bear the name of a tool, but then it holds the conversation.
    named = re.fullmatch(rf"(\w*_)?{re.escape(name.replace('-', '_'))}(_tool|_impl)?", frame.f_code.co_name)
    return bool(named) and "messages" not in arguments.locals


def _same(value: Any, expected: Any) -> bool:
    return type(value) is type(expected) and bool(value == expected)


def _is_block(value: Any) -> bool:
    return type(value).__name__.endswith("ToolUseBlock") or (type(value) is dict and value.get("type") == "tool_use")


def _printed_accident(outcome: Outcome, exchanges: list[Exchange], allowed: set[str]) -> tuple[str, str | None] | None:
    """All that a program leaves is its exit status and its stack trace."""
    if -outcome.value in _FATAL_SIGNALS:
        return signal.Signals(-outcome.value).name, None
    # Python prints an exception that was handled before the one that was raised in its place, and a cause first.
    output = outcome.output.rpartition("During handling of the above exception")[2].partition("The above exception")[0]
    found = _PRINTED.search(output)
    if found is None or allowed.intersection(re.findall(r"\w+", outcome.output)):
        return None
    for call in client_calls(exchanges[-1]):
        tool = "_?".join(map(re.escape, re.split("[-_]", call["name"])))
        if re.search(rf"(, in |\bat (async )?(\w+\.)?){tool}\b", output, re.IGNORECASE):
            return None
    places = [(frame[1] or frame[3], frame[2] or frame[4]) for frame in _PRINTED_FRAME.finditer(output)]
    innermost_first = places[::-1] if 'File "' in output else places
    if innermost_first and "anthropic" in innermost_first[0][0] and not exchanges[-1].delivered:
        return None
    where = next((f"{file}:{line}" for file, line in innermost_first if not _LIBRARY.search(file)), None)
    return found["type"] + found["rest"].rstrip(), where and where.removeprefix(os.getcwd() + os.sep)
