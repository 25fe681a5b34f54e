"""Turns mismatches of shape into hits, under the most specific rule that covers each."""

import re

from stopreason.rules.shapes import Problem
from stopreason.rules.table import RULES, Found, Hit, Stage, closest, row

_ANY = "{path}: {text}"
_SPECIFIC: dict[str, list[tuple[str, str]]] = {}


def _field_rule(id: str, cause: str, fix: str, instead_of: str = "", at: str = "") -> None:
    row(Stage.FIELDS, id, _ANY, cause, fix)
    for general in instead_of.split():
        _SPECIFIC.setdefault(general, []).append((at, id))


_field_rule("field-required", "`{path}` is missing", "Send `{path}`.")
_field_rule("field-unknown", "the API has no field `{path}`", "Leave it out.")
_field_rule("field-wrong-type", "`{path}` has the wrong JSON type", "Send the type asked for; nothing is coerced.")
_field_rule("field-not-object", "`{path}` is not an object", "Send an object, or leave an optional field out.")
_field_rule("field-wrong-shape", "`{path}` is not an object", "Send an object.")
_field_rule("field-bad-enum", "`{path}` is none of the allowed values", "Send one of the listed values.")
_field_rule("block-type-unknown", "`{path}` has a `type` that the API lacks", "Use one of the listed types.")
_field_rule(
    "tool-result-content-type",
    "a tool result is neither a string nor a list of blocks",
    "Serialise the result, for example with `json.dumps`.",
)
_field_rule(
    "tool-use-input-not-object",
    "a tool call's `input` is not an object",
    "Send `input` back parsed, and `{{}}` for a call without arguments.",
    "field-not-object",
    r"\.tool_use\.input$",
)
_field_rule(
    "thinking-signature-missing",
    "a thinking block lost its signature",
    "Send thinking blocks back whole.",
    "field-required",
    r"\.thinking\.signature$",
)
_field_rule(
    "cache-on-thinking",
    "a thinking block has a cache marker",
    "Put the marker on another block.",
    "field-unknown",
    r"\.(redacted_)?thinking\.cache_control$",
)
_field_rule(
    "cache-ttl-invalid", "a cache marker has an unknown `ttl`", "Use `5m` or `1h`.", "field-bad-enum", r"\.ttl$"
)
_field_rule(
    "system-block-not-text",
    "`system` holds a block that is not text",
    "Move the block to a user message.",
    "field-bad-enum",
    r"^system\.\d+\.type$",
)
_field_rule(
    "tool-type-unknown",
    "a tool has a `type` that the API lacks",
    "Define a custom tool by `name`, `description` and `input_schema`, without `type`.",
    "block-type-unknown",
    r"^tools\.\d+$",
)
_field_rule(
    "tool-schema-missing",
    "a tool has no `input_schema`",
    'Give it one; the smallest is `{{"type": "object"}}`.',
    "field-required",
    r"\.custom\.input_schema$",
)
_WRAP = 'Put `"type": "object"` at the root of the schema, with the arguments as its properties.'
_field_rule("tool-schema-type-missing", "a tool's schema has no `type`", _WRAP, "field-required", r"_schema\.type$")
_field_rule("tool-schema-not-object", "a tool's schema is not an object's", _WRAP, "field-bad-enum", r"_schema\.type$")
_field_rule(
    "image-media-type-invalid",
    "an image has a media type that the API cannot read",
    "Send JPEG, PNG, GIF or WebP, under its exact media type.",
    "field-bad-enum",
    r"\.image\.source\.base64\.media_type$",
)
_field_rule(
    "document-media-type-invalid",
    "a document's media type does not fit its source",
    "Send a PDF as a `base64` source, and anything else as a `text` source of type `text/plain`.",
    "field-bad-enum",
    r"\.document\.source\.\w+\.media_type$",
)

# Names from other APIs and from replies. No beta will add these, so none excuses them.
_MISTAKES = {
    "function": "Define a custom tool by `name`, `description` and `input_schema`, without `type`.",
    "image_url": "Send an `image` block with a `source`.",
    "max_completion_tokens": "Use `max_tokens`.",
    "response_format": "Use `output_config.format`.",
    "stop": "Use `stop_sequences`.",
    "tool_calls": "Send calls as `tool_use` blocks in `content`.",
    "tool_call_id": "Send results as `tool_result` blocks in a user message.",
    "betas": "Send betas in the `anthropic-beta` header.",
    "parsed_output": "Send the SDK's blocks back as they are; it leaves this field out by itself.",
    **dict.fromkeys(("stop_reason", "usage"), "Send back only `role` and `content`, not the whole reply."),
}
_NEWEST_TOOL = "20261101"


def found_of(problem: Problem, prefix: str = "") -> Found | None:
    """`prefix` goes before the path. None for a dated tool type that is newer than any known here."""
    path = prefix + ".".join(map(str, problem.path))
    rule_id = next((id for at, id in _SPECIFIC.get(problem.rule, ()) if re.search(at, path)), problem.rule)
    hit: Hit = {"path": path.rstrip("."), "text": problem.text}
    if (novelty := problem.novelty) is not None:
        if rule_id == "tool-type-unknown" and re.fullmatch(r"\w+_20\d{6}", novelty) and novelty[-8:] > _NEWEST_TOOL:
            return None
        if novelty in _MISTAKES:
            hit["fix"] = _MISTAKES[novelty]
        elif rule_id in (problem.rule, "tool-type-unknown"):
            hit["novelty"], hit["known"] = novelty, problem.known
    return RULES[rule_id], hit


def with_suggestion(hit: Hit) -> Hit:
    likely = "novelty" in hit and closest(hit["novelty"], hit["known"])
    return {**hit, "fix": f"Did you mean `{likely}`?"} if likely else hit
