import json

import anthropic
import pydantic
import pytest

import stopreason as s
from stopreason import call, pause, refuse, reply, say, thinking, truncated
from tests.sdk import WEATHER, WEB_SEARCH, assistant, bug, create, kinds, once, params, results, streamed, user

either = pytest.mark.parametrize("send", [create, streamed])
CODE = {"type": "code_execution_20260120", "name": "code_execution"}
RESUMABLE = {"betas": ["resumption-2026-10-08"], "resumption": {"type": "enabled"}}


@either
def test_max_tokens_cuts_a_scripted_reply(send):
    words = "word " * 200
    message = once(reply(words, call("a")), send, max_tokens=20)
    assert (message.stop_reason, kinds(message), message.usage.output_tokens) == ("max_tokens", ["text"], 20)
    assert words.startswith(message.content[0].text)
    assert 40 < len(message.content[0].text) < 120


def test_max_tokens_can_fall_in_a_call():
    message = once(reply("Writing.", call("write", {"path": "a", "text": "word " * 500})), max_tokens=100)
    assert (message.stop_reason, message.content[1].input) == ("max_tokens", {"path": "a"})


def test_max_tokens_zero_gives_no_content():
    message = once(say("a"), max_tokens=0)
    assert (message.stop_reason, message.content) == ("max_tokens", [])


@either
def test_the_first_stop_sequence_ends_the_reply(send):
    message = once(reply("one, two. three", call("a")), send, stop_sequences=["three", "."])
    assert (message.stop_reason, message.stop_sequence, kinds(message)) == ("stop_sequence", ".", ["text"])
    assert message.content[0].text == "one, two"
    assert once(say("END"), send, stop_sequences=["END"]).content == []


@either
def test_a_refusal_has_details(send):
    details = once(refuse("I", category="bio"), send).stop_details
    assert (details.type, details.category, details.explanation) == ("refusal", "bio", None)


@either
def test_a_paused_turn_goes_on_with_the_missing_result(claude, send):
    claude.script(
        pause(s.web_search("one"), s.web_search("two", ["https://example.invalid/2"])), pause(), say("Found.")
    )
    history = [user()]
    replies = []
    for _ in range(3):
        replies.append(send(*history, tools=[WEB_SEARCH]))
        history.append(assistant(replies[-1]))
    first, second, third = replies
    assert kinds(first) == ["server_tool_use", "web_search_tool_result", "server_tool_use"]
    assert second.content[0].tool_use_id == first.content[-1].id
    assert second.content[0].content[0].url == "https://example.invalid/2"
    assert (kinds(third), third.usage.server_tool_use.web_search_requests) == (["web_search_tool_result", "text"], 1)
    claude.script(say("Welcome."))
    send(*history, user("Thanks."), tools=[WEB_SEARCH])


@pytest.mark.parametrize("paused", [pause("Searching."), reply("Searching.", stop="pause_turn")])
def test_sending_back_any_scripted_pause_is_right(claude, paused):
    claude.script(paused, say("Found."))
    assert create(user(), assistant(create())).content[-1].text == "Found."


def test_a_user_message_after_a_pause_is_refused(claude):
    claude.script(pause())
    first = create(tools=[WEB_SEARCH])
    with pytest.raises(anthropic.BadRequestError, match="without a corresponding `web_search_tool_result`"):
        create(user(), assistant(first), user("continue"), tools=[WEB_SEARCH])
    assert bug(claude).findings[0].code == "server-tool-result-missing"


def test_a_server_tool_can_wait_beside_a_client_call(claude):
    claude.script(reply(s.server_tool(waiting=True), call("get_weather")), say("Both."))
    first = create(tools=[WEB_SEARCH, WEATHER])
    second = create(user(), assistant(first), results(first), tools=[WEB_SEARCH, WEATHER])
    assert (first.stop_reason, kinds(second)) == ("tool_use", ["web_search_tool_result", "text"])


@either
def test_a_programmatic_call_needs_its_container(claude, send):
    claude.script(call("get_weather", from_code=True))
    tools = [CODE, {**WEATHER, "allowed_callers": ["code_execution_20260120"]}]
    first = send(tools=tools)
    history = [user(), assistant(first), results(first)]
    with pytest.raises(anthropic.BadRequestError, match="container_id is required"):
        send(*history, tools=tools)
    assert bug_codes(claude) == ["container-required"]


def bug_codes(claude):
    return [finding.code for finding in bug(claude).findings]


@either
def test_code_runs_on_until_its_calls_are_answered(claude, send):
    from_code = call("get_weather", {"city": "Paris"}, from_code=True)
    claude.script(reply(s.code_execution("...", stdout="18"), from_code), from_code, say("Mild."))
    tools = [CODE, {**WEATHER, "allowed_callers": ["code_execution_20260120"]}]
    first = send(tools=tools)
    history = [user(), assistant(first), results(first)]
    second = send(*history, tools=tools, container=first.container.id)
    third = send(*history, assistant(second), results(second), tools=tools, container=first.container.id)
    assert first.content[1].caller.tool_id == second.content[0].caller.tool_id == first.content[0].id
    assert (kinds(third), third.content[0].content.stdout) == (["code_execution_tool_result", "text"], "18")
    assert third.container.id == first.container.id


def test_tool_search_finds_the_deferred_tools(claude):
    claude.script(reply(s.tool_search("weather"), call("get_weather")), say("Mild."))
    tools = [{"type": "tool_search_tool_regex_20251119", "name": "tool_search_tool_regex"}]
    tools.append({**WEATHER, "defer_loading": True})
    first = create(tools=tools)
    assert first.content[0].input == {"pattern": "weather"}
    assert [found.tool_name for found in first.content[1].content.tool_references] == ["get_weather"]
    create(user(), assistant(first), results(first), tools=tools)


@either
def test_every_kind_of_block_can_be_sent_back(claude, send):
    document = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Grass is green."}}
    question = user([{**document, "citations": {"enabled": True}}, {"type": "text", "text": "Colour?"}])
    claude.script(
        reply(
            *(thinking("Hm."), s.redacted_thinking(), s.web_search("grass"), s.web_fetch("https://example.invalid")),
            *(s.web_search("x", error="unavailable"), s.code_execution("1"), s.mcp_call("docs", "find", error="No.")),
            *(s.cited("Green.", "green"), s.cited("Yes.", url="https://example.invalid/page")),
        ),
        say("Welcome."),
    )
    fields = {"betas": ["mcp-client-2025-11-20"], "thinking": {"type": "adaptive"}}
    first = send(question, **fields)
    (citation,) = first.content[-2].citations
    assert (citation.type, citation.start_char_index, citation.end_char_index) == ("char_location", 9, 14)
    send(question, assistant(first), user("Thanks."), **fields)


def test_an_altered_signature_is_refused(claude):
    claude.script(reply(thinking("Hm."), "Yes."))
    first = create()
    first.content[0].signature = first.content[0].signature[:-8]
    with pytest.raises(anthropic.BadRequestError, match="Invalid `signature`"):
        create(user(), assistant(first), user("Sure?"))
    assert bug_codes(claude) == ["thinking-signature-invalid"]


@either
def test_thinking_from_another_conversation_is_dropped_on_request(claude, send):
    claude.script(reply(thinking("Hm."), "Yes."), say("Sure."))
    binding = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    fields = {"model": "claude-opus-5-6", "betas": ["thinking-binding-controls-2026-08-01"], "thinking": binding}
    first = send(**fields)
    (dropped,) = send(user("Edited."), assistant(first), user("Sure?"), **fields).input_transformations
    assert (first.input_transformations, dropped.path) == ([], "messages.1.content.0")


def test_a_scripted_signature_is_accepted_back(claude):
    claude.script(reply({"type": "thinking", "thinking": "Hm.", "signature": "sig"}, "Yes."), say("Sure."))
    assert create(user(), assistant(create()), user("Sure?")).stop_reason == "end_turn"


def test_omitted_thinking_is_signed_and_empty():
    (block,) = once(thinking("Hm."), streamed, thinking={"type": "adaptive", "display": "omitted"}).content
    assert (block.thinking, bool(block.signature)) == ("", True)


def test_structured_output_parses(claude):
    class City(pydantic.BaseModel):
        name: str
        people: int

    claude.script(s.structured({"name": "Paris", "people": 2}), s.structured(), s.answer())
    parsed = [anthropic.Anthropic().messages.parse(**params(output_format=City)).parsed_output for _ in range(3)]
    assert parsed[0] == City(name="Paris", people=2)
    assert all(isinstance(city, City) for city in parsed)


def test_answer_obeys_a_forced_tool():
    message = once(s.answer(), tools=[{**WEATHER, "name": "final_result"}, WEATHER], tool_choice={"type": "any"})
    assert (message.stop_reason, message.content[0].name) == ("tool_use", "final_result")


def test_calls_without_input_get_a_plausible_one():
    tools = [WEATHER, {"type": "bash_20250124", "name": "bash"}]
    weather, bash = once(reply(call("get_weather"), call("bash")), tools=tools).content
    assert isinstance(weather.input["city"], str)
    assert bash.input["command"].startswith("echo")


@either
def test_compaction_on_demand(claude, send):
    claude.script(s.compaction("So far."), say("Next."))
    betas = ["compact-2026-09-04"]
    summary = send(user(), {"role": "assistant", "content": "Yes?"}, betas=betas, compaction={"type": "summarize"})
    assert (summary.stop_reason, summary.content[0].content) == ("compaction", "So far.")
    assert summary.content[0].signature
    assert (summary.usage.input_tokens, summary.usage.iterations[0].type) == (0, "compaction")
    send(assistant(summary), user("Go on."), betas=betas)


@either
def test_a_fallback_model_takes_over(claude, send):
    claude.script(reply("I", s.fallback("claude-opus-4-8", "cyber"), "Here."), say("Welcome."))
    fields = {"model": "claude-fable-5", "betas": ["server-side-fallback-2026-07-01"], "fallbacks": "default"}
    message = send(**fields)
    assert (message.model, message.content[1].from_.model) == ("claude-opus-4-8", "claude-fable-5")
    assert [step.type for step in message.usage.iterations] == ["message", "fallback_message"]
    send(user(), assistant(message), user("Thanks."), **fields)


@either
def test_resumption_keeps_the_cut_block_apart(claude, send):
    claude.script(
        reply("Writing.", truncated(call("write", {"text": "abcdef"}), at=12)), call("write", {"text": "abc"})
    )
    first = send(**RESUMABLE)
    assert (kinds(first), first.incomplete_content[0].partial_json) == (["text"], '{"text": "ab')
    resumption = {"type": "enabled", "token": first.stop_details.resumption.token}
    assert kinds(send(user(), assistant(first), **RESUMABLE | {"resumption": resumption})) == ["tool_use"]
    with pytest.raises(anthropic.BadRequestError) as caught:
        send(user(), assistant(first), **RESUMABLE | {"resumption": resumption | {"token": "made up"}})
    assert caught.value.body["error"]["details"]["error_code"] == "resumption_token_invalid"
    assert bug_codes(claude) == ["resumption-rejected"]


@either
def test_the_sdks_auto_resume_middleware_works(claude, send):
    claude.script(reply("One.", stop="server_timeout"), say("Two."))
    client = anthropic.Anthropic(middleware=[anthropic.BetaAutoResumeMiddleware(max_resumes=1)])
    assert [block.text for block in send(client=client, **RESUMABLE).content] == ["One.", "Two."]


@either
@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ([truncated("hello there"), "hello there"], ["hello there"]),
        ([truncated("hello there", at=5), truncated("hello there", at=8), "ere!"], ["hello there!"]),
        ([truncated("hello there", at=5), call("w", {})], ["hello", {}]),
        ([truncated(call("w", {"city": "Paris"})), call("w", {"city": "Paris"})], [{"city": "Paris"}]),
    ],
)
def test_a_resumed_reply_opens_with_the_cut_block(claude, send, turns, expected):
    claude.script(*turns)
    client = anthropic.Anthropic(middleware=[anthropic.BetaAutoResumeMiddleware(max_resumes=3)])
    content = send(client=client, **RESUMABLE).content
    assert [block.text if block.type == "text" else block.input for block in content] == expected


def test_a_cut_call_cannot_be_resumed_as_text(claude):
    claude.script(truncated(call("w", {"city": "Paris"})), say("a"))
    create(client=anthropic.Anthropic(middleware=[anthropic.BetaAutoResumeMiddleware(max_resumes=1)]), **RESUMABLE)
    with pytest.raises(s.ScriptError, match="opens with the call that was cut"):
        claude.verify()


def test_sending_back_a_finished_search_is_prefill(claude):
    claude.script(reply(s.web_search("a"), "Found."))
    with pytest.raises(anthropic.BadRequestError, match="prefill"):
        create(user(), assistant(create(tools=[WEB_SEARCH])), tools=[WEB_SEARCH])
    assert bug_codes(claude) == ["prefill-unsupported"]


def test_an_async_tool_reports_later(claude):
    claude.script(call("get_weather"), call("wait"), say("Mild."))
    fields = {"model": "claude-opus-5-6", "tools": [WEATHER, {"type": "wait_20261101", "name": "wait"}]}
    first = create(**fields)
    running = {"type": "tool_result", "tool_use_id": first.content[0].id, "status": "running"}
    history = [user(), assistant(first), user([running])]
    second = create(*history, **fields)
    done = running | {"status": "completed", "content": "18 C"}
    create(*history, assistant(second), user([*results(second, "ready")["content"], done]), **fields)
    claude.transcript.assert_results("18 C", "ready")


def test_a_system_message_does_not_hide_the_last_message(claude):
    claude.script(lambda request: json.dumps(request.last))
    assert create(user("a"), {"role": "system", "content": "Be brief."}, model="claude-opus-5").content[0].text == '"a"'
