"""For each rule: a request that it refuses, and a near one that is accepted."""

from stopreason.protocol import seals
from tests.rules.build import (
    ADAPTIVE,
    CODE,
    DISABLED,
    ENABLED,
    GONE,
    HAIKU,
    HI,
    HOUR,
    MARK,
    NEW,
    OLD,
    OPUS,
    SEARCH,
    SONNET,
    SONNET_4_6,
    WAIT,
    answered,
    ask,
    assistant,
    closed,
    document,
    image,
    output,
    pdf,
    replied,
    result,
    said,
    search_results,
    server_use,
    system,
    text,
    thought,
    tool,
    use,
    user,
)

THREADS = "message-threads-2026-08-12"
EFFORTS = "mid-conversation-output-config-2026-07-01"
CREATE, CONTINUE = {"type": "create"}, {"type": "continue", "previous_message_id": "msg_1"}
CLEAR_THINKING, CLEAR_TOOLS = {"type": "clear_thinking_20251015"}, {"type": "clear_tool_uses_20250919"}
SUMMARY = {"type": "compaction", "content": "So far.", "signature": "signed"}
FOUND = {"type": "search_result", "source": "s", "title": "T", "content": [text()]}
CITATION = {"type": "web_search_result_location", "cited_text": "x", "encrypted_index": "i", "url": "u", "title": None}
CITED, CITING = text(citations=[CITATION]), document(citations={"enabled": True})
MCP_USE = {"type": "mcp_tool_use", "id": "mcptoolu_1", "name": "n", "server_name": "docs", "input": {}}
MCP_RESULT = {"type": "mcp_tool_result", "tool_use_id": "mcptoolu_1", "content": "x"}
SERVERS = [{"type": "url", "name": "docs", "url": "https://example.com"}]
TOOLSET = {"type": "mcp_toolset", "mcp_server_name": "docs"}
ADD_PING = {"type": "tool_addition", "tool": {"type": "tool_reference", "name": "ping"}}
CODE_ONLY = tool(allowed_callers=[CODE["type"]])
FROM_CODE = [server_use(name="code_execution"), use(caller={"type": CODE["type"], "tool_id": "srvtoolu_1"})]
IN_CODE = {"calls": FROM_CODE, "tools": [CODE, CODE_ONLY], "container": "container_1"}
COMPUTER = {"type": "computer_20251124", "name": "computer", "display_width_px": 1, "display_height_px": 1}
NODE = {"$ref": "#/$defs/Node"}
RECURSIVE = {**closed(head=NODE), "$defs": {"Node": closed(next=NODE)}}
FORCE_PING, ANY_TOOL = {"type": "tool", "name": "ping"}, {"type": "any"}
BOUND = thought(ask(model=OPUS, system="Be brief."))
REDACTED = {"type": "redacted_thinking", "data": seals.redacted_data(ask().request, "msg_1", 0)}
STRING = {"type": "string"}


def varied(make, refused, accepted):
    return make(refused), make(accepted)


def field(name, refused, accepted, **others):
    return varied(lambda value: ask(**{name: value}, **others), refused, accepted)


def on_model(refused, accepted, *history, **fields):
    return varied(lambda model: ask(*history, model=model, **fields), refused, accepted)


def tools(refused, accepted=None, **fields):
    return field("tools", refused, accepted or [tool()], **fields)


def strict(refused, accepted, **fields):
    return varied(lambda value: ask(tools=[tool(schema=closed(x=value), strict=True)], **fields), refused, accepted)


def version(refused):
    return field("headers", {**OLD, "anthropic-version": refused}, NEW)


def with_call(**fields):
    return answered(result(fields.get("id", "a")), calls=[use(**fields)])


def with_result(**fields):
    return answered(result(**fields))


def source(kind, **fields):
    return said({"type": "image", "source": {"type": kind, **fields}})


def many(n, schema):
    return closed(**{f"p{k}": schema for k in range(n)})


def effort_changed(*after):
    change = system(output_config={"effort": "low"})
    fields = {"model": "claude-opus-5", "thinking": DISABLED, "output_config": {"effort": "high"}, "beta": EFFORTS}
    return ask(HI, change, *after, **fields)


CASES = {
    # Headers and models
    "auth-missing": field("headers", {"anthropic-version": "2023-06-01"}, NEW),
    "version-missing": field("headers", {"x-api-key": "key"}, OLD),
    "version-invalid": version("2024-01-01"),
    "version-not-allowed": version("2023-01-01"),
    "beta-unknown": field("beta", "prompt-caching", "not-launched-yet-2027-03-01"),
    "model-empty": on_model("", SONNET),
    "model-unknown": on_model("claude-sonnet-4.6", "claude-sonnet-6"),
    "model-retired": on_model("claude-sonnet-4-5", "claude-opus-4-5"),
    # Fields
    "field-required": field("max_tokens", GONE, 1),
    "field-unknown": varied(lambda extra: ask(user("Hi", **extra)), {"name": "Ann"}, {}),
    "field-needs-beta": field("beta", None, THREADS, thread=CREATE),
    "field-wrong-type": field("max_tokens", 16.0, 16),
    "field-not-object": field("tool_choice", "auto", {"type": "auto"}),
    "field-wrong-shape": field("metadata", "ann", {"user_id": "ann"}),
    "field-bad-enum": field("service_tier", "fast", "auto"),
    "block-type-unknown": varied(said, {"type": "image_url"}, image()),
    "count-tokens-extra-field": field("max_tokens", 1, GONE, endpoint="count_tokens"),
    # Roles and content
    "messages-empty": (ask(messages=[]), ask(messages=[], thread=CONTINUE, beta=THREADS)),
    "messages-too-many": varied(lambda n: ask(*[user("a")] * n), 100_001, 100_000),
    "role-unknown": varied(lambda role: ask({"role": role, "content": "x"}), "tool", "user"),
    "user-content-empty": varied(said, "", "x"),
    "text-empty": varied(lambda words: replied(text(words), "x"), "", " "),
    "text-whitespace": varied(said, " \n", " x\n"),
    "system-text-empty": field("system", [text("")], ""),
    "system-text-whitespace": field("system", " ", [text(" "), text()]),
    "system-block-not-text": field("system", [image()], [text()]),
    "system-role-first": (ask(system("x"), HI), ask(system(output_config={"effort": "low"}), HI, beta=EFFORTS)),
    "system-role-after-assistant": varied(
        lambda last: ask(HI, assistant(server_use(), search_results(), *last), system("x")), ["Done."], []
    ),
    "system-role-before-user": (ask(HI, system("x"), HI), ask(HI, system("x"), assistant("y"), HI)),
    "system-role-unsupported": on_model(SONNET_4_6, SONNET, HI, system("x")),
    "system-role-empty": (ask(HI, system()), ask(HI, system("x"))),
    "system-role-blank-text": varied(lambda words: ask(HI, system("x", words)), " ", "y"),
    "system-role-block-type": varied(lambda block: ask(HI, system(block), tools=[tool()]), image(), ADD_PING),
    "tool-change-outside-system": varied(lambda role: ask(HI, role(ADD_PING), tools=[tool()]), user, system),
    "citations-in-user": varied(lambda headers: said(CITED, headers=headers), NEW, OLD),
    "prefill-unsupported": on_model(SONNET_4_6, HAIKU, HI, assistant("{")),
    "prefill-trailing-whitespace": varied(lambda words: ask(HI, assistant(words), model=HAIKU), "So ", "So"),
    "prefill-with-output-format": varied(
        lambda config: ask(HI, assistant("{"), model=HAIKU, output_config=config), output(closed()), {}
    ),
    # Calls and results
    "tool-result-missing": varied(lambda ids: answered(*map(result, ids), calls=[use(), use("b")]), "a", "ab"),
    "tool-result-not-first": (answered("Here:", result()), answered(result(), "There.")),
    "tool-result-unexpected": (said(result()), answered(result())),
    "tool-result-duplicate": (answered(result(), result()), answered(result())),
    "tool-use-id-duplicate": varied(lambda ids: answered(result(), calls=[*map(use, ids)]), "aa", "a"),
    "tool-use-id-pattern": (with_call(id="functions.f:0"), with_call(id="call_f-0")),
    "tool-use-input-not-object": (with_call(input="{}"), with_call(input={"any": [None]})),
    "tool-use-name-empty": (with_call(name=""), with_call(name="x")),
    "tool-use-name-too-long": (with_call(name="x" * 201), with_call(name="x" * 200)),
    "tool-use-in-user": (said(use()), answered(result())),
    "tool-result-in-assistant": (replied(result()), answered(result())),
    "tool-result-error-empty": (with_result(is_error=True, content=""), with_result(is_error=True)),
    "tool-result-error-not-text": varied(lambda flag: with_result(is_error=flag, content=[image()]), True, False),
    "tool-result-content-type": (with_result(content=18), with_result(content="18")),
    "tool-result-status-with-is-error": (with_result(status="failed", is_error=True), with_result(status="failed")),
    "tool-result-running-without-wait": varied(
        lambda more: answered(result(status="running"), tools=[tool(), *more]), [], [WAIT]
    ),
    "tool-result-toolset-name": varied(
        lambda name: answered(result(toolset_name=name), calls=[use(toolset_name="browser")]), None, "browser"
    ),
    "server-tool-result-missing": (replied(server_use()), replied(server_use(), search_results())),
    "server-tool-not-provided": varied(lambda sent: ask(HI, assistant(server_use()), tools=sent), [], [SEARCH]),
    "server-tool-id-pattern": varied(
        lambda id: ask(HI, assistant(server_use(id)), tools=[SEARCH]), "toolu_1", "srvtoolu_1"
    ),
    "server-tool-id-duplicate": varied(lambda n: replied(*[server_use(), search_results()] * n), 2, 1),
    "search-result-tampered": varied(lambda sent: replied(server_use(), search_results(sent)), "cut", None),
    # Thinking
    "thinking-budget-too-small": field("thinking", {**ENABLED, "budget_tokens": 1023}, ENABLED, model=HAIKU),
    "thinking-budget-not-below-max": field("max_tokens", 1024, 1025, model=HAIKU, thinking=ENABLED),
    "thinking-enabled-unsupported": on_model("claude-opus-4-7", SONNET_4_6, thinking=ENABLED),
    "thinking-adaptive-unsupported": on_model(HAIKU, SONNET_4_6, thinking=ADAPTIVE),
    "thinking-disabled-unsupported": on_model(OPUS, SONNET, thinking=DISABLED),
    "thinking-disabled-use-between-tools": on_model("claude-sonnet-5-5", SONNET, thinking=DISABLED),
    "thinking-between-tools-unsupported": on_model(SONNET, "claude-sonnet-5-5", thinking={"type": "between_tools"}),
    "thinking-forced-tool": field(
        "thinking", ENABLED, ADAPTIVE, model=SONNET_4_6, tools=[tool()], tool_choice=ANY_TOOL
    ),
    "thinking-temperature": field("temperature", 0, 1, model=HAIKU, thinking=ENABLED),
    "thinking-top-p": field("top_p", 0.9, 0.95, model=HAIKU, thinking=ENABLED),
    "thinking-top-k": field("thinking", ENABLED, DISABLED, model=HAIKU, top_k=5),
    "thinking-signature-invalid": varied(replied, thought(signature="invented"), thought()),
    "thinking-signature-missing": varied(replied, {"type": "thinking", "thinking": "Hmm."}, thought()),
    "thinking-block-empty": varied(replied, thought(thinking="", signature=""), thought(thinking="")),
    "redacted-thinking-invalid": varied(replied, {**REDACTED, "data": thought()["signature"]}, REDACTED),
    "thinking-blocks-modified": varied(
        lambda reply: replied(thought(), "x", thought(reply=reply, index=2), "y"), "msg_2", "msg_1"
    ),
    "thinking-prefix-changed": varied(lambda sent: replied(BOUND, model=OPUS, system=sent), "Be long.", "Be brief."),
    "thinking-final-block": varied(lambda end: ask(HI, assistant(thought(), *end), model=HAIKU), [], ["So"]),
    "thinking-in-user": (said(thought()), replied(thought())),
    "effort-unsupported": on_model(HAIKU, "claude-opus-4-5", output_config={"effort": "low"}),
    "effort-level-unsupported": on_model(SONNET_4_6, "claude-opus-4-7", output_config={"effort": "xhigh"}),
    "effort-needs-thinking": field(
        "thinking", DISABLED, ADAPTIVE, model="claude-opus-5", output_config={"effort": "max"}
    ),
    "effort-change-without-thinking": (effort_changed(assistant("x"), HI), effort_changed()),
    "task-budget-too-small": varied(
        lambda total: ask(output_config={"task_budget": {"type": "tokens", "total": total}}), 19_999, 20_000
    ),
    # Tool definitions
    "tool-name-pattern": tools([tool("files.read")], [tool("files-read")]),
    "tool-name-empty": tools([tool("")]),
    "tool-names-duplicate": tools([tool("web_search"), SEARCH], [tool(), SEARCH]),
    "tool-type-unknown": tools([{"type": "function", "function": {}}], [{**SEARCH, "type": "web_search_20270301"}]),
    "tool-type-unsupported": on_model("claude-opus-5-5", SONNET_4_6, tools=[COMPUTER]),
    "tool-schema-missing": tools([{"name": "ping"}]),
    "tool-schema-type-missing": tools([tool(schema={})]),
    "tool-schema-not-object": tools([tool(schema=STRING)]),
    "tool-schema-top-level-combinator": tools(
        [tool(schema={**closed(), "anyOf": [{}]})], [tool(schema=closed(x={"anyOf": [{}]}))]
    ),
    "tool-schema-invalid": tools(
        [tool(schema=closed(x={"required": True}))],
        [tool(schema={**closed(x={"pattern": "(?<=a)\\p{L}"}), "$schema": "http://json-schema.org/draft-07/schema#"})],
    ),
    "tool-property-key-pattern": tools([tool(schema=closed(**{"a[]": {}}))], [tool(schema=closed(**{"a.b": {}}))]),
    "tool-example-invalid": varied(
        lambda x: ask(tools=[tool(schema=closed(x=STRING), input_examples=[{"x": x}])]), 1, "1"
    ),
    "tools-all-deferred": tools([tool(defer_loading=True)], [tool(defer_loading=True), SEARCH]),
    "tool-deferred-with-cache": varied(
        lambda flag: ask(tools=[SEARCH, tool(defer_loading=flag, cache_control=MARK)]), True, False
    ),
    "tool-reference-unknown": varied(
        lambda name: answered(result(content=[{"type": "tool_reference", "tool_name": name}]), tools=[tool()]),
        "pong",
        "ping",
    ),
    "tool-change-unresolved": varied(lambda name: ask(HI, system(ADD_PING), tools=[tool(name)]), "pong", "ping"),
    "tool-choice-unknown-tool": tools(GONE, tool_choice=FORCE_PING),
    "tool-choice-any-without-tools": tools([], tool_choice=ANY_TOOL),
    "tool-choice-forced-unsupported": on_model(OPUS, SONNET, tools=[tool()], tool_choice=ANY_TOOL),
    "web-search-both-domain-lists": varied(
        lambda blocked: ask(tools=[{**SEARCH, "allowed_domains": ["a.com"], "blocked_domains": blocked}]),
        ["b.com"],
        None,
    ),
    # Strict schemas
    "schema-object-not-closed": field("output_config", output({"type": "object"}), output(closed())),
    "schema-keyword-unsupported": strict({"type": "integer", "minimum": 0}, closed(minimum=STRING)),
    "schema-min-items": strict({"type": "array", "minItems": 2}, {"type": "array", "minItems": 1}),
    "schema-recursive": on_model(SONNET, OPUS, output_config=output(RECURSIVE)),
    "schema-regex-invalid": strict({**STRING, "pattern": "a(?=b)"}, {**STRING, "pattern": r"^[(?=\]]\(?(?:a|b)$"}),
    "schema-regex-unsupported": strict({**STRING, "pattern": r"(a)\1"}, {**STRING, "pattern": r"\\1\d"}),
    "strict-too-many-tools": varied(
        lambda n: ask(tools=[tool(f"t{k}", closed(), strict=True) for k in range(n)]), 21, 20
    ),
    "strict-too-many-optional": strict({**many(25, STRING), "required": []}, {**many(25, STRING), "required": ["p0"]}),
    "strict-too-many-unions": strict(many(17, {"anyOf": [STRING]}), many(16, {"type": ["string", "null"]})),
    "schema-nonstandard-keyword": on_model(OPUS, SONNET, output_config=output({**STRING, "nullable": True})),
    "output-format-deprecated": field(
        "beta", None, "structured-outputs-2025-11-13", output_format=output(closed())["format"]
    ),
    "output-format-with-citations": varied(lambda sent: said(sent, output_config=output(closed())), CITING, document()),
    # Caching
    "cache-too-many-breakpoints": varied(
        lambda n: said(*[text(cache_control=MARK)] * n, "x", cache_control=MARK), 4, 3
    ),
    "cache-ttl-order": varied(
        lambda marks: said(text(cache_control=marks[1]), system=[text(cache_control=marks[0])]),
        (MARK, HOUR),
        (HOUR, MARK),
    ),
    "cache-ttl-invalid": field("cache_control", {**MARK, "ttl": "2h"}, HOUR),
    "cache-top-level-ttl-mismatch": varied(lambda top: said(text(cache_control=HOUR), cache_control=top), MARK, HOUR),
    "cache-on-empty-text": varied(lambda words: said(text(words, cache_control=MARK)), "", "x"),
    "cache-on-thinking": (replied(thought(cache_control=MARK)), replied(thought(), text(cache_control=MARK))),
    "cache-inside-tool-result": varied(
        lambda own: with_result(content=[text(cache_control=MARK)], cache_control=own), MARK, None
    ),
    # Sampling and limits
    "sampling-removed": field("headers", NEW, OLD, temperature=1),
    "sampling-deprecated": field("top_p", 1, 0.99),
    "temperature-with-top-p": field("top_p", 1, GONE, model=HAIKU, temperature=1),
    "sampling-range": field("temperature", 1.5, 0, model=HAIKU),
    "top-p-minus-one": field("top_p", -1, 0, model=HAIKU),
    "top-k-range": field("top_k", -2, -1, model=HAIKU),
    "max-tokens-negative": field("max_tokens", -1, 0),
    "max-tokens-above-model-limit": field("max_tokens", 64_001, 64_000, model=HAIKU),
    "max-tokens-zero-stream": field("stream", True, False, max_tokens=0),
    "max-tokens-zero-needs-output": field("endpoint", "batch", "messages", max_tokens=0),
    "prompt-too-long": on_model(HAIKU, SONNET_4_6, user("word " * 300_000)),
    "stop-sequence-empty": field("stop_sequences", [""], ["END"]),
    "stop-sequence-whitespace": field("stop_sequences", ["\n"], ["\nEND"]),
    "stop-sequences-too-long": field("stop_sequences", ["x"] * 2501, ["x"] * 2500),
    "user-id-email": field("metadata", {"user_id": "ann@example.com"}, {"user_id": "@ann"}),
    "user-id-too-long": field("metadata", {"user_id": "x" * 513}, {"user_id": "x" * 512}),
    "inference-geo-invalid": field("inference_geo", "eu", "us"),
    "inference-geo-unsupported": on_model(HAIKU, SONNET_4_6, inference_geo="us"),
    # Images and documents
    "image-media-type-invalid": varied(said, image(media_type="image/jpg"), image()),
    "image-media-type-mismatch": varied(said, image(media_type="image/jpeg"), image()),
    "image-base64-invalid": varied(said, image(data="data:image/png;base64,iVBORw0K"), image()),
    "image-empty": varied(said, image(data=""), image()),
    "image-unreadable": varied(said, image(data="aGVsbG8="), image()),
    "image-too-large": varied(
        lambda n: said(image(data=image()["source"]["data"].ljust(n, "A"))), 10_485_764, 10_485_760
    ),
    "image-dimensions": varied(lambda side: with_result(content=[image(side)]), 8001, 8000),
    "image-dimensions-many": varied(lambda n: said(*[image(2001)] * n), 21, 20),
    "media-too-many": on_model(HAIKU, SONNET, user(*[image()] * 101)),
    "image-in-assistant": (replied(image()), said(image())),
    "media-url-not-https": varied(lambda url: source("url", url=url), "http://example.com", "https://example.com"),
    "file-id-malformed": varied(lambda id: source("file", file_id=id), "cat.png", "file_011"),
    "document-media-type-invalid": varied(said, pdf(media_type="text/csv"), pdf()),
    "pdf-invalid": varied(said, pdf(data="aGVsbG8="), pdf()),
    "pdf-too-many-pages": on_model(HAIKU, SONNET, user(pdf(101))),
    "document-in-assistant": varied(lambda headers: replied(document(), headers=headers), NEW, OLD),
    "citations-mixed": (said(CITING, document()), said(CITING, FOUND)),
    "search-result-in-assistant": (replied(FOUND), said(FOUND)),
    # MCP and containers
    "mcp-server-unreferenced": tools([], [TOOLSET], mcp_servers=SERVERS, beta="mcp-client-2025-11-20"),
    "mcp-toolset-unknown-server": tools([TOOLSET, TOOLSET], [TOOLSET], mcp_servers=SERVERS),
    "mcp-tool-result-missing": (replied(MCP_USE), replied(MCP_USE, MCP_RESULT)),
    "container-without-code-execution": tools([tool()], [CODE_ONLY], container="container_1"),
    "container-required": (answered(result(), **IN_CODE | {"container": GONE}), answered(result(), **IN_CODE)),
    "programmatic-unsupported": on_model(HAIKU, SONNET, tools=[{**SEARCH, "type": "web_search_20260209"}]),
    "programmatic-results-only": (answered(result(), "Go on.", **IN_CODE), answered(result(), **IN_CODE)),
    "programmatic-tool-choice": tools([CODE_ONLY], tool_choice=FORCE_PING),
    "programmatic-recursive-schema": tools([{**CODE_ONLY, "input_schema": RECURSIVE}], [tool(schema=RECURSIVE)]),
    # Threads and context management
    "thread-create-only-field": field("thread", CONTINUE, CREATE, system="x", beta=THREADS),
    "thread-too-many-breakpoints": varied(
        lambda n: ask(system=[text(cache_control=MARK)] * n, thread=CREATE, beta=THREADS), 5, 4
    ),
    "thread-unsupported-feature": varied(
        lambda keep: ask(context_management={"edits": [{**CLEAR_THINKING, "keep": keep}]}, thread=CREATE, beta=THREADS),
        None,
        "all",
    ),
    "clear-thinking-needs-thinking": on_model(SONNET_4_6, SONNET, context_management={"edits": [CLEAR_THINKING]}),
    "context-edit-invalid": field(
        "context_management", {"edits": [CLEAR_TOOLS, CLEAR_THINKING]}, {"edits": [CLEAR_THINKING, CLEAR_TOOLS]}
    ),
    "compaction-rejected": (replied(SUMMARY), ask(assistant(SUMMARY), HI)),
}

# What speaks once the rule is waived, where the refused request has a second fault by its nature.
NEXT_TO_SPEAK = {"cache-on-empty-text": ["text-empty"], "programmatic-results-only": ["server-tool-result-missing"]}

PAUSED = ask(HI, assistant(thought(ask(model=OPUS, tools=[SEARCH])), server_use()), model=OPUS, tools=[SEARCH])
RESUME = {"type": "enabled", "token": "token"}
DEFINE_PING = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tool()}}

# Shapes that look wrong and get a 200, and correct uses of the newer features.
ACCEPTED = {
    "accept-consecutive-roles": ask(HI, HI, assistant("a"), assistant("b"), HI),
    "accept-assistant-first": ask(assistant("a"), HI),
    "accept-empty-assistant-turn": ask(HI, assistant(""), HI, assistant(), HI),
    "accept-empty-final-assistant": ask(HI, assistant()),
    "accept-empty-user-in-run": ask(user(""), HI, user()),
    "accept-empty-system": ask(system=[]),
    "accept-system-role": ask(HI, system("a"), system("b"), assistant(use()), user(result()), system("c")),
    "accept-results-any-order": answered(result("b"), result(), calls=[use(), use("b")]),
    "accept-results-split": ask(HI, assistant(use()), assistant(use("b")), user(result()), user(result("b"))),
    "accept-content-after-results": answered(result(), "x", image(), document()),
    "accept-empty-tool-result": answered(
        result(content=""), {"type": "tool_result", "tool_use_id": "b"}, calls=[use(), use("b")]
    ),
    "accept-foreign-tool-id": with_call(id="x" * 80),
    "accept-undeclared-tool-in-history": answered(result(), tools=[tool("other")]),
    "accept-tool-history-without-tools": answered(result()),
    "accept-long-tool-name": ask(tools=[tool("x" * 128)]),
    "accept-bare-schema": ask(tools=[tool(description="", schema={"type": "object", "required": None})]),
    "accept-thinking-dropped": answered(result(), model=HAIKU, thinking=ENABLED),
    "accept-thinking-text-empty": replied(thought(thinking=""), "x"),
    "accept-thinking-other-model": replied(BOUND, "x", model="claude-sonnet-5-6"),
    "accept-thinking-only-turn": replied(thought()),
    "accept-adaptive-forced-tool": ask(thinking=ADAPTIVE, tools=[tool()], tool_choice=FORCE_PING),
    "accept-prefill-old-models": ask(HI, assistant("So"), model="claude-opus-4-5", thinking=ENABLED),
    "accept-pause-turn-resend": PAUSED,
    "accept-max-tokens-zero": ask(max_tokens=0),
    "accept-output-overflows-window": said("word " * 150_000, model=HAIKU, max_tokens=64_000),
    "accept-short-cache-prefix": said(text(cache_control=MARK)),
    "accept-cache-on-tool-blocks": answered(
        result(cache_control=MARK), calls=[use(cache_control=MARK)], tools=[tool(cache_control=HOUR)]
    ),
    "accept-null-optionals": answered(
        result(cache_control=None),
        calls=[text(citations=None), text(citations=[]), use(caller={"type": "direct"}, toolset_name=None)],
        metadata={"user_id": None},
    ),
    "accept-empty-containers": ask(stop_sequences=[], metadata={}, output_config={}, tools=[]),
    "accept-default-sampling": ask(temperature=1, top_p=0.99, top_k=-1),
    "accept-non-object-output-schema": ask(output_config=output({"type": "array", "items": STRING})),
    "accept-thinking-auto": ask(thinking={"type": "auto"}),
    "accept-loose-transport": ask(headers={**NEW, **OLD, "content-type": "text/plain"}),
    "tool-use-id-duplicate-across-turns": ask(HI, *[assistant(use()), user(result())] * 2),
    "text-after-tool-use": answered(result(), calls=[use(), text()]),
    "text-whitespace-beside-content": answered(result(), calls=[text(" "), use()]),
    "thinking-text-edited": replied("x", thought(thinking="Edited.")),
    "tool-choice-auto-without-tools": ask(tool_choice={"type": "auto"}),
    "schema-string-length": ask(output_config=output({**STRING, "minLength": 1, "maxLength": 5})),
    "field behind an unknown beta": said({"type": "video"}, novel=1, beta="video-2027-02-01"),
    "newer model": ask(HI, assistant("So"), model="claude-opus-6", max_tokens=500_000, temperature=0),
    "interleaved budget": ask(model=HAIKU, thinking=ENABLED, max_tokens=1000, beta="interleaved-thinking-2025-05-14"),
    "thread continue": said(result(), thread=CONTINUE, beta=THREADS, tool_choice=FORCE_PING, container="container_1"),
    "resumption": ask(HI, assistant("So ", use()), resumption=RESUME, server_timeout_minutes=15),
    "fallback credit": ask(HI, assistant("So"), fallback_credit_token="token"),
    "fallback": replied(
        {"type": "fallback", "from": {"model": OPUS}, "to": {"model": SONNET}}, "x", fallbacks=[{"model": OPUS}]
    ),
    "compaction of a finished turn": ask(HI, assistant("Done."), compaction={"type": "summarize"}),
    "resent compaction": ask(HI, assistant({"type": "compaction", "content": "So far."})),
    "async tools": ask(
        HI,
        assistant(use()),
        user(result(status="running")),
        assistant(use("w", name="wait")),
        user(result("w"), result(status="running"), result(status="completed")),
        tools=[tool(), WAIT],
    ),
    "server tool waiting beside a call": answered(result(), calls=[server_use(), use()], tools=[SEARCH]),
    "inline tool": ask(
        HI,
        system(DEFINE_PING),
        assistant(use()),
        user(result(content=[{"type": "tool_reference", "tool_name": "ping"}])),
        system({**ADD_PING, "type": "tool_removal"}),
    ),
    "count_tokens": ask(HI, assistant("So "), max_tokens=GONE, endpoint="count_tokens"),
}
