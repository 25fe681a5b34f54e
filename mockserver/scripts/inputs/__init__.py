"""Made-up tool inputs. They are given to users' real tools, so being harmless comes before being valid."""

from stopreason.scripts.inputs.defined_tools import call_target, is_client_tool
from stopreason.scripts.inputs.texts import marker_text
from stopreason.scripts.inputs.tool_calls import edge_inputs, invalid_inputs, sample_input, sample_value
from stopreason.scripts.inputs.validation import schema_error

__all__ = [
    "call_target",
    "edge_inputs",
    "invalid_inputs",
    "is_client_tool",
    "marker_text",
    "sample_input",
    "sample_value",
    "schema_error",
]
