"""Makes one value for a schema, asking a `Choose` at each decision."""

from typing import Any, NamedTuple

from stopreason.protocol.jsontext import JSON, encode
from stopreason.scripts.inputs.choices import Choose, pick
from stopreason.scripts.inputs.hazards import HARSH, NEUTRAL, Field, harshness, is_hazardous
from stopreason.scripts.inputs.numbers import make_number
from stopreason.scripts.inputs.shapes import MAX_HEIGHT, Shapes
from stopreason.scripts.inputs.texts import make_text, marker_text

MAX_PARTS = 20_000  # past this many parts, a value is left unfinished
_ROOMY_PARTS = 1000  # past this many, or this depth, it gets only what its schema requires
_ROOMY_DEPTH = 6
_LONGEST_EDGE = 20
_TEXT: JSON = {"type": "string"}


class _Place(NamedTuple):
    field: Field
    marker: int
    parents: tuple[int, ...] = ()  # the ids of the shapes around it
    lean: bool = False


class Maker:
    """`tool` is the name of the tool that will get the value, or `None` if no tool will.

    If a schema allows only hazardous text, a tool gets a harmless token although that breaks the schema.
    With `seek_marker`, optional properties are added until one shows the marker.
    """

    def __init__(self, shapes: Shapes, choose: Choose, tool: str | None, seek_marker: bool = False) -> None:
        self._shapes, self._choose, self._tool, self._seek_marker = shapes, choose, tool, seek_marker
        self.parts = 0
        self.marked = False  # some part depends on the marker
        self._regrets = 0  # parts that would be better left out

    def make(self, schema: Any, marker: int) -> Any:
        return self._value(schema, _Place(Field(tool=self._tool or ""), marker))

    def _value(self, schema: Any, place: _Place) -> Any:
        self.parts += 1
        if self.parts > _ROOMY_PARTS or len(place.parents) >= _ROOMY_DEPTH:
            place = place._replace(lean=True)
        shape = self._shape(schema, place) if self.parts <= MAX_PARTS and len(place.parents) < MAX_HEIGHT else None
        if shape is None:
            self._regrets += 1
            return None
        if "description" in shape:
            place = place._replace(field=place.field._replace(description=shape["description"][:300]))
        if "enum" in shape:
            return self._member(shape, place)
        kind = shape["type"]
        if kind in ("object", "array"):
            # Each reference to a definition has its own shape, but they share its properties.
            identity = id(shape.get("properties", shape))
            lean = place.lean or (identity in place.parents and not self._choose("recurse", 2))
            inside = _Place(place.field, place.marker, (*place.parents, identity), lean)
            return self._object(shape, inside) if kind == "object" else self._array(shape, inside)
        if kind == "string":
            return self._text(shape, place)
        if kind == "boolean":
            return pick(self._choose, "flag", place.field.booleans)
        if kind == "null":
            return None
        number, varies = make_number(shape, place.field, place.marker, self._choose)
        self.marked |= varies
        return number

    def _shape(self, schema: Any, place: _Place) -> JSON | None:
        height = self._shapes.height
        options = [shape for shape in self._shapes.of(schema) if height(shape) < MAX_HEIGHT]
        if len(options) < 2:
            return options[0] if options else None
        self.parts += len(options) // 8
        options.sort(key=lambda shape: (height(shape), shape["type"] == "null"))
        if place.lean:
            options = [shape for shape in options if height(shape) == height(options[0])]
        null = next((shape for shape in options if shape["type"] == "null"), None)
        ranked = [(self._harshness(shape, place.field), shape) for shape in options if shape["type"] != "null"]
        mildest = min((rank for rank, _ in ranked), default=HARSH)
        # To a tool, a null path is likely to mean the current directory.
        if null and (mildest == HARSH or (not self._must_be_given(schema, place.field) and self._choose("null", 2))):
            return null
        return pick(self._choose, "branch", [shape for rank, shape in ranked if rank == mildest])

    def _harshness(self, shape: JSON, field: Field) -> int:
        """That of its mildest member, or for an object, of its tag: `{"action": "delete", …}`."""
        if "enum" in shape:
            self.parts += len(shape["enum"]) // 32
            return min(harshness(member, field) for member in shape["enum"])
        self.parts += len(shape.get("properties", ())) // 32
        tags = [
            self._harshness(options[0], Field(name))
            for name, part in shape.get("properties", {}).items()
            if len(options := self._shapes.of(part)) == 1 and "enum" in options[0]
        ]
        return HARSH if HARSH in tags else min(tags, default=NEUTRAL)

    def _member(self, shape: JSON, place: _Place) -> Any:
        self.parts += len(shape["enum"]) // 32
        ranks = [harshness(member, place.field) for member in shape["enum"]]
        mildest = min(ranks)
        members = [member for member, rank in zip(shape["enum"], ranks, strict=True) if rank == mildest]
        if mildest == HARSH:
            self._regrets += 1
            is_target = place.field.destroys or place.field.is_command
            if is_target and type(members[0]) is str and not members[0].isidentifier() and is_hazardous(members[0]):
                return marker_text(place.marker)
            return members[0]
        index = self._choose("member", len(members) + 1) if len(members) > 1 else 0
        return members[index - 1] if index else members[place.marker % len(members)]

    def _text(self, shape: JSON, place: _Place) -> str:
        text, harmless = make_text(shape, place.field, place.marker, self._choose)
        self.parts += len(text) // 100 + 10 * ("pattern" in shape)
        self.marked = True
        self._regrets += not harmless
        return text if harmless or self._tool is None else marker_text(place.marker)

    def _must_be_given(self, schema: Any, field: Field) -> bool:
        """Whether the tool's own default is likely to be worse than a made-up value."""
        if self._tool is None:
            return False
        for shape in self._shapes.of(schema):
            default = shape.get("default")
            if shape["type"] == "boolean" and (field.protects or (default is True and True not in field.booleans)):
                return True
            if shape["type"] in ("string", "array") and (field.is_path or field.destroys):
                return True
            if shape["type"] == "string" and default and harshness(default, field) == HARSH:
                return True
        return False

    def _object(self, shape: JSON, place: _Place) -> JSON:
        def at(name: str) -> _Place:
            return _Place(Field(name, "", place.field.tool), place.marker, place.parents, place.lean)

        def add(name: str) -> None:
            if name not in value and self.parts <= MAX_PARTS:
                value[name] = self._value(self._shapes.property_schema(shape, name), at(name))

        value: JSON = {}
        properties = shape.get("properties", {})
        least, most = shape.get("minProperties", 0), shape.get("maxProperties", MAX_PARTS)
        self.parts += len(properties) // 8
        for name in shape.get("required", ()):
            add(name)
        for name, schema in properties.items():
            if name in value or len(value) >= most:
                continue
            shallow = not place.lean or all(self._shapes.height(option) == 0 for option in self._shapes.of(schema))
            wanted = len(value) < least or (shallow and self._must_be_given(schema, at(name).field))
            wanted = wanted or (not place.lean and bool(self._choose("optional", 2)))
            if wanted or (self._seek_marker and not self.marked and not place.lean):
                regrets, marked = self._regrets, self.marked
                add(name)
                if self._regrets > regrets or not (wanted or self.marked):
                    value.pop(name, None)
                    self._regrets, self.marked = regrets, marked
        needs = {**shape.get("dependencies", {}), **shape.get("dependentRequired", {})}
        pending = [name for name in value if name in needs]
        while pending:
            others = needs.pop(pending.pop(), None)
            for other in others if type(others) is list else ():
                if type(other) is str:
                    add(other)
                    pending.append(other)
        self._add_entries(value, shape, place)
        return {name: value[name] for name in properties if name in value} | value

    def _add_entries(self, value: JSON, shape: JSON, place: _Place) -> None:
        """Made-up keys, for an object that is used as a map."""
        patterns, extra = shape.get("patternProperties"), shape.get("additionalProperties")
        is_map = not shape.get("properties") and bool(patterns or (type(extra) is dict and extra))
        count = self._size(shape.get("minProperties", 0), shape.get("maxProperties"), int(is_map), is_map, place)
        for index in range(count - len(value)):
            entry = place._replace(marker=place.marker + 1000 * index)
            if patterns:
                key = self._text({"pattern": next(iter(patterns))}, entry)
            else:
                key = self._value(self._shapes.both(_TEXT, shape.get("propertyNames", True)), entry)
            if type(key) is not str or self.parts > MAX_PARTS:
                return
            value[key] = self._value(self._shapes.property_schema(shape, key), entry)

    def _size(self, least: float, most: float | None, usual: int, free: bool, place: _Place) -> int:
        """How many items to make. Unless it is `free` to vary, as few as the schema allows."""
        if place.lean or not free:
            return int(min(least, MAX_PARTS))
        fewest = usual if place.field.is_path or place.field.destroys else 0  # no paths can mean all paths
        size = pick(self._choose, "extent", (usual, fewest, most if most and most <= _LONGEST_EDGE else usual + 2))
        return int(min(max(least, size if most is None else min(size, most)), MAX_PARTS))

    def _array(self, shape: JSON, place: _Place) -> list[Any]:
        prefix = len(shape.get("prefixItems", ()))
        least = max(shape.get("minItems", 0), prefix + shape.get("minContains", 1) if "contains" in shape else 0)
        items: list[Any] = []
        seen: set[bytes] = set()
        repeats = 0
        size = self._size(least, shape.get("maxItems"), prefix or 1, True, place)
        while len(items) < size and repeats < 20 and self.parts <= MAX_PARTS:
            # Items carry the call's own marker unless they must differ.
            shift = len(items) + repeats if shape.get("uniqueItems") else 0
            regrets = self._regrets
            marker = place.marker + 1009 * shift
            item = self._value(self._shapes.item_schema(shape, len(items)), place._replace(marker=marker))
            if self._regrets > regrets and len(items) >= least:
                self._regrets = regrets
                break
            if shape.get("uniqueItems"):
                if encode(item) in seen:
                    repeats += 1
                    continue
                seen.add(encode(item))
            items.append(item)
        return items
