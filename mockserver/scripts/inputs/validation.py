"""Whether a value fits a schema. Nothing outside the schema is ever read."""

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NoReturn

lazy import jsonschema_rs

from stopreason.protocol.jsontext import decode, encode

if TYPE_CHECKING:
    from jsonschema_rs import Validator


_LARGE_SCHEMA_BYTES = 32 * 1024
_MAX_MESSAGE = 200


def per_schema[T](build: Callable[[bytes], T]) -> Callable[[Any], T]:
    """Memoises on a schema's JSON text. Only a few large schemas are kept, which bounds the memory."""
    small, large = lru_cache(maxsize=1024)(build), lru_cache(maxsize=8)(build)

    def look_up(schema: Any) -> T:
        text = encode(schema)
        return small(text) if len(text) < _LARGE_SCHEMA_BYTES else large(text)

    return look_up


def schema_error(schema: Any, value: Any) -> str | None:
    """Why the value fails, in one line. `None` if it fits, or if the schema cannot be compiled."""
    validator = validator_of(schema)
    if validator is None or validator.is_valid(value):
        return None
    line = " ".join(_explain(schema, value).split())
    # The message quotes the value first and gives the reason last.
    return line if len(line) <= _MAX_MESSAGE else f"{line[: _MAX_MESSAGE // 2]}…{line[-_MAX_MESSAGE // 2 :]}"


def _explain(schema: Any, value: Any) -> str:
    try:
        if validator := _explainer_of(schema):
            validator.validate(value)
    except jsonschema_rs.ValidationError as error:
        in_union = error.schema_path[-1:] == ["not"]
        reason = f"{encode(error.instance).decode()} is not in any allowed form" if in_union else error.message
        where = ".".join(map(str, error.instance_path))
        return f"{where}: {reason}" if where else reason
    return "the value does not fit the schema"


@per_schema
def _explainer_of(text: bytes) -> Validator | None:
    return validator_of(_opaque_unions(decode(text)))


def _opaque_unions(part: Any) -> Any:
    """Negates each union twice. A failed union otherwise collects every branch's errors, at exponential cost."""
    if type(part) is list:
        return [_opaque_unions(item) for item in part]
    if type(part) is not dict:
        return part
    copy = {keyword: _opaque_unions(value) for keyword, value in part.items()}
    for keyword in ("anyOf", "oneOf"):
        if type(copy.get(keyword)) is list:
            copy["allOf"] = [*copy.get("allOf", ()), {"not": {"not": {keyword: copy.pop(keyword)}}}]
    return copy


def _refuse(uri: str) -> NoReturn:
    raise LookupError(f"{uri} is outside the schema")


@per_schema
def validator_of(text: bytes) -> Validator | None:
    try:
        return jsonschema_rs.validator_for(decode(text), retriever=_refuse, validate_formats=False)
    except ValueError, jsonschema_rs.ReferencingError:
        return None
