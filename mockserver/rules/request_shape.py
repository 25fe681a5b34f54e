"""Every field that a request can have. A test holds this against the installed SDK's parameter types."""

from stopreason.rules.shapes import (
    ANY,
    BOOL,
    DICT,
    INT,
    NUMBER,
    STR,
    WRONG_SHAPE,
    Either,
    ListOf,
    Object,
    OneOf,
    OnlyMember,
    Problem,
    Scalar,
    Shape,
    Tagged,
)

Fields = dict[str, Shape]

_STRINGS = ListOf(STR)
_CACHE = Tagged({"ephemeral": Object({}, {"ttl": OneOf("5m", "1h"), "scope": STR})})
_CITING = Object({}, {"enabled": BOOL})
_EFFORT = OneOf("low", "medium", "high", "xhigh", "max")
_SPEED = OneOf("standard", "fast")


def _cacheable(required: Fields, **optional: Shape) -> Object:
    return Object(required, {"cache_control": _CACHE, **optional})


def _strings(names: str) -> Fields:
    return dict.fromkeys(names.split(), STR)


def _integers(names: str) -> Fields:
    return dict.fromkeys(names.split(), INT)


# Tools


def _tool(required: Fields, **optional: Shape) -> Object:
    return _cacheable(required, allowed_callers=_STRINGS, defer_loading=BOOL, strict=BOOL, **optional)


def _built_in(name: str, types: str, required: Fields | None = None, **optional: Shape) -> dict[str, Object]:
    return dict.fromkeys(types.split(), _tool({"name": OneOf(name), **(required or {})}, **optional))


_EXAMPLES = ListOf(DICT)
_SCREEN = _integers("display_height_px display_width_px")
_WEB: Fields = {"allowed_domains": _STRINGS, "blocked_domains": _STRINGS, "max_uses": INT, "response_inclusion": STR}
_INPUT_SCHEMA = Object({"type": OneOf("object")}, otherwise=WRONG_SHAPE, is_open=True)
TOOL = Tagged(
    {
        "custom": _tool(
            {"name": STR, "input_schema": _INPUT_SCHEMA},
            type=ANY,
            description=STR,
            eager_input_streaming=BOOL,
            input_examples=_EXAMPLES,
        ),
        **_built_in("bash", "bash_20241022 bash_20250124", input_examples=_EXAMPLES),
        **_built_in("memory", "memory_20250818", input_examples=_EXAMPLES),
        **_built_in("str_replace_editor", "text_editor_20241022 text_editor_20250124", input_examples=_EXAMPLES),
        **_built_in(
            "str_replace_based_edit_tool",
            "text_editor_20250429 text_editor_20250728",
            input_examples=_EXAMPLES,
            max_characters=INT,
        ),
        **_built_in(
            "computer",
            "computer_20241022 computer_20250124 computer_20251124",
            _SCREEN,
            input_examples=_EXAMPLES,
            display_number=INT,
            enable_zoom=BOOL,
        ),
        **_built_in(
            "code_execution",
            "code_execution_20250522 code_execution_20250825 code_execution_20260120 code_execution_20260521",
        ),
        **_built_in(
            "web_search",
            "web_search_20250305 web_search_20260209 web_search_20260318",
            None,
            user_location=Object({"type": OneOf("approximate")}, _strings("city country region timezone")),
            **_WEB,
        ),
        **_built_in(
            "web_fetch",
            "web_fetch_20250910 web_fetch_20260209 web_fetch_20260309 web_fetch_20260318",
            None,
            citations=_CITING,
            max_content_tokens=INT,
            url_sources=DICT,
            use_cache=BOOL,
            **_WEB,
        ),
        **_built_in("advisor", "advisor_20260301", {"model": STR}, caching=_CACHE, max_tokens=INT, max_uses=INT),
        **_built_in("tool_search_tool_bm25", "tool_search_tool_bm25 tool_search_tool_bm25_20251119"),
        **_built_in("tool_search_tool_regex", "tool_search_tool_regex tool_search_tool_regex_20251119"),
        **_built_in("wait", "wait_20261101", max_wait_seconds=INT),
        "browser_toolset_20260801": _cacheable({}, configs=DICT),
        "computer_toolset_20260801": _cacheable({}, configs=DICT),
        "mcp_toolset": _cacheable({"mcp_server_name": STR}, configs=DICT, default_config=DICT, tools=ListOf(DICT)),
    },
    default="custom",
)

# Content blocks


def _citation(required: Fields, title: str) -> Object:
    # Replies name the cited file, and clients send replies back whole.
    return Object({"cited_text": STR, **required}, {title: STR, "file_id": STR})


_CITATION = Tagged(
    {
        "char_location": _citation(_integers("document_index start_char_index end_char_index"), "document_title"),
        "page_location": _citation(_integers("document_index start_page_number end_page_number"), "document_title"),
        "content_block_location": _citation(
            _integers("document_index start_block_index end_block_index"), "document_title"
        ),
        "web_search_result_location": _citation(_strings("encrypted_index url"), "title"),
        "search_result_location": _citation(
            {"source": STR, **_integers("search_result_index start_block_index end_block_index")}, "title"
        ),
    }
)
_TEXT = _cacheable({"text": STR}, citations=ListOf(_CITATION))
_UNTAGGED_TEXT = OnlyMember("text", _TEXT)
_LINKS = {"url": Object({"url": STR}), "file": Object({"file_id": STR})}
_IMAGE_DATA = Object({"data": STR, "media_type": OneOf("image/jpeg", "image/png", "image/gif", "image/webp")})
_IMAGE = _cacheable({"source": Tagged({"base64": _IMAGE_DATA, **_LINKS})}, transformations=DICT)
_TEXT_OR_IMAGES = Either(str, ListOf(Tagged({"text": _TEXT, "image": _IMAGE})))
_DOCUMENT_SOURCE = Tagged(
    {
        "base64": Object({"data": STR, "media_type": OneOf("application/pdf")}),
        "text": Object({"data": STR, "media_type": OneOf("text/plain")}),
        "content": Object({"content": _TEXT_OR_IMAGES}),
        **_LINKS,
    }
)
_USER_BLOCKS = {
    "text": _TEXT,
    "image": _IMAGE,
    "document": _cacheable({"source": _DOCUMENT_SOURCE}, citations=_CITING, context=STR, title=STR),
    "search_result": _cacheable({"content": ListOf(_UNTAGGED_TEXT), "source": STR, "title": STR}, citations=_CITING),
}
_RESULT_BLOCK = Tagged(
    {
        **_USER_BLOCKS,
        "tool_reference": _cacheable({"tool_name": STR}),
        "browser_state": _cacheable({"tabs": ListOf(DICT)}, state_changes=ListOf(DICT)),
    }
)
_NOT_CONTENT = Problem(
    "tool-result-content-type", "`tool_result` content must either be a string or a list of content blocks."
)
_CALL: Fields = {"id": STR, "name": STR, "input": DICT}
_SEARCH_HIT = Object(_strings("type encrypted_content title url"), {"page_age": STR})
_TOOL_REFERENCES = {
    "tool_reference": Object({"name": STR}),
    "mcp_tool_reference": Object(_strings("name server_name")),
    "mcp_toolset_reference": Object({"server_name": STR}),
}
# What the server's own tools returned is the server's to read, so its inside is not judged.
_SERVER_RESULTS = "web_fetch advisor code_execution bash_code_execution text_editor_code_execution tool_search"
BLOCK = Tagged(
    {
        **_USER_BLOCKS,
        "thinking": Object(_strings("thinking signature")),
        "redacted_thinking": Object({"data": STR}),
        "tool_use": _cacheable(_CALL, caller=DICT, toolset_name=STR),
        "tool_result": _cacheable(
            {"tool_use_id": STR},
            content=Either(str, ListOf(_RESULT_BLOCK, _NOT_CONTENT)),
            is_error=BOOL,
            status=OneOf("running", "completed", "failed"),
            toolset_name=STR,
        ),
        "server_tool_use": _cacheable(_CALL, caller=DICT),
        "web_search_tool_result": _cacheable(
            {"tool_use_id": STR, "content": Either(dict, ListOf(_SEARCH_HIT))}, caller=DICT
        ),
        **{
            f"{name}_tool_result": _cacheable({"tool_use_id": STR, "content": DICT}, caller=DICT)
            for name in _SERVER_RESULTS.split()
        },
        "mcp_tool_use": _cacheable({**_CALL, "server_name": STR}),
        "mcp_tool_result": _cacheable({"tool_use_id": STR}, content=_TEXT_OR_IMAGES, is_error=BOOL),
        "mcp_tool_listing": Object({"mcp_server_name": STR, "tools": ListOf(DICT)}),
        "container_upload": _cacheable({"file_id": STR}),
        "compaction": _cacheable({}, tool_changes=ListOf(DICT), **_strings("content encrypted_content signature")),
        "tool_addition": _cacheable(
            {"tool": Tagged({**_TOOL_REFERENCES, "tool_definition": Object({"definition": TOOL})})}
        ),
        "tool_removal": _cacheable({"tool": Tagged(_TOOL_REFERENCES)}),
        "fallback": Object({"from": DICT, "to": DICT}, {"trigger": ANY}),
    }
)

_CONTENT = Either(str, ListOf(BLOCK))
MESSAGE = Object({"role": STR, "content": _CONTENT}, otherwise=WRONG_SHAPE)
SYSTEM_MESSAGE = Object(
    {"role": STR},
    {
        "content": _CONTENT,
        "clear_at": OneOf("next_user_message", "never"),
        "output_config": Object({}, {"effort": _EFFORT}),
    },
)

# Settings

_SHOWN: Fields = {
    "display": OneOf("summarized", "omitted", "updates", "titles"),
    "block_binding": Object({}, {"prefix_mismatch_behavior": OneOf("error", "drop_block")}),
}
_THINKING = Tagged(
    {
        "enabled": Object({"budget_tokens": INT}, _SHOWN),
        "adaptive": Object({}, _SHOWN),
        "auto": Object({}, _SHOWN),
        "disabled": Object(),
        "between_tools": Object(),
    }
)
_SERIAL: Fields = {"disable_parallel_tool_use": BOOL}
_FORMAT = Object({"type": OneOf("json_schema"), "schema": DICT})
_TASK_BUDGET = Object({"type": OneOf("tokens"), "total": INT}, {"remaining": INT})
_OUTPUT = Object({}, {"effort": _EFFORT, "format": _FORMAT, "task_budget": _TASK_BUDGET}, otherwise=WRONG_SHAPE)
_AMOUNT = Object({"type": STR, "value": INT})
_EDIT = Tagged(
    {
        "clear_tool_uses_20250919": Object(
            {},
            {
                **dict.fromkeys(("clear_at_least", "keep", "trigger"), _AMOUNT),
                "clear_tool_inputs": Either(bool, _STRINGS),
                "exclude_tools": _STRINGS,
            },
        ),
        "clear_thinking_20251015": Object({}, {"keep": Either(str, Object({"type": STR}, {"value": INT}))}),
        "compact_20260112": Object({}, {"instructions": STR, "pause_after_compaction": BOOL, "trigger": _AMOUNT}),
    }
)
_FALLBACK = Object(
    {"model": STR}, {"max_tokens": INT, "output_config": _OUTPUT, "speed": _SPEED, "thinking": _THINKING}
)
_MCP_SERVER = Object(
    {"type": OneOf("url"), "name": STR, "url": STR}, {"authorization_token": STR, "tool_configuration": DICT}
)

# In the order in which the API reports them.
FIELDS: Fields = {
    "model": STR,
    "tool_choice": Tagged(
        {
            "auto": Object({}, _SERIAL),
            "any": Object({}, _SERIAL),
            "tool": Object({"name": STR}, _SERIAL),
            "none": Object(),
        }
    ),
    "tools": ListOf(TOOL),
    "messages": Scalar(Problem("field-wrong-type", "Input should be a valid array"), list),
    "system": Either(str, ListOf(_UNTAGGED_TEXT)),
    "thinking": _THINKING,
    "output_config": _OUTPUT,
    "cache_control": _CACHE,
    "max_tokens": INT,
    "metadata": Object({}, {"user_id": STR}, otherwise=WRONG_SHAPE),
    "stop_sequences": _STRINGS,
    "temperature": NUMBER,
    "service_tier": OneOf("auto", "standard_only"),
    "top_k": INT,
    "top_p": NUMBER,
    "stream": BOOL,
    "container": Either(str, Object({}, {"id": STR, "skills": ListOf(DICT)})),
    "inference_geo": STR,
    "billing_policy": DICT,
    "compaction": Object({"type": OneOf("summarize")}, {"instructions": STR}),
    "context_management": Object({}, {"edits": ListOf(_EDIT)}),
    "diagnostics": Object({}, {"previous_message_id": STR}),
    "fallback_credit_token": Either(str, Object({"token": STR}, {"mode": STR})),
    "fallbacks": Either(str, ListOf(_FALLBACK)),
    "mcp_servers": ListOf(_MCP_SERVER),
    "output_format": _FORMAT,
    "resumption": Tagged({"enabled": Object({}, {"token": STR}), "disabled": Object()}),
    "server_timeout_minutes": INT,
    "speed": _SPEED,
    "thread": Tagged({"create": Object(), "continue": Object({}, {"previous_message_id": STR})}),
}
_NEVER_NULL = ("system", "tools", "stream", "temperature", "top_k", "top_p", "tool_choice", "thinking")
SETTINGS, COUNT_SETTINGS = (
    Object({name: FIELDS[name] for name in required}, FIELDS, never_null=_NEVER_NULL)
    for required in (("model", "messages", "max_tokens"), ("model", "messages"))
)
