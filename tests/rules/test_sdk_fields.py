"""The installed SDK can send nothing that the rules do not know."""

import types
import typing
from collections import abc
from typing import get_type_hints

import anthropic.types
import anthropic.types.beta
import pytest
from pydantic import BaseModel
from typing_extensions import is_typeddict

from stopreason.protocol.models import find_model
from stopreason.rules.request_shape import MESSAGE, SETTINGS, SYSTEM_MESSAGE
from stopreason.rules.shapes import Either, ListOf, Object, OneOf, OnlyMember, Tagged

SENT_AS_HEADERS = {"betas", "user_profile_id", "workspace_id"}
SAMPLES = {str: "x", int: 1, float: 0.5, bool: True, dict: {"type": "object"}}


def alternatives(hint):
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return [each for argument in arguments for each in alternatives(argument)]
    return alternatives(arguments[0]) if origin in (typing.Annotated, typing.Required) else [hint]


def fields_of(hint):
    if is_typeddict(hint):
        return get_type_hints(hint)
    if isinstance(hint, type) and issubclass(hint, BaseModel):
        hint.model_rebuild()
        return {field.alias or name: field.annotation for name, field in hint.model_fields.items()}
    return None


def literals(hint):
    return [
        value for each in alternatives(hint) if typing.get_origin(each) is typing.Literal for value in each.__args__
    ]


def gaps(hint, shape, path):
    for each in alternatives(hint):
        origin, fields = typing.get_origin(each) or each, fields_of(each)
        if isinstance(shape, Either):
            kind = dict if fields else str if origin is typing.Literal else origin
            yield from () if kind is shape.plain else gaps(each, shape.other, path)
        elif isinstance(shape, OnlyMember):
            yield from gaps(each, shape.member, path)
        elif fields and isinstance(shape, Tagged):
            for tag in literals(fields["type"]):
                member = shape.members.get(tag)
                yield from gaps(each, member, f"{path}.{tag}") if member else [f"{path}.{tag}"]
        elif fields and isinstance(shape, Object):
            yield from (f"{path}.{name} is not required" for name in shape.required if name not in fields)
            for name, field in fields.items():
                if name in shape.fields:
                    yield from gaps(field, shape.fields[name], f"{path}.{name}")
                elif not shape.is_open and name not in SENT_AS_HEADERS:
                    yield f"{path}.{name}"
        elif origin in (list, abc.Iterable, abc.Sequence) and isinstance(shape, ListOf):
            yield from gaps(each.__args__[0], shape.item, path)
        else:
            values = [{}] if fields else literals(each) or ([SAMPLES[origin]] if origin in SAMPLES else [])
            yield from (f"{path} = {value!r}" for value in values if shape.check(value))


@pytest.mark.parametrize("namespace", [anthropic.types, anthropic.types.beta])
def test_every_field_block_and_tool_type_is_known(namespace):
    params = namespace.message_create_params.MessageCreateParamsStreaming
    found = list(gaps(params, SETTINGS, ""))
    found += gaps(namespace.message_count_tokens_params.MessageCountTokensParams, Object({}, SETTINGS.fields), "")
    for message in alternatives(fields_of(params)["messages"].__args__[0]):
        is_system = literals(fields_of(message)["role"]) == ["system"]
        found += gaps(message, SYSTEM_MESSAGE if is_system else MESSAGE, "messages")
    assert found == []


def test_the_comparison_notices_a_gap():
    shape = Tagged({"auto": Object(), "tool": Object({"name": OneOf("ping")})})
    assert {".auto.disable_parallel_tool_use", ".any", ".tool.name = 'x'"} < set(
        gaps(anthropic.types.ToolChoiceParam, shape, "")
    )


def test_every_model_of_the_sdk_is_in_the_table():
    assert [name for name in literals(anthropic.types.Model) if not find_model(name).between()] == []
