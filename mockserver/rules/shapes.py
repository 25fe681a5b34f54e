"""A small language for the shapes of JSON, which words each mismatch as the API does. Nothing is coerced."""

from typing import Any, NamedTuple


class Problem(NamedTuple):
    rule: str
    text: str
    path: tuple[str | int, ...] = ()
    unreadable: bool = True  # later rules cannot rely on the value's shape
    novelty: str | None = None  # the unknown key, tag or choice, which a newer API might know
    known: tuple[str, ...] = ()  # what could have stood in its place


type Problems = list[Problem] | None
NOT_OBJECT = Problem("field-not-object", "Input should be an object")
WRONG_SHAPE = Problem("field-wrong-shape", "Input does not match the expected shape.")
_REQUIRED = Problem("field-required", "Field required")


def _wrong_type(kind: str) -> Problem:
    return Problem("field-wrong-type", f"Input should be a valid {kind}")


def _under(step: str | int, problems: list[Problem]) -> list[Problem]:
    return [problem._replace(path=(step, *problem.path)) for problem in problems]


class Shape:
    """By itself, any value at all."""

    plain: type | None = None  # every value of this type fits, which saves a call

    def check(self, value: Any) -> Problems:
        return None


class Scalar(Shape):
    def __init__(self, problem: Problem, *types: type) -> None:
        self.problem, self.types, self.plain = problem, types, types[0]

    def check(self, value: Any) -> Problems:
        return None if type(value) in self.types else [self.problem]


ANY = Shape()
STR = Scalar(_wrong_type("string"), str)
INT = Scalar(_wrong_type("integer"), int)
NUMBER = Scalar(_wrong_type("number"), float, int)
BOOL = Scalar(_wrong_type("boolean"), bool)
DICT = Scalar(NOT_OBJECT, dict)


class OneOf(Shape):
    def __init__(self, *choices: str) -> None:
        self.choices = choices

    def check(self, value: Any) -> Problems:
        if value in self.choices:
            return None
        *others, last = map(repr, self.choices)
        text = f"Input should be {', '.join(others)} or {last}" if others else f"Input should be {last}"
        is_text = type(value) is str
        return [Problem("field-bad-enum", text, (), not is_text, value if is_text else None, self.choices)]


class ListOf(Shape):
    def __init__(self, item: Shape, otherwise: Problem | None = None) -> None:
        self.item, self.otherwise = item, otherwise or _wrong_type("array")

    def check(self, value: Any) -> Problems:
        if type(value) is not list:
            return [self.otherwise]
        found = []
        check = self.item.check
        for index, item in enumerate(value):
            if problems := check(item):
                found += _under(index, problems)
        return found


class Either(Shape):
    """Any value of one JSON type, or else another shape."""

    def __init__(self, plain: type, other: Shape) -> None:
        self.plain, self.other = plain, other

    def check(self, value: Any) -> Problems:
        return None if type(value) is self.plain else self.other.check(value)


class Object(Shape):
    """Optional fields may be null, apart from those in `never_null`."""

    def __init__(
        self,
        required: dict[str, Shape] | None = None,
        optional: dict[str, Shape] | None = None,
        *,
        never_null: tuple[str, ...] = (),
        otherwise: Problem = NOT_OBJECT,
        is_open: bool = False,
    ) -> None:
        self.required = required or {}
        self.fields = self.required | (optional or {})
        self.never_null, self.otherwise, self.is_open = never_null, otherwise, is_open

    def check(self, value: Any) -> Problems:
        if type(value) is not dict:
            return [self.otherwise]
        found = []
        for key in self.required:
            if key not in value:
                found.append(_REQUIRED._replace(path=(key,)))
        fields = self.fields
        unknown = None
        for key, item in value.items():
            shape = fields.get(key)
            if shape is None:
                unknown = True
            elif type(item) is shape.plain or (
                item is None and key not in self.required and key not in self.never_null
            ):
                continue
            elif problems := shape.check(item):
                found += _under(key, problems)
        if unknown and not self.is_open:
            text, known = "Extra inputs are not permitted", tuple(fields)
            found += [Problem("field-unknown", text, (key,), False, key, known) for key in value if key not in fields]
        return found


class OnlyMember(Shape):
    """An object of the one `type` that is allowed. Another type is reported alone, not with its fields."""

    def __init__(self, tag: str, member: Object) -> None:
        self.tag, self.member = Object({"type": OneOf(tag)}, otherwise=WRONG_SHAPE, is_open=True), member

    def check(self, value: Any) -> Problems:
        wrong_tag = self.tag.check(value) or []
        return [problem._replace(unreadable=True) for problem in wrong_tag] or self.member.check(value)


class Tagged(Shape):
    """Objects told apart by `type`. The tag becomes a step of the path."""

    def __init__(self, members: dict[str, Object], default: str | None = None) -> None:
        self.members, self.default = members, default
        for member in members.values():
            member.fields.setdefault("type", STR)

    def check(self, value: Any) -> Problems:
        if type(value) is not dict:
            return [NOT_OBJECT]
        tag = value.get("type")
        if tag is None and (tag := self.default) is None:
            return [_REQUIRED._replace(path=("type",))]
        member = self.members.get(tag) if type(tag) is str else None
        if member is None:
            tags = tuple(sorted(self.members))
            expected = ", ".join(map(repr, tags))
            text = f"Input tag '{tag}' found using 'type' does not match any of the expected tags: {expected}"
            return [Problem("block-type-unknown", text, (), True, str(tag), tags)]
        problems = member.check(value)
        return problems and _under(tag, problems)
