import json
import socket

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stopreason.scripts.inputs import edge_inputs, invalid_inputs, sample_input, sample_value, schema_error
from tests.inputs.schemas import INTEGER, TEXT, object_of, tool_of


def ref(index):
    return {"$ref": f"#/$defs/d{index}"}


def chain(length, link, end=INTEGER):
    definitions = {f"d{index}": link(ref(index + 1)) for index in range(length)}
    return {**object_of(v=ref(0)), "$defs": {**definitions, f"d{length}": end}}


def survives(schema):
    tool = tool_of(schema)
    inputs = [sample_input(tool), *edge_inputs(tool), *invalid_inputs(tool)]
    assert all(type(value) is dict for value in inputs)
    assert len(json.dumps([sample_value(schema), inputs], allow_nan=False)) < 30_000_000
    assert "\n" not in (schema_error(schema, {"v": "text"}) or "")


ODD = {
    "long text": object_of(v={"minLength": 10**12}),
    "many items": object_of(v={"minItems": 10**12, "items": {"minItems": 10**12, "items": {"minLength": 10**9}}}),
    "many keys": object_of(v={"minProperties": 10**12}),
    "many unions": object_of(v={"minItems": 10**6, "items": {"anyOf": [{"enum": list(range(2000))}] * 50}}),
    "too few to be unique": object_of(v={"minItems": 9, "uniqueItems": True, "items": {"enum": [1]}}),
    "reference to itself": {"$ref": "#"},
    "endless": object_of(v={"$ref": "#"}),
    "long chain": chain(3000, lambda next_one: next_one),
    "deep": chain(300, lambda next_one: object_of(v=next_one)),
    "deep unions": chain(38, lambda next_one: object_of(v={"anyOf": [next_one, {"items": next_one, "minItems": 1}]})),
    "doubling object": chain(30, lambda next_one: object_of(a=next_one, b=next_one)),
    "doubling allOf": chain(40, lambda next_one: {"allOf": [next_one, next_one]}),
    "doubling anyOf": chain(40, lambda next_one: {"anyOf": [next_one, next_one]}),
    "product of unions": {"allOf": [{"anyOf": [{"required": [f"a{n}"]}, {"required": [f"b{n}"]}]} for n in range(40)]},
    "repeats": object_of(v={"pattern": "^((a{999}){999}){999}$"}, w={"pattern": "^(a+)+(?=b)$", "minLength": 90}),
    "bad pattern": object_of(v={"pattern": "(["}, w={"pattern": "(" * 900 + ")" * 900}, x={"pattern": r"\ud800"}),
    "extreme numbers": object_of(v={"minimum": 1e308, "multipleOf": 1e-308}, w={"minimum": 5, "maximum": 1}),
    "negative length": object_of(v={"maxLength": -1e300}),
    "nothing fits": object_of(v=False, w={"enum": []}),
}


@pytest.mark.parametrize("name", ODD)
def test_an_odd_schema_gets_a_best_effort(name):
    survives(ODD[name])


KEYWORDS = st.sampled_from(
    """type enum const properties required items prefixItems contains minContains anyOf oneOf allOf not if then else
    $ref pattern format minimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems uniqueItems
    minProperties maxProperties patternProperties propertyNames additionalProperties dependentRequired default
    examples v""".split()  # noqa: SIM905
)
SCRAPS = st.sampled_from(
    [None, True, False, 0, -1, 2, 0.5, 1e300, "", "#", "#/items", "v", "object", "array", "integer"]
)
JUNK = st.recursive(SCRAPS, lambda part: st.lists(part, max_size=3) | st.dictionaries(KEYWORDS, part), max_leaves=12)


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(st.dictionaries(KEYWORDS, JUNK))
def test_keywords_with_any_values_never_raise(schema):
    survives(schema)
    survives(object_of(v=schema))


def test_a_wide_schema_is_filled_in_whole():
    schema = object_of(**{f"field{index}": TEXT for index in range(5000)})
    assert schema_error(schema, sample_input(tool_of(schema))) is None


def test_a_reference_never_reads_a_file_or_calls_out(tmp_path):
    target = tmp_path / "schema.json"
    target.write_text(json.dumps(INTEGER))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        for address in (target.as_uri(), f"http://127.0.0.1:{listener.getsockname()[1]}/schema.json"):
            assert schema_error({"$ref": address}, "text") is None
            assert schema_error({"$schema": address}, "text") is None
            assert sample_value({"$ref": address}) == "sample0x"
        with pytest.raises(BlockingIOError):
            listener.accept()
