"""Which refusal comes first, and what it says."""

import pytest

from stopreason.protocol.models import find_model
from stopreason.rules import Policy, header_violation
from tests.rules.build import (
    ADAPTIVE,
    GONE,
    HI,
    MARK,
    NEW,
    OLD,
    answered,
    ask,
    assistant,
    image,
    replied,
    result,
    said,
    server_use,
    system,
    text,
    thought,
    use,
    user,
)
from tests.rules.cases import CASES, CREATE, SUMMARY, THREADS

SUMMARIZE = {"type": "summarize"}


def test_fields_are_reported_in_the_measured_order_whatever_order_they_were_sent_in():
    names = """model tool_choice tools messages system thinking output_config cache_control max_tokens metadata
        stop_sequences temperature service_tier top_k top_p stream container inference_geo unknown"""
    order = names.split()
    request = ask()._replace(body={name: [1] for name in reversed(order)})
    assert [found.path.partition(".")[0] for found in request.judge()] == order


@pytest.mark.parametrize(
    ("request_", "rules"),
    [
        (ask(headers={}, model=1), ["auth-missing", "version-missing", "field-wrong-type"]),
        (ask(user(""), model="gpt-4o", stop=[]), ["field-unknown", "model-unknown", "user-content-empty"]),
        (ask(user(""), {"role": "tool", "content": "x"}), ["role-unknown", "user-content-empty"]),
        (ask(user(""), container="c"), ["user-content-empty", "container-without-code-execution"]),
        (ask(system(), HI), ["system-role-empty", "system-role-first"]),
        (ask(HI, system(" "), HI), ["system-role-before-user", "system-role-blank-text"]),
        (ask(system("x"), HI, model="claude-opus-4-7"), ["system-role-first", "system-role-unsupported"]),
        (answered(result("b")), ["tool-result-unexpected", "tool-result-missing"]),
        (
            ask(HI, assistant(use()), HI, assistant("x"), user(result())),
            ["tool-result-missing", "tool-result-unexpected"],
        ),
        (ask(thinking=ADAPTIVE, temperature=0), ["thinking-temperature", "sampling-deprecated"]),
        (ask(thinking=ADAPTIVE, temperature=None, headers=NEW), ["sampling-removed"]),
        (ask(HI, assistant(use())), ["tool-result-missing", "prefill-unsupported"]),
        (ask(HI, assistant(use()), HI, user(result())), ["tool-result-not-first"]),
    ],
)
def test_order(request_, rules):
    assert request_.broken() == rules


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (said(text(banana=1)), "messages.0.content.0.text.banana: Extra inputs are not permitted"),
        (said({"text": "x"}), "messages.0.content.0.type: Field required"),
        (ask("Hi"), "messages.0: Input does not match the expected shape."),
        (ask({"role": "user", "content": None}), "messages.0.content: Input should be a valid array"),
        (ask(messages=GONE), "messages: Field required"),
        (ask(system=None), "system: Input should be a valid array"),
        (ask(max_tokens=True), "max_tokens: Input should be a valid integer"),
        (CASES["field-bad-enum"][0], "service_tier: Input should be 'auto' or 'standard_only'"),
        (CASES["system-block-not-text"][0], "system.0.type: Input should be 'text'"),
        (CASES["model-retired"][0], "model: claude-sonnet-4-5"),
        (CASES["cache-ttl-order"][0], "messages.0.content.0.cache_control.ttl: a ttl='1h'"),
        (CASES["image-dimensions"][0], "messages.2.content.0.tool_result.content.0.image.source.base64.data: At"),
        (ask(HI, user(result())), "messages.0.content.1: unexpected `tool_use_id` found in `tool_result` blocks: a."),
        (ask(HI, user(image(data=""))), "messages.0.content.1.image.source.base64: image cannot be empty"),
        (ask(HI, user("x", name="Ann")), "messages.1.name: Extra inputs are not permitted"),
    ],
)
def test_wording(request_, message):
    assert request_.judge()[0].message.startswith(message)


@pytest.mark.parametrize(
    ("request_", "rule", "code"),
    [
        (ask(HI, system(output_config={"effort": "low"})), "field-needs-beta", None),
        (ask(thinking={**ADAPTIVE, "block_binding": {}}), "field-needs-beta", None),
        (ask(system=[text("", cache_control=MARK)]), "cache-on-empty-text", None),
        (ask(assistant(SUMMARY, SUMMARY), HI), "compaction-rejected", "compaction_block_ambiguous"),
        (replied(SUMMARY), "compaction-rejected", "compaction_block_misplaced"),
        (ask(user(""), compaction=SUMMARIZE), "compaction-rejected", "compaction_nothing_to_summarize"),
        (ask(HI, assistant(use()), compaction=SUMMARIZE), "compaction-rejected", "compaction_incomplete_turn"),
        (
            ask(thread=CREATE, beta=THREADS, endpoint="batch"),
            "thread-unsupported-feature",
            "thread_unsupported_request",
        ),
    ],
)
def test_other_ways_to_break_a_rule(request_, rule, code):
    first = request_.judge()[0]
    assert (first.rule, first.details and first.details["error_code"]) == (rule, code)


def test_a_lost_result_is_explained():
    (found,) = answered(result("b"), calls=[use(), use("b"), use("c")]).judge()
    assert found.message == (
        "messages.2: `tool_use` ids were found without `tool_result` blocks immediately after: a, c. "
        "Each `tool_use` block must have a corresponding `tool_result` block in the next message."
    )
    assert (found.kind, found.ids) == ("pairing", ("a", "c"))
    assert found.cause == "the model made 3 tool calls and your loop answered 1"


def test_an_empty_message_in_place_of_results_is_a_pairing_fault():
    first = answered().judge()[0]
    assert (first.rule, first.kind) == ("user-content-empty", "pairing")


def test_a_result_after_a_running_call_has_ended_is_unexpected():
    history = [HI, assistant(use()), user(result(status="running")), *[assistant("x"), user(result())] * 2]
    assert [found.path for found in ask(*history).judge({"tool-result-running-without-wait"})] == [
        "messages.6.content.0"
    ]


def test_error_details_name_the_image():
    assert CASES["image-dimensions"][0].judge()[0].details == {
        "error_code": "image_dimensions_too_large",
        "paths": ["messages.2.content.0.tool_result.content.0"],
        "max_side_length_pixels": 8000,
    }


def test_a_wording_of_our_own_is_marked():
    assert not CASES["task-budget-too-small"][0].judge()[0].exact
    assert CASES["text-empty"][0].judge()[0].exact


@pytest.mark.parametrize(
    ("sent", "likely"),
    [
        ("claude-sonnet-4.6", "claude-sonnet-4-6"),
        ("Claude-Opus-5", "claude-opus-5"),
        ("anthropic/claude-opus-4-8", "claude-opus-4-8"),
        ("claude-sonnet-4-6-20250514", "claude-sonnet-4-6"),
        ("claude-sonet-5-6", "claude-sonnet-5-6"),
        ("claude-3-5-haiku-latest", "claude-haiku-5-5"),
        ("claude-does-not-exist", "claude-"),
    ],
)
def test_a_wrong_model_gets_a_404_with_the_likely_id(sent, likely):
    (found,) = ask(model=sent).judge()
    assert (found.status, found.message) == (404, f"model: {sent}")
    assert f"`{likely}" in found.fix


@pytest.mark.parametrize(
    "name", ["claude-opus-5-7", "claude-haiku-6-20270601", "claude-saga-1", "claude-mythos-preview"]
)
def test_an_id_that_could_be_newer_is_served(name):
    assert not find_model(name).malformed


@pytest.mark.parametrize(("model", "rule"), [("claude-3-haiku-20240307", "model-retired"), ("mine", "model-unknown")])
def test_a_waived_model_is_served_like_a_newer_one(model, rule):
    assert ask(HI, assistant("So"), model=model, temperature=0, top_p=1, max_tokens=10**6).broken({rule}) == []


def test_an_unknown_beta_does_not_excuse_another_apis_field():
    assert ask(max_completion_tokens=1, beta="video-2027-02-01").broken() == ["field-unknown"]


def test_what_the_fake_sent_verbatim_is_accepted():
    assert replied(thought(signature="scripted"), server_use()).broken(issued={"scripted", "srvtoolu_1"}) == []


def test_markers_on_a_threads_stored_messages_do_not_count():
    request = ask(*[user(text(cache_control=MARK))] * 5, thread=CREATE, beta=THREADS)
    assert (request.broken(), request.broken(stored=1)) == (["thread-too-many-breakpoints"], [])


def test_a_reply_known_to_be_paused_is_no_prefill():
    assert ask(HI, assistant("Searching. ")).broken(resumed=True) == []


def test_headers_are_judged_without_a_body():
    assert header_violation({}, Policy()).status == 401
    assert header_violation({}, Policy({"auth-missing"})).rule == "version-missing"
    assert header_violation(OLD, Policy()) is None
