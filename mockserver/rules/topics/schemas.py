"""Schemas that the API compiles to a grammar: output formats and strict tools."""

import re
from collections.abc import Iterator

from stopreason.protocol.jsontext import JSON
from stopreason.rules.options import Options
from stopreason.rules.subschemas import find_cycle, members, reachable
from stopreason.rules.table import Hits, Stage, on_settings

STAGE = Stage.SCHEMAS
_UNSUPPORTED = {
    "integer": ("minimum", "maximum", "multipleOf"),
    "number": ("minimum", "maximum", "multipleOf"),
    "array": ("maxItems",),
}
_DESCRIBE_IT = "Remove it, and state the constraint in the description."
_FEWER = "Make fewer tools strict, or simplify their schemas."


def _has_measured_limits(o: Options) -> bool:
    """The 5.6 models have other limits, which are not known."""
    return o.model.version < 5.6


def _nodes(o: Options) -> Iterator[tuple[str, JSON]]:
    return ((path, node) for path, schema in o.compiled_schemas for node in reachable(schema))


def _types(node: JSON) -> list[str]:
    kinds = node.get("type")
    return [kind for kind in (kinds if type(kinds) is list else [kinds]) if type(kind) is str]


def _patterns(o: Options) -> Iterator[tuple[str, str]]:
    return ((path, node["pattern"]) for path, node in _nodes(o) if type(node.get("pattern")) is str)


@on_settings(
    STAGE,
    "output-format-deprecated",
    "output_format: This field is deprecated. Use 'output_config.format' instead.",
    "`output_format` has moved",
    "Send it as `output_config.format`.",
)
def output_format_deprecated(o: Options) -> Hits:
    if "output_format" in o.fields and o.lacks_beta("structured-outputs-"):
        yield {"path": "output_format"}


@on_settings(
    STAGE,
    "strict-too-many-tools",
    "Too many strict tools ({n}). The maximum number of strict tools supported is 20. Try reducing the number of "
    "tools marked as strict.",
    "over 20 tools are strict",
    "Make fewer tools strict.",
    applies=_has_measured_limits,
)
def strict_too_many_tools(o: Options) -> Hits:
    if (n := sum(path.startswith("tools") for path, _ in o.compiled_schemas)) > 20:
        yield {"n": n}


@on_settings(
    STAGE,
    "schema-recursive",
    "{path}: Invalid schema: Circular reference detected in schema definitions: {cycle}. Self-referencing or "
    "mutually-referencing definitions are not supported.",
    "a strict schema refers to itself",
    "Unroll it to a fixed depth.",
    applies=_has_measured_limits,
)
def schema_recursive(o: Options) -> Hits:
    for path, schema in o.compiled_schemas:
        if cycle := find_cycle(schema):
            yield {"path": path, "cycle": " -> ".join(cycle)}


@on_settings(
    STAGE,
    "schema-object-not-closed",
    "{path}: For 'object' type, 'additionalProperties' must be explicitly set to false",
    "an object in a strict schema allows further properties",
    "Set `additionalProperties: false` on every object.",
    applies=_has_measured_limits,
)
def schema_object_not_closed(o: Options) -> Hits:
    for path, node in _nodes(o):
        if "object" in _types(node) and node.get("additionalProperties") is not False:
            yield {"path": path}


@on_settings(
    STAGE,
    "schema-keyword-unsupported",
    "{path}: For '{type}' type, property '{keyword}' is not supported",
    "a strict schema uses `{keyword}` in a way that cannot be enforced",
    _DESCRIBE_IT,
    applies=_has_measured_limits,
)
def schema_keyword_unsupported(o: Options) -> Hits:
    for path, node in _nodes(o):
        for kind in _types(node):
            yield from ({"path": path, "type": kind, "keyword": k} for k in _UNSUPPORTED.get(kind, ()) if k in node)
        if any(type(value) is bool for value in members(node, "properties").values()):
            yield {"path": path, "type": "object", "keyword": "properties", "fix": "Give every property a type."}


@on_settings(
    STAGE,
    "schema-min-items",
    "{path}: For 'array' type, 'minItems' values other than 0 or 1 are not supported (got: [{least}, {most}])",
    "a strict schema has `minItems` above 1",
    _DESCRIBE_IT,
    applies=_has_measured_limits,
)
def schema_min_items(o: Options) -> Hits:
    for path, node in _nodes(o):
        if type(least := node.get("minItems")) is int and least > 1:
            yield {"path": path, "least": least, "most": node.get("maxItems", "∞")}


@on_settings(
    STAGE,
    "schema-regex-invalid",
    "{path}: Invalid regex in pattern field: {reason}",
    "a pattern in a strict schema has lookaround or unbalanced brackets",
    _DESCRIBE_IT,
    applies=_has_measured_limits,
)
def schema_regex_invalid(o: Options) -> Hits:
    for path, pattern in _patterns(o):
        # Regex dialects differ, so only the structure outside escapes and classes is judged.
        bare = re.sub(r"\[[^]]*(\]|\Z)", lambda match: "x" if match[1] else "[", re.sub(r"\\.", "x", pattern))
        if re.search(r"\(\?<?[=!]", bare):
            yield {"path": path, "reason": "lookaround is not supported"}
        elif "[" in bare or bare.count("(") != bare.count(")"):
            yield {"path": path, "reason": "unbalanced brackets"}


@on_settings(
    STAGE,
    "schema-regex-unsupported",
    "{path}: Unsupported regex feature in pattern field: {reason}",
    "a pattern in a strict schema has a backreference or a word boundary",
    _DESCRIBE_IT,
    applies=_has_measured_limits,
)
def schema_regex_unsupported(o: Options) -> Hits:
    for path, pattern in _patterns(o):
        if escapes := set(re.findall(r"\\(.)", pattern)).intersection("b123456789"):
            yield {"path": path, "reason": f"\\{min(escapes)}"}


@on_settings(
    STAGE,
    "strict-too-many-optional",
    "Schemas contains too many optional parameters ({n}), which would make grammar compilation inefficient. Reduce "
    "the number of optional parameters in your tool schemas (limit: 24).",
    "the strict schemas have over 24 optional parameters in all",
    _FEWER,
    applies=_has_measured_limits,
)
def strict_too_many_optional(o: Options) -> Hits:
    n = 0
    for _, node in _nodes(o):
        required = node["required"] if type(node.get("required")) is list else ()
        n += len(members(node, "properties").keys() - map(str, required))
    if n > 24:
        yield {"n": n}


@on_settings(
    STAGE,
    "strict-too-many-unions",
    "Schemas contains too many parameters with union types ({n} parameters with type arrays or anyOf). This causes "
    "exponential compilation cost. Reduce the number of nullable or union-typed parameters (limit: 16 parameters "
    "with unions).",
    "the strict schemas have over 16 parameters with union types in all",
    _FEWER,
    applies=_has_measured_limits,
)
def strict_too_many_unions(o: Options) -> Hits:
    parameters = (value for _, node in _nodes(o) for value in members(node, "properties").values())
    if (n := sum(type(each) is dict and ("anyOf" in each or len(_types(each)) > 1) for each in parameters)) > 16:
        yield {"n": n}


@on_settings(
    STAGE,
    "schema-nonstandard-keyword",
    None,
    "a strict schema uses `nullable`, which is not JSON Schema and which the 5.6 models refuse",
    'Add `"null"` to `type` instead.',
)
def schema_nonstandard_keyword(o: Options) -> Hits:
    if o.model.between(5.6):
        yield from ({"path": path} for path, node in _nodes(o) if "nullable" in node)
