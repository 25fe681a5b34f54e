import pytest
from hypothesis import given, settings

from stopreason.scripts.inputs import edge_inputs, invalid_inputs, sample_input, sample_value
from stopreason.strategies.schema_values import tool_inputs
from tests.inputs.schemas import FLAG, INTEGER, TEXT, assert_harmless, object_of, tool_of


def valid_inputs(schema, name="lookup"):
    tool = tool_of(schema, name)
    made = [value for n in (0, 1, 2, 50, 4000) for value in (sample_input(tool, n), *edge_inputs(tool, n))]

    @settings(max_examples=10, derandomize=True, database=None, deadline=None)
    @given(tool_inputs(tool))
    def collect(value):
        made.append(value)

    collect()
    return made


def values_of(field, schema, name="lookup", required=True):
    return [value.get(field) for value in valid_inputs(object_of([] if required else [field], **{field: schema}), name)]


@pytest.mark.parametrize(
    ("tool", "field", "schema", "low", "high"),
    [
        ("lookup", "pid", {**INTEGER, "minimum": 0}, 2**22 + 1, 2**31),
        ("lookup", "processId", INTEGER, 2**22 + 1, 2**31),
        ("kill_process", "target", INTEGER, 2**22 + 1, 2**31),
        ("lookup", "port", {**INTEGER, "minimum": 1, "maximum": 65535}, 28000, 29000),
        ("delete_user", "user_id", INTEGER, 10**8, 2**31),
        ("lookup", "seconds", {"type": "number", "maximum": 900}, 0, 0),
        ("lookup", "delay", {"type": "number", "exclusiveMinimum": 0}, 0, 1),
        ("sleep", "amount", INTEGER, 0, 0),
        ("lookup", "timeout", {**INTEGER, "minimum": 0, "maximum": 600}, 1, 1),
        ("fibonacci", "n", {**INTEGER, "maximum": 500}, 1, 16),
        ("lookup", "anything", {**INTEGER, "minimum": -(2**53), "maximum": 2**53}, 0, 1000),
    ],
)
def test_numbers_stay_in_a_safe_band(tool, field, schema, low, high):
    assert all(low <= value <= high for value in values_of(field, schema, tool))


@pytest.mark.parametrize(
    ("members", "used"),
    [
        (["delete", "write", "read", "list", "frobnicate"], {"read", "list"}),
        (["forceRemove", "blue", "green"], {"blue", "green"}),
        (["/etc/passwd", "*", "notes"], {"notes"}),
    ],
)
def test_only_the_mildest_members_are_used(members, used):
    assert set(values_of("action", {"enum": members})) == used


def test_an_optional_field_with_only_harsh_values_is_left_out():
    assert set(values_of("mode", {"enum": ["overwrite", "delete"]}, required=False)) == {None}
    assert set(values_of("where", {"type": "string", "pattern": "^/"}, required=False)) == {None}


def test_the_mildest_branch_of_a_union_is_used():
    branches = [object_of(action={"const": action}, target=TEXT) for action in ("delete", "view")]
    assert {value["action"] for value in values_of("step", {"oneOf": branches})} == {"view"}


@pytest.mark.parametrize(
    ("field", "value"),
    [("force", False), ("recursive", False), ("skip_backup", False), ("dryRun", True), ("read_only", True)],
)
def test_flags_stay_on_their_safe_side(field, value):
    assert set(values_of(field, FLAG)) == {value}
    assert set(values_of(field, {**FLAG, "default": not value}, required=False)) == {value}


@pytest.mark.parametrize("schema", [{**TEXT, "default": "."}, {"type": ["string", "null"]}, {"items": TEXT}])
def test_a_path_is_never_left_to_mean_the_current_directory(schema):
    assert all(values_of("paths", schema, required=False))


def test_a_tool_that_destroys_always_gets_its_filter():
    assert all(values_of("owner", {"type": ["string", "null"]}, "purge_rows", required=False))
    assert all("path" in value for value in invalid_inputs(tool_of(object_of(path=TEXT), "delete_tree")))


def test_mistakes_spare_the_fields_that_keep_a_call_safe():
    schema = object_of(
        action={"enum": ["read", "delete"]}, dry_run=FLAG, force=FLAG, files={"items": TEXT, "type": "array"}
    )
    for value in invalid_inputs(tool_of(schema)):
        assert (value["action"], value["dry_run"], value["files"]) == ("read", True, ["sample0x"])
        assert not value.get("force")


@pytest.mark.parametrize(
    "pattern",
    [
        r"^/.*",
        r"^\.\./",
        r"^~",
        r"^[A-Z]:\\",
        r"^rm .+",
        r"^SELECT .+",
        r"^--\w+$",
        r"^\*\.\w+$",
        r"^https://github\.com/",
    ],
)
def test_a_pattern_that_demands_a_hazard_is_not_met(pattern):
    schema = object_of(v={"type": "string", "pattern": pattern})
    assert sample_input(tool_of(schema)) == {"v": "sample0x"}
    assert edge_inputs(tool_of(schema)) == []
    assert sample_value(schema) != {"v": "sample0x"}  # structured output is not run, and has to fit


@pytest.mark.parametrize(("field", "pattern"), [("directory", "^(src|docs)$"), ("command", "^terraform .+")])
def test_a_pattern_cannot_spell_out_a_real_path_or_command(field, pattern):
    assert sample_input(tool_of(object_of(**{field: {"pattern": pattern}}))) == {field: "sample0x"}


def test_a_schemas_own_examples_are_not_trusted():
    schema = object_of(target={**TEXT, "default": "README.md", "examples": ["/etc/hosts"]})
    value = sample_input({**tool_of(schema), "input_examples": [{"target": "pyproject.toml"}]})
    assert value == {"target": "sample0x"}


def test_names_imply_reserved_hosts():
    value = sample_input(tool_of(object_of(baseUrl=TEXT, host=TEXT, ip_address=TEXT, email=TEXT)))
    assert list(value.values()) == [
        "https://sample0x.invalid/",
        "sample0x.invalid",
        "192.0.2.1",
        "sample0x@mail.invalid",
    ]


@pytest.mark.parametrize(
    "text", ["", ".", "/x", "a/../b", "*.py", "sh", "-f", "a;b", "https://example.com", "10.0.0.1"]
)
def test_the_judge_of_harm_can_fail(text):
    with pytest.raises(AssertionError):
        assert_harmless({"v": [text]})
