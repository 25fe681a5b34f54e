"""The `tool_inputs` strategy."""

from typing import Any

from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from stopreason.protocol.jsontext import JSON, plain
from stopreason.scripts.inputs import schema_error
from stopreason.scripts.inputs.source import source_of

_MARKERS = st.integers(0, 999)


def tool_inputs(schema: JSON, *, name: str = "") -> st.SearchStrategy[Any]:
    """Values that fit a tool's `input_schema` and are harmless to run it with. They shrink to the simplest.

    A whole tool definition works too. With the tool's `name`, one such as `delete_rows` gets more careful inputs.
    """
    if "input_schema" in schema:
        schema, name = schema["input_schema"], name or schema.get("name", "")
    source = source_of(schema)
    if error := schema_error(schema, source.sample(name, 0)):
        raise InvalidArgument(f"found no harmless value that fits this schema: {error}")

    @st.composite
    def inputs(draw: st.DrawFn) -> Any:
        marker = draw(_MARKERS)
        value = source.make(lambda _, count: draw(st.integers(0, count - 1)), name, marker)
        if source.fits(value):
            return plain(value)
        value = source.sample(name, marker)
        return value if source.fits(value) else source.sample(name, 0)

    return inputs()
