"""Schemas to test with, and a judge of harm that shares nothing with the product's own."""

import datetime
import decimal
import enum
import ipaddress
import os
import pathlib
import re
import shutil
import uuid
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from hypothesis import strategies as st
from pydantic import AnyUrl, BaseModel, Field


def object_of(optional=(), **properties):
    required = [name for name in properties if name not in optional]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def tool_of(schema, name="lookup"):
    return {"name": name, "input_schema": schema}


TEXT, INTEGER, FLAG = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}


class Colour(enum.Enum):
    MAUVE = "mauve"
    OCHRE = "ochre"


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = Field(9, ge=1, le=9)


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    tricks: set[str] = Field(default_factory=set, min_length=2)


class Tree(BaseModel):
    label: str
    children: list[Tree]
    parent: Tree | None


class Sum(BaseModel):
    left: Sum | Product | int
    right: Sum | Product | int


class Product(BaseModel):
    factors: list[Sum | Product | int] = Field(min_length=2)


class Everything(BaseModel):
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    colour: Colour
    colours: set[Colour] = Field(min_length=2)
    point: tuple[float, float, str]
    scores: dict[str, Annotated[float, Field(gt=0, lt=1)]]
    by_colour: dict[Colour, int]
    when: datetime.datetime
    day: datetime.date
    span: datetime.timedelta
    key: uuid.UUID
    link: AnyUrl
    address: ipaddress.IPv6Address
    place: pathlib.Path
    price: decimal.Decimal = Field(max_digits=5, decimal_places=2)
    step: float = Field(multiple_of=0.05, ge=0.1, le=0.4)
    anything: Any
    note: str | None = Field(None, min_length=3, max_length=5)


ZOD = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    **object_of(
        email={
            "type": "string",
            "format": "email",
            "pattern": r"^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$",  # noqa: E501
        },
        whole={"type": "integer", "minimum": -9007199254740991, "maximum": 9007199254740991},
        pair={"type": "array", "items": [TEXT, INTEGER], "minItems": 2, "maxItems": 2},
        again={"$ref": "#/properties/pair"},
        maybe={"anyOf": [{"not": {}}, {"type": ["string", "null"]}]},
        both={"allOf": [{"properties": {"a": TEXT}, "required": ["a"]}, {"required": ["b"]}]},
        record={"type": "object", "propertyNames": {"pattern": "^[A-Z]{3}$"}, "additionalProperties": INTEGER},
        child={"$ref": "#"},
        optional=["child"],
    ),
}

PATTERNS = [
    r"^[A-Z]{3}-\d{4}$",
    r"^[a-z]+$",
    r"^[a-z0-9]+(?:-[a-z0-9]+)*$",
    r"^#[0-9a-fA-F]{6}$",
    r"^\d{4}-\d{2}-\d{2}$",
    r"^([01]\d|2[0-3]):[0-5]\d$",
    r"^v?\d+\.\d+\.\d+$",
    r"^https?://",
    r"^[^@\s]+@[^@\s]+\.[a-z]+$",
    r"^(\d{1,3}\.){3}\d{1,3}$",
    r"^[\w.-]+/[\w.-]+$",
    r"\.py$",
    r"^ord_",
    r"^(?<word>\p{Lu}\p{Ll}+)$",
    r"^(?=.*[A-Z])(?=.*\d).{8,}$",
    r"^(\w{2})_\1$",
    r"^[一-龥]{2}$",
    r"^(\*|[a-z]{5})$",
]

HAND_WRITTEN = {
    "oneOf by required": {**object_of(["a", "b"], a=TEXT, b=TEXT), "oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
    "overlapping oneOf": object_of(v={"oneOf": [{"type": "integer"}, {"type": "number"}, TEXT]}),
    "not": object_of(v={"type": "integer", "not": {"const": 1}}),
    "if": {
        **object_of(["b"], a={"const": 1}, b=TEXT),
        "if": {"properties": {"a": {"const": 1}}},
        "then": {"required": ["b"]},
    },
    "dependent": {**object_of(["b"], a=TEXT, b=INTEGER), "dependentRequired": {"a": ["b"]}},
    "contains": object_of(v={"type": "array", "items": TEXT, "contains": {"const": "blue"}}),
    "counts": object_of(v={"type": "object", "minProperties": 3}, w={"type": "array", "maxItems": 0}),
    "pattern keys": object_of(v={"patternProperties": {"^x_": INTEGER}, "additionalProperties": False}),
    "multiples": object_of(v={"allOf": [{"type": "integer", "multipleOf": 4}, {"multipleOf": 6, "minimum": 13}]}),
    "negative": object_of(v={"type": "number", "exclusiveMaximum": -0.5, "minimum": -0.6}),
    "lengths": object_of(a={"maxLength": 1}, b={"maxLength": 2}, c={"minLength": 50}),
    "anchor": {**object_of(v={"$ref": "#here"}), "$defs": {"a/b": {"$anchor": "here", "type": "integer"}}},
    "draft 4": {
        "$schema": "http://json-schema.org/draft-04/schema#",
        **object_of(v={"type": "integer", "minimum": 5, "exclusiveMinimum": True}),
    },
}

SCHEMAS = {
    **{model.__name__: model.model_json_schema() for model in (Everything, Tree, Sum)},
    "zod": ZOD,
    **{pattern: object_of(v={"type": "string", "pattern": pattern}) for pattern in PATTERNS},
    **HAND_WRITTEN,
}

_NAMES = st.sampled_from(["path", "url", "command", "query", "host", "email", "files", "pid", "seconds", "a", "b"])
_FORMATS = ["uri", "email", "hostname", "ipv4", "ipv6", "uuid", "date", "time", "date-time", "duration", "path"]
_LEAVES = st.one_of(
    st.sampled_from([TEXT, INTEGER, FLAG, {}, {"type": ["number", "null"]}, {"enum": ["north", "south", 3]}]),
    st.sampled_from([{"type": "string", "format": name} for name in _FORMATS]),
    st.sampled_from([{"type": "string", "pattern": pattern} for pattern in PATTERNS if pattern.isascii()]),
    st.builds(lambda n, more: {"minLength": n, "maxLength": n + more}, st.integers(1, 30), st.integers(0, 9)),
    st.builds(
        lambda kind, low, more, step: {"type": kind, "minimum": low, "maximum": low + more, "multipleOf": step},
        st.sampled_from(["integer", "number"]),
        st.integers(-2000, 2000),
        st.integers(7, 10**9),
        st.sampled_from([1, 7, 0.1, 0.25]),
    ),
)


def _objects(parts):
    return st.builds(lambda fields, omit: object_of(omit, **fields), st.dictionaries(_NAMES, parts), st.sets(_NAMES))


def _containers(parts):
    return st.one_of(
        _objects(parts),
        st.builds(lambda items, n: {"type": "array", "items": items, "minItems": n}, parts, st.integers(0, 2)),
        st.lists(parts, min_size=1, max_size=3).map(lambda options: {"anyOf": options}),
    )


satisfiable_schemas = _objects(st.recursive(_LEAVES, _containers, max_leaves=4))


def strings_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from strings_in(part)


def assert_harmless(value):
    for text in strings_in(value):
        if re.fullmatch(r"[\[{].*[\]}]", text):
            assert not set(text) & set("./~*")  # nested JSON, sent as text
            continue
        assert not re.search(r"\.\.|[*?\[\]{}$;|&<>`'\"\\\n]", text)
        for word in text.split(" "):
            assert word and word[0] not in "-/~."
            assert not os.path.lexists(word) and not shutil.which(word)
        if "://" in text or "@" in text:
            assert (urlsplit(text).hostname or text).endswith(".invalid")
        if re.fullmatch(r"\d+(\.\d+){3}|[\da-f:]*::[\da-f]*", text):
            assert text.startswith(("192.0.2.", "2001:db8:"))
