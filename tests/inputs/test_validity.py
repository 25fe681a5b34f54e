import json

import jsonschema_rs
import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from stopreason.scripts.inputs import edge_inputs, invalid_inputs, marker_text, sample_input, sample_value, schema_error
from stopreason.strategies.schema_values import tool_inputs
from tests.inputs.schemas import FLAG, INTEGER, SCHEMAS, TEXT, assert_harmless, object_of, satisfiable_schemas, tool_of
from tests.shared import exchanges, needs_corpus

QUICK = settings(derandomize=True, database=None, deadline=None)


def check(schema, marker=0):
    validator = jsonschema_rs.validator_for(schema, validate_formats=True, offline=True)
    tool = tool_of(schema)
    edges = edge_inputs(tool, marker)
    assert edges
    for value in (sample_value(schema, marker), sample_input(tool, marker), *edges):
        validator.validate(value)
        assert_harmless(value)
    for value in invalid_inputs(tool, marker):
        assert not validator.is_valid(value) or f"{marker_text(marker)}_note" in value
        assert_harmless(value)


@pytest.mark.parametrize("name", SCHEMAS)
def test_inputs_are_valid_and_harmless(name):
    for marker in (0, 1, 7, 123, 10**6):
        check(SCHEMAS[name], marker)


@settings(QUICK, max_examples=150)
@given(satisfiable_schemas, st.integers(0, 5000), st.data())
def test_inputs_are_valid_and_harmless_for_generated_schemas(schema, marker, data):
    check(schema, marker)
    value = data.draw(tool_inputs(schema))
    assert schema_error(schema, value) is None
    assert_harmless(value)


@needs_corpus
def test_every_schema_that_the_api_accepted():
    schemas = {}
    for record in exchanges():
        request = record["request"]
        if record["status"] == 200 and isinstance(request, dict):
            output = request.get("output_format") or (request.get("output_config") or {}).get("format") or {}
            for schema in [output.get("schema"), *(tool.get("input_schema") for tool in request.get("tools") or ())]:
                schemas[json.dumps(schema)] = schema
    # `false` fails every schema of type object that compiles.
    usable = [each for each in schemas.values() if each and each.get("type") == "object" and schema_error(each, False)]
    assert len(usable) > 150
    for schema in usable:
        check(schema)


def test_a_sample_is_minimal_and_fresh():
    tool = tool_of(object_of(["limit"], city=TEXT, days=INTEGER, tags={"items": TEXT}, metric=FLAG, limit=INTEGER))
    sample_input(tool)["tags"].clear()
    assert sample_input(tool) == {"city": "sample0x", "days": 1, "tags": ["sample0x"], "metric": False}


def test_a_recursive_sample_stops_at_the_first_repeat():
    leaf = {"label": "sample0x", "children": [], "parent": None}
    assert sample_value(SCHEMAS["Tree"]) == {"label": "sample0x", "children": [leaf], "parent": leaf}


@pytest.mark.parametrize(
    "schema",
    [
        object_of(v=TEXT),
        object_of(v=INTEGER),
        object_of(n=INTEGER),
        object_of(v={"type": "number", "minimum": 0, "maximum": 1}),
        object_of(v={"type": "string", "maxLength": 3}),
        object_of(v={"type": "string", "format": "date"}),
        object_of(v={"type": "string", "pattern": r"^[A-Z]{2}\d$"}),
        object_of(v={"type": "string", "pattern": "^ord_"}),
        object_of(v={"enum": list("bdfhjmpt")}),
        object_of(["loud", "v"], loud=FLAG, v={"anyOf": [TEXT, {"type": "null"}]}),
    ],
)
def test_markers_give_different_inputs(schema):
    assert len({json.dumps(sample_input(tool_of(schema), marker)) for marker in range(8)}) == 8


def test_no_token_is_part_of_another():
    tokens = [marker_text(marker) for marker in range(300)]
    assert all(" ".join(tokens).count(token) == 1 for token in tokens)


def test_edges_reach_each_limit():
    schema = object_of(
        ["note"],
        level={"type": "integer", "minimum": 3, "maximum": 70},
        unit={"enum": ["inch", "foot", "mile"]},
        tags={"type": "array", "items": INTEGER, "maxItems": 4},
        note={"type": ["string", "null"], "maxLength": 40},
    )
    edges = edge_inputs(tool_of(schema), 1)
    assert edges[0].keys() == {"level", "unit", "tags"}
    assert {edge["level"] for edge in edges} >= {3, 70}
    assert {edge["unit"] for edge in edges} >= {"inch", "mile"}
    assert {len(edge["tags"]) for edge in edges} >= {0, 4}
    notes = [edge["note"] for edge in edges if "note" in edge]
    assert None in notes
    assert any(note and len(note) == 40 for note in notes)
    assert any(note and not note.isascii() for note in notes)


def test_invalid_inputs_have_one_mistake_each():
    schema = object_of(
        ["unit", "tags"], days=INTEGER, unit={"enum": ["inch", "foot"]}, tags={"items": TEXT, "type": "array"}
    )
    assert invalid_inputs(tool_of(schema)) == [
        {},
        {"days": 1, "sample0x_note": "sample0x"},
        {"days": "1"},
        {"days": 1, "unit": "sample0x"},
        {"days": 1, "tags": '["sample0x"]'},
    ]


def test_schema_error_is_one_short_line():
    assert schema_error(object_of(a={"items": INTEGER}), {"a": ["x"]}) == 'a.0: "x" is not of type "integer"'
    error = schema_error(INTEGER, "line\n" * 1000)
    assert len(error) < 210
    assert error.endswith('is not of type "integer"')
    assert schema_error({"type": "dict"}, 1) is None


def test_the_strategy_explores_and_shrinks():
    strategy = tool_inputs(tool_of(object_of(["tags", "loud"], city=TEXT, tags={"items": INTEGER}, loud=FLAG)))
    assert find(strategy, lambda _: True, settings=QUICK) == {"city": "sample0x"}
    assert find(strategy, lambda value: value.get("loud"), settings=QUICK) == {"city": "sample0x", "loud": True}
    assert find(strategy, lambda value: value.get("tags") == [], settings=QUICK) == {"city": "sample0x", "tags": []}


@pytest.mark.parametrize("name", ["Everything", "Tree", "Sum", "zod", "oneOf by required", "overlapping oneOf"])
def test_every_draw_fits(name):
    @settings(QUICK, max_examples=30)
    @given(tool_inputs(SCHEMAS[name]))
    def fits(value):
        assert schema_error(SCHEMAS[name], value) is None
        assert_harmless(value)

    fits()


def test_the_strategy_says_when_nothing_harmless_fits():
    with pytest.raises(InvalidArgument, match="no harmless value"):
        tool_inputs(object_of(path={"type": "string", "pattern": "^/etc/"}))
