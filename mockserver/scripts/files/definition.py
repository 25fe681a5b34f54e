"""The format, defined once. Files are checked against `SCHEMA`, and built by the forms that it is made of."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from stopreason.protocol.errors import ERRORS
from stopreason.protocol.jsontext import JSON
from stopreason.scripts import builders, server_tools
from stopreason.scripts.turn import EVENTS, STOP_REASONS, Turn

VERSION = 1

REGEX_FLAGS = {"a": re.ASCII, "i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}

ANYTHING: JSON = {}
TEXT: JSON = {"type": "string"}
FLAG: JSON = {"type": "boolean"}
NULL: JSON = {"type": "null"}
MAPPING: JSON = {"type": "object"}
INTEGER: JSON = {"type": "integer"}
COUNT: JSON = {"type": "integer", "minimum": 0}
POSITIVE: JSON = {"type": "integer", "minimum": 1}
SECONDS: JSON = {"type": "number", "minimum": 0}


def either(*choices: JSON) -> JSON:
    return {"anyOf": [each for choice in choices for each in choice.get("anyOf", [choice])]}


def list_of(item: JSON) -> JSON:
    return {"type": "array", "items": item}


def record(properties: dict[str, JSON], *required: str) -> JSON:
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return schema | {"required": list(required)} if required else schema


def one_or_more(item: JSON) -> JSON:
    return either(list_of(item), item)


def _about(description: str, schema: JSON) -> JSON:
    return {"description": description} | schema


class Form(NamedTuple):
    """A function as a key. Its value is the first argument, a mapping of named ones, or `true` for none."""

    function: Callable[..., Turn]
    description: str
    parameters: dict[str, JSON]
    required: int = 0  # how many of the first parameters
    whole: bool = False  # the value is the one argument, whatever it looks like

    @property
    def schema(self) -> JSON:
        first = list(self.parameters.values())[:1]
        named = record(self.parameters, *list(self.parameters)[: self.required])
        if self.whole:
            return _about(self.description, first[0])
        choices = [*first[: self.required < 2], *[named] * bool(first), *[FLAG] * (not self.required)]
        return _about(self.description, either(*choices) if choices[1:] else choices[0])

    def arguments(self, value: Any) -> JSON | None:
        """None for `false`, which leaves the key out."""
        if not self.whole and type(value) is bool:
            return {} if value else None
        return value if not self.whole and type(value) is dict else {next(iter(self.parameters)): value}


def _whole(function: Callable[..., Turn], description: str, **parameter: JSON) -> Form:
    return Form(function, description, parameter, whole=True)


def _including(**properties: JSON) -> JSON:
    """A piece of the API's own JSON. Only the members that the fake itself reads are held to a type."""
    return MAPPING | {"properties": properties}


def _defined(name: str) -> JSON:
    return {"$ref": f"#/$defs/{name}"}


_COUNTS = ("input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_USAGE = _including(**dict.fromkeys(_COUNTS, either(COUNT, NULL)))
_BLOCK = _including(type=TEXT, text=TEXT, thinking=TEXT, citations=either(list_of(MAPPING), NULL))
_BLOCKS = list_of(_defined("block"))
_MESSAGE = _including(
    content=_BLOCKS,
    incomplete_content=either(_BLOCKS, NULL),
    usage=either(_USAGE, NULL),
    stop_reason=either(TEXT, NULL),
)
_ERROR = {"error": TEXT}

# In the order in which they come, when one mapping has several.
PARTS = {
    "compaction": Form(builders.compaction, "A compaction block; null failed.", {"summary": either(TEXT, NULL)}),
    "fallback": Form(builders.fallback, "A fallback model takes over.", {"model": TEXT, "category": TEXT}, 1),
    "thinking": Form(builders.thinking, "A signed thinking block.", {"text": TEXT}),
    "redacted_thinking": Form(builders.redacted_thinking, "A redacted thinking block.", {}),
    "tool_search": Form(
        server_tools.tool_search, "A tool search.", {"query": TEXT, "finds": list_of(TEXT), **_ERROR}, 1
    ),
    "web_search": Form(
        server_tools.web_search,
        "A web search. Each result is a URL, or a mapping with `url`, `title` and so on.",
        {"query": TEXT, "results": list_of(either(TEXT, MAPPING)), **_ERROR},
        1,
    ),
    "web_fetch": Form(server_tools.web_fetch, "A fetched page.", {"url": TEXT, "text": TEXT, **_ERROR}, 1),
    "code_execution": Form(
        server_tools.code_execution,
        "Code that the API ran.",
        {"code": TEXT, "stdout": TEXT, "stderr": TEXT, "return_code": INTEGER, **_ERROR},
        1,
    ),
    "mcp_call": Form(
        server_tools.mcp_call,
        "A call through the MCP connector.",
        {"server": TEXT, "name": TEXT, "input": MAPPING, "result": TEXT, **_ERROR},
        2,
    ),
    "server_tool": Form(
        server_tools.server_tool,
        "Any server tool and its result; without a name, the one that the request declares.",
        {"name": TEXT, "input": MAPPING, "result": ANYTHING, **_ERROR, "server": TEXT, "waiting": FLAG},
    ),
    "text": _whole(builders.say, "A text block.", text=TEXT),
    "cited": Form(
        builders.cited, "Text with a citation.", {"text": TEXT, "quote": TEXT, "document": COUNT, "url": TEXT}, 1
    ),
    "structured": _whole(
        builders.structured, "JSON output; null makes some from the request's format.", value=ANYTHING
    ),
    "answer": Form(builders.answer, "The simplest ending that the request allows.", {"text": TEXT}),
    "call": Form(
        builders.call,
        "A tool call. Without `input`, one is made from the tool's schema.",
        {"name": TEXT, "input": MAPPING, "id": TEXT, "from_code": FLAG},
        1,
    ),
}

_HEADERS = {"type": "object", "additionalProperties": either(TEXT, {"type": "number"})}

# Each stands in place of all parts.
WHOLE_REPLIES = {
    "error": Form(
        builders.error,
        "An API error.",
        {
            "status": {"type": "integer", "minimum": 400, "maximum": 599},
            "message": TEXT,
            "type": TEXT,
            "code": TEXT,
            "retry_after": SECONDS,
            "headers": _HEADERS,
        },
        1,
    ),
    "recorded": _whole(builders.recorded, "A whole message, served unchanged.", message=_MESSAGE),
}

ENDINGS = {
    "truncated": Form(builders.truncated, "Cut by `max_tokens`, `at` characters into the last part.", {"at": COUNT}),
    "pause": Form(builders.pause, "Stop with `pause_turn`, and a server tool left running.", {}),
    "refuse": Form(builders.refuse, "Stop with `refusal`.", {"category": TEXT, "explanation": TEXT}),
}

STOP = {
    "stop": _about("The stop reason. It is inferred if left out.", TEXT | {"examples": list(STOP_REASONS)}),
    "stop_sequence": _about("The stop sequence that ended the reply.", TEXT),
    "stop_details": _about("Fields of the message's `stop_details`.", MAPPING),
}

_AFTER = {"after": either(INTEGER, TEXT | {"enum": list(EVENTS)})}
_STATUS = either(INTEGER | {"enum": list(ERRORS)}, TEXT | {"enum": sorted({kind for kind, _ in ERRORS.values()})})

FAULTS = {
    "unknown_event": Form(Turn.unknown_event, "An event of a type that no client knows.", {"name": TEXT, **_AFTER}),
    "stall": Form(Turn.stall, "Silence, for ever by default.", {"seconds": SECONDS, **_AFTER}),
    "fail": Form(Turn.fail, "An `error` event, or that status if not streamed.", {"status": _STATUS, **_AFTER}),
    "cut": Form(Turn.cut, "A dropped connection; with `clean`, a stream that ends early.", {**_AFTER, "clean": FLAG}),
}

METHODS = {
    "usage": _whole(lambda turn, counts: turn.with_usage(**counts), "Fields of `usage` to report.", counts=_USAGE),
    "fields": _whole(lambda turn, fields: turn.with_fields(**fields), "Fields of the message.", fields=_MESSAGE),
    "headers": _whole(Turn.with_headers, "Response headers.", headers=_HEADERS),
    "chunks": _whole(
        Turn.chunks,
        "The number of deltas in each block, or their lengths in rotation.",
        n=either(POSITIVE, list_of(POSITIVE)),
    ),
    "packets": _whole(Turn.packets, "The bytes in each write.", size=POSITIVE),
    "delay": Form(Turn.delay, "Waits before the reply, and between events.", {"seconds": SECONDS, "between": SECONDS}),
    **FAULTS,
    "always": Form(Turn.always, "The turn is never used up.", {}),
    "anyway": Form(Turn.anyway, "The turn is sent even where the real API could not send it.", {}),
}


def _schemas(forms: dict[str, Form]) -> dict[str, JSON]:
    return {key: form.schema for key, form in forms.items()}


_MATCH = _defined("match")
_PART_KEYS = {key: _defined(key) for key in PARTS} | {"input": _about("The input of the `call` beside it.", MAPPING)}
_WIRE_STEP = either(TEXT, record({"base64": TEXT, "wait": SECONDS, "drop": FLAG}))

_TURN = record(
    {
        **_PART_KEYS,
        "reply": _about("Parts, in this order.", list_of(either(TEXT, _defined("block"), record(_PART_KEYS)))),
        **_schemas(WHOLE_REPLIES),
        "recorded_stream": _about("The bytes that a client gets if it streams `recorded`.", list_of(_WIRE_STEP)),
        **_schemas(ENDINGS),
        **STOP,
        **_schemas(METHODS),
        "faults": _about("Several faults, in order.", list_of(record(_schemas(FAULTS)))),
        "when": _about("Keeps the turn for a request that meets this.", _defined("condition")),
        "expect": _about("A finding unless the request meets this.", one_or_more(_defined("condition"))),
    }
)
_ROUTE = record({"route": list_of(_defined("turn")), "when": _defined("condition")}, "route", "when")

SCHEMA: JSON = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "title": "stopreason script",
    **record(
        {
            "$schema": TEXT,
            "version": _about("The version of this format.", INTEGER | {"enum": [VERSION]}),
            "turns": _about("The replies, in order.", list_of(either(_ROUTE, _defined("turn")))),
            "then": _about("Answers everything after the turns. A list goes round.", one_or_more(_defined("turn"))),
            "max_requests": _about("A loop that is still asking after this many is a runaway.", COUNT),
            "ignore": _about("Rules to waive, by id.", list_of(TEXT)),
            "checks": _about("Further checks to run, by kind.", list_of(TEXT)),
        }
    ),
    "$defs": {
        "turn": either(TEXT, _TURN),
        "condition": record(
            {
                "model": _MATCH,
                "system": _MATCH,
                "tool": _about("A tool of this name is offered.", TEXT),
                "last": _about("The text of the last message.", _MATCH),
                "result": _about("Any tool result in the last message.", _MATCH),
                "fields": _about("Top-level fields that must be equal.", MAPPING),
            }
        ),
        "match": _about(
            "Text that must be contained, or a Python regular expression that must be found.",
            either(TEXT, record({"regex": TEXT, "flags": TEXT}, "regex")),
        ),
        "block": _about("A raw content block.", _BLOCK | {"required": ["type"]}),
        **_schemas(PARTS),
    },
}
