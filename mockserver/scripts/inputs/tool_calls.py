"""Inputs for a tool definition: a plain one, those at the edges of its schema, and those that break it."""

from collections.abc import Iterable, Iterator
from typing import Any

from stopreason.protocol.jsontext import JSON, decode, encode
from stopreason.scripts.inputs.choices import AWKWARD, LEAST, MOST, NON_ASCII, always
from stopreason.scripts.inputs.defined_tools import defined_input
from stopreason.scripts.inputs.hazards import HARSH, Field, harshness
from stopreason.scripts.inputs.source import Source, source_of
from stopreason.scripts.inputs.texts import marker_text, wordings

_EDGES = (
    always(),
    always(optional=1),
    always(optional=1, null=1),
    always(optional=1, extent=LEAST, member=1),
    always(optional=1, extent=MOST, member=-1, branch=-1, flag=1),
    always(optional=1, wording=NON_ASCII),
    always(optional=1, wording=AWKWARD),
)
_FIELDS_TRIED = 20


def sample_value(schema: Any, marker: int = 0) -> Any:
    """A small, plausible value that fits the schema, the same each time. For a tool, use `sample_input`."""
    return source_of(schema).sample(None, marker)


def sample_input(tool: JSON, marker: int = 0) -> JSON:
    """A small, harmless input. It fits the tool's schema unless nothing harmless does."""
    value = defined_input(tool, marker_text(marker))
    if value is None:
        value = _source(tool).sample(_name(tool), marker)
    return value if type(value) is dict else {}


def edge_inputs(tool: JSON, marker: int = 0) -> list[JSON]:
    """Harmless inputs that only just fit, simplest first. Empty only if nothing harmless fits."""
    if defined_input(tool, "") is not None:
        return _distinct(defined_input(tool, text) for text in wordings(marker)[:2])
    source = _source(tool)
    made = [source.make(choose, _name(tool), marker) for choose in _EDGES]
    return _distinct(filter(source.fits, made)) or _distinct(filter(source.fits, [sample_input(tool, marker)]))


def invalid_inputs(tool: JSON, marker: int = 0) -> list[JSON]:
    """Harmless inputs with one mistake each, of the kinds that a model makes without `strict`. Simplest first.

    Each fails the schema, except an invented field where the schema allows any.
    """
    if defined_input(tool, "") is not None:
        return []
    source, name, token = _source(tool), _name(tool), marker_text(marker)
    base = sample_input(tool, marker)
    full = source.make(always(optional=1), name, marker)
    values = base | {key: value for key, value in (full.items() if type(full) is dict else ()) if key not in base}
    fields = [(Field(key, "", name), value) for key, value in list(values.items())[:_FIELDS_TRIED]]

    def first_failing(inputs: Iterable[JSON]) -> JSON | None:
        return next((value for value in inputs if not source.fits(value)), None)

    def replaced(changes: Iterable[tuple[Field, Any]]) -> JSON | None:
        return first_failing({**base, field.name: value} for field, value in changes)

    # An unexpected value can send a tool down its `else` branch, which must not be the one that deletes.
    members = {field: _members(source, field.name) for field, _ in fields}
    safe = [
        (field, value)
        for field, value in fields
        if not field.protects and all(harshness(member, field) != HARSH for member in members[field])
    ]
    # A tool may read a missing path as the current directory, and a missing filter as everything.
    droppable = sorted((field for field, _ in safe if not field.destroys), key=lambda field: field.is_path)
    missing = first_failing({key: base[key] for key in base if key != field.name} for field in droppable)
    mistyped = replaced((field, wrong) for field, value in safe for wrong in _mistyped(value))
    outside = replaced((field, token) for field, _ in safe if members[field])
    as_text = replaced((field, text) for field, value in safe for text in _as_json_text(field, value))
    return _distinct([missing, {**base, f"{token}_note": token}, mistyped, outside, as_text])


def _name(tool: JSON) -> str:
    return str(tool.get("name", ""))


def _source(tool: JSON) -> Source:
    schema = tool.get("input_schema")
    if type(schema) is not dict:
        schema = {}
    return source_of(schema if "type" in schema else {**schema, "type": "object"})


def _distinct(inputs: Iterable[Any]) -> list[JSON]:
    return [decode(text) for text in dict.fromkeys(encode(value) for value in inputs if type(value) is dict)]


def _members(source: Source, name: str) -> list[Any]:
    shapes = source.shapes
    parts = [shapes.property_schema(shape, name) for shape in shapes.of(source.schema)]
    return [member for part in parts for option in shapes.of(part) for member in option.get("enum", ())]


def _mistyped(value: Any) -> Iterator[Any]:
    if type(value) is bool:
        yield int(value)  # the text "false" would count as true
    elif type(value) in (int, float) and value >= 0:
        yield str(value)
    elif type(value) is str:
        yield [value]  # a number would be a file descriptor to `open`


def _as_json_text(field: Field, value: Any) -> Iterator[str]:
    """A tool may loop over the characters of this text, or expand its brackets as a glob."""
    if type(value) in (list, dict) and not (field.is_path or field.is_command or field.destroys):
        text = encode(value).decode()
        if not set(text) & set("./~*"):
            yield text
