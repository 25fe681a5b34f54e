"""A schema with its references and combinators worked out: a list of plain alternatives, each of one type."""

import operator
from collections.abc import Callable
from fractions import Fraction
from math import gcd, lcm
from threading import Lock
from typing import Any
from urllib.parse import unquote

from stopreason.protocol.jsontext import JSON, encode

MAX_HEIGHT = 40
_MAX_ALTERNATIVES = 256
_MAX_CHAIN = 60
_MAX_WORK = 500_000

_NUMBER, _SCHEMA = (int, float), (dict, bool)
_SIZES = ("Length", "Items", "Properties")
_COUNTS = {end + size for end in ("min", "max") for size in _SIZES}

# The keywords that are read, by the type that each implies. One whose value has another type is ignored.
_KEYWORDS: dict[str, dict[str, tuple[type, ...]]] = {
    "object": {
        **dict.fromkeys(("properties", "patternProperties", "dependentRequired", "dependencies"), (dict,)),
        **dict.fromkeys(("additionalProperties", "propertyNames"), _SCHEMA),
        **dict.fromkeys(("minProperties", "maxProperties"), _NUMBER),
        "required": (list,),
    },
    "array": {
        **dict.fromkeys(("items", "contains"), _SCHEMA),
        **dict.fromkeys(("minItems", "maxItems", "minContains"), _NUMBER),
        "prefixItems": (list,),
        "uniqueItems": (bool,),
    },
    "number": dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"), _NUMBER),
    "string": {"pattern": (str,), "format": (str,), "minLength": _NUMBER, "maxLength": _NUMBER},
    "": {"enum": (list,), "examples": (list,), "description": (str,), "default": (str, bool)},
}
_EXPECTED = {keyword: types for group in _KEYWORDS.values() for keyword, types in group.items()}
_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")


class Shapes:
    """Reads the parts of one root schema. Parts are known by identity, so the root must not change."""

    def __init__(self, root: Any) -> None:
        self._root = root
        self._flat: dict[int, list[JSON]] = {}
        self._typed: dict[int, list[JSON]] = {}
        self._pairs: dict[tuple[int, int], JSON] = {}
        self._within: dict[tuple[int, int], bool] = {}
        self._heights: dict[int, int] = {}
        self._anchors: dict[str, JSON] | None = None
        self._work = 0
        self._lock = Lock()  # a half-read schema looks like a cycle

    def of(self, schema: Any) -> list[JSON]:
        """No alternatives means that nothing fits."""
        if id(schema) not in self._typed:
            with self._lock:
                shapes = [{**flat, "type": kind} for flat in self._flatten(schema, 0) for kind in _types_of(flat)]
                self._typed.setdefault(id(schema), shapes)
        return self._typed[id(schema)]

    def height(self, shape: JSON) -> int:
        """How deep its smallest value is nested. `MAX_HEIGHT` if there is none, as in endless recursion."""
        if id(shape) not in self._heights:
            self._heights[id(shape)] = next((n for n in range(MAX_HEIGHT) if self._fits_within(shape, n)), MAX_HEIGHT)
        return self._heights[id(shape)]

    def property_schema(self, shape: JSON, name: str) -> Any:
        if name in shape.get("properties", ()):
            return shape["properties"][name]
        return next(iter(shape.get("patternProperties", {}).values()), shape.get("additionalProperties", True))

    def item_schema(self, shape: JSON, index: int) -> Any:
        prefix = shape.get("prefixItems", ())
        schema = prefix[index] if index < len(prefix) else shape.get("items", True)
        wanted = "contains" in shape and 0 <= index - len(prefix) < shape.get("minContains", 1)
        return self.both(schema, shape["contains"]) if wanted else schema

    def both(self, first: Any, second: Any) -> Any:
        if first is second or second is True:
            return first
        return self._pairs.setdefault((id(first), id(second)), {"allOf": [first, second]})

    def _fits_within(self, shape: JSON, height: int) -> bool:
        if "enum" in shape or shape["type"] not in ("object", "array"):
            return True
        key = id(shape), height
        if key not in self._within:
            if shape["type"] == "object":
                parts = [self.property_schema(shape, name) for name in shape.get("required", ())]
            else:
                count = min(int(shape.get("minItems", 0)), len(shape.get("prefixItems", ())) + 1)
                parts = [self.item_schema(shape, index) for index in range(count)]
            self._within[key] = height > 0 and all(
                any(self._fits_within(option, height - 1) for option in self.of(part)) for part in parts
            )
        return self._within[key]

    def _flatten(self, schema: Any, chain: int) -> list[JSON]:
        if schema is False:
            return []
        if type(schema) is not dict or chain > _MAX_CHAIN or self._work > _MAX_WORK:
            return [{}]
        if id(schema) not in self._flat:
            self._flat[id(schema)] = []  # a cycle that passes through no value adds no alternative
            options = [_own_keywords(schema)]
            for group in self._groups(schema, chain + 1):
                merged = (self._merge(left, right) for left in options for right in group if self._work <= _MAX_WORK)
                options = [option for option in merged if option is not None][:_MAX_ALTERNATIVES]
            self._flat[id(schema)] = options
        return self._flat[id(schema)]

    def _groups(self, schema: JSON, chain: int) -> list[list[JSON]]:
        """A value must fit one member of each group."""

        def listed(keyword: str) -> list[Any]:
            return schema[keyword] if type(schema.get(keyword)) is list else []

        def any_of(parts: list[Any]) -> list[JSON]:
            return [option for part in parts for option in self._flatten(part, chain)]

        groups = [any_of([part]) for part in listed("allOf")]
        if type(schema.get("$ref")) is str:
            groups.append(any_of([self._resolve(schema["$ref"])]))
        if listed("anyOf"):
            groups.append(any_of(listed("anyOf")))
        if listed("oneOf"):
            groups.append([_with_tags(option) for option in any_of(listed("oneOf"))])
        if "if" in schema:
            groups.append(any_of([schema.get("else"), self.both(schema["if"], schema.get("then", True))]))
        return groups

    def _resolve(self, reference: str) -> Any:
        """The target of a reference within the root. Any other is read as "anything"."""
        if reference != "#" and not reference.startswith("#/"):
            if self._anchors is None:
                self._anchors = _anchors(self._root)
            return self._anchors.get(reference, True)
        target = self._root
        for step in unquote(reference).split("/")[1:]:
            try:
                target = target[int(step) if type(target) is list else step.replace("~1", "/").replace("~0", "~")]
            except LookupError, TypeError, ValueError:
                return True
        return target

    def _merge(self, left: JSON, right: JSON) -> JSON | None:
        self._work += 1
        merged = {**right, **left}
        for keyword in left.keys() & right.keys():
            ours, theirs = left[keyword], right[keyword]
            self._work += len(ours) + len(theirs) if type(ours) in (list, dict) and type(theirs) is type(ours) else 1
            if keyword == "properties":
                shared = {name: self.both(ours[name], theirs[name]) for name in ours if name in theirs}
                merged[keyword] = {**ours, **theirs, **shared}
            elif keyword in ("items", "additionalProperties", "propertyNames"):
                merged[keyword] = self.both(ours, theirs)
            elif keyword in _STRICTER:
                merged[keyword] = _STRICTER[keyword](ours, theirs)
        return None if [] in (merged.get("type"), merged.get("enum")) else merged


def _own_keywords(schema: JSON) -> JSON:
    own = {keyword: value for keyword, value in schema.items() if type(value) in _EXPECTED.get(keyword, ())}
    own |= {keyword: max(own[keyword], 0) for keyword in own.keys() & _COUNTS}
    declared = schema.get("type")
    if kinds := [kind for kind in (declared if type(declared) is list else [declared]) if kind in _TYPES]:
        own["type"] = list(dict.fromkeys(kinds))
    if "const" in schema:
        own["enum"] = [schema["const"]]
    if "required" in own:
        own["required"] = [name for name in own["required"] if type(name) is str]
    if type(schema.get("items")) is list:  # a tuple, before draft 2020-12
        own["prefixItems"], own["items"] = schema["items"], schema.get("additionalItems", True)
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if schema.get(flag) is True and bound in own:  # draft 4
            own[flag] = own[bound]
    return own


def _types_of(flat: JSON) -> list[str]:
    implied = (kind or "string" for kind, keywords in _KEYWORDS.items() if not flat.keys().isdisjoint(keywords))
    kinds: list[str] = flat.get("type") or [next(implied, "string")]
    return kinds[: len(flat["enum"][:1])] if "enum" in flat else kinds


def _with_tags(option: JSON) -> JSON:
    """Requires the constant properties of a `oneOf` branch, since only they may tell it from the others."""
    tags = [name for name, part in option.get("properties", {}).items() if type(part) is dict and "const" in part]
    return {**option, "required": _union(option.get("required", []), tags)} if tags else option


def _anchors(root: Any) -> dict[str, JSON]:
    found, pending = {}, [root]
    while pending:
        part = pending.pop()
        if type(part) is list:
            pending += part
        elif type(part) is dict:
            pending += part.values()
            for keyword, prefix in (("$id", ""), ("$anchor", "#")):
                if type(part.get(keyword)) is str:
                    found[prefix + part[keyword]] = part
    return found


def _union(ours: list[str], theirs: list[str]) -> list[str]:
    return list(dict.fromkeys(ours + theirs))


def _common_types(ours: list[str], theirs: list[str]) -> list[str]:
    def allows(kinds: list[str], kind: str) -> bool:
        return kind in kinds or (kind == "integer" and "number" in kinds)

    return [kind for kind in _union(ours, theirs) if allows(ours, kind) and allows(theirs, kind)]


def _common_members(ours: list[Any], theirs: list[Any]) -> list[Any]:
    allowed = set(map(encode, theirs))
    return [member for member in ours if encode(member) in allowed]


def _common_multiple(ours: float, theirs: float) -> float:
    a, b = Fraction(str(ours)), Fraction(str(theirs))
    multiple = Fraction(lcm(a.numerator, b.numerator), gcd(a.denominator, b.denominator))
    return float(multiple) if multiple < 2**53 else ours


_STRICTER: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(("minimum", "exclusiveMinimum", *(f"min{size}" for size in _SIZES)), max),
    **dict.fromkeys(("maximum", "exclusiveMaximum", *(f"max{size}" for size in _SIZES)), min),
    "type": _common_types,
    "enum": _common_members,
    "multipleOf": _common_multiple,
    "required": _union,
    "uniqueItems": operator.or_,
}
