import pytest

from stopreason.protocol.jsontext import BadJSON
from stopreason.protocol.request import parse
from stopreason.rules import NOT_ENFORCED, RULES, Policy, first_violation, unreadable, violation
from tests.rules.cases import ACCEPTED, CASES, NEXT_TO_SPEAK

# Rows that need a thread's state or the raw body: the fields that their caller gives, the status and the code.
DECIDED_ELSEWHERE = {
    "request-too-large": ({}, 413, None),
    "path-unknown": ({}, 404, None),
    "thread-not-found": ({}, 404, "thread_not_found"),
    "thread-already-continued": ({}, 400, "thread_already_continued"),
    "thread-continue-in-flight": ({}, 400, "thread_continue_in_flight"),
    "thread-fingerprint-mismatch": ({"field": "model"}, 400, "thread_fingerprint_mismatch"),
    "thread-bad-continuation": ({}, 400, None),
    "resumption-rejected": ({"code": "resumption_request_changed"}, 400, "resumption_request_changed"),
}
BODIES = {
    "body-not-json": (b"{", "The request body is not valid JSON: "),
    "body-not-object": (b"[]", "The request body must be a JSON object, got list."),
}


def test_every_rule_has_cases():
    assert {*CASES, *DECIDED_ELSEWHERE, *BODIES} == set(RULES)
    assert not set(RULES) & set(NOT_ENFORCED)


@pytest.mark.parametrize("rule", CASES)
def test_a_rule_refuses_accepts_and_can_be_waived(rule):
    refused, accepted = CASES[rule]
    others = NEXT_TO_SPEAK.get(rule, [])

    first = first_violation(refused.request, Policy(endpoint=refused.endpoint))
    assert (first.rule, bool(first.cause), first.fix[-1] in ".?") == (rule, True, True)
    assert first == refused.judge()[0]
    assert "{" not in first.path
    assert refused.broken(ignore={rule}) == others
    assert accepted.judge() == []


@pytest.mark.parametrize("shape", ACCEPTED)
def test_what_the_api_accepts_is_accepted(shape):
    assert ACCEPTED[shape].judge() == []


@pytest.mark.parametrize("rule", DECIDED_ELSEWHERE)
def test_a_row_that_the_engine_decides_has_its_status_and_code(rule):
    fields, status, code = DECIDED_ELSEWHERE[rule]
    found = violation(rule, **fields)
    assert (found.rule, found.status, found.details) == (rule, status, code and {"error_code": code})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (r"é\ud83d", "no low surrogate in string: line 1 column 33 (char 32)"),
        (r"\ud83d\u0041", "invalid low surrogate in string: line 1 column 32 (char 31)"),
        (r"\\ud83d\ude00", "invalid high surrogate in string: line 1 column 33 (char 32)"),
    ],
)
def test_half_of_an_emoji_is_refused_in_the_words_of_the_api(text, words):
    with pytest.raises(BadJSON) as caught:
        parse(f'{{"messages":[{{"content":"{text}"}}]}}'.encode())
    found = unreadable(caught.value)
    assert found.message == f"The request body is not valid JSON: {words}"
    assert "emoji" in found.cause
    assert "toWellFormed" in found.fix


@pytest.mark.parametrize("rule", BODIES)
def test_a_body_that_is_no_json_object(rule):
    body, message = BODIES[rule]
    with pytest.raises(BadJSON) as caught:
        parse(body)
    found = unreadable(caught.value)
    assert found.rule == rule
    assert found.message.startswith(message)


def test_waiving_a_misspelt_rule_names_the_right_one():
    with pytest.raises(ValueError, match="Did you mean 'tool-result-missing'"):
        Policy({"tool_result_missing"})


def test_a_rule_that_is_not_enforced_can_still_be_waived():
    assert Policy({"text-after-tool-use"}).ignore == {"text-after-tool-use"}
