import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from stopreason import lint
from stopreason.cassettes import Cassette, Exchange
from stopreason.cassettes.replay import findings_of
from stopreason.cli import main
from tests.replay.sessions import answered, assistant, body, refused, result, text, tool_session, use, user

HI = user("Hi")
BROKEN = [HI, assistant(use(1)), user([result(1)]), assistant(use(2), use(3)), user([result(2)])]
SOUND = BROKEN[:3]
RETIRED = "claude-3-5-sonnet-20240620"


@pytest.fixture
def run(tmp_path):
    def run(*documents, options=()):
        paths = [tmp_path / f"{number}.json" for number in range(len(documents))]
        for path, document in zip(paths, documents, strict=True):
            document.save(path) if isinstance(document, Cassette) else path.write_text(json.dumps(document))
        plain, as_json = (
            CliRunner().invoke(main, ["lint", *map(str, paths), *options, *more]) for more in ((), ["--json"])
        )
        assert plain.exit_code == as_json.exit_code
        found = json.loads(as_json.stdout)["findings"] if as_json.stdout else None
        return plain.exit_code, found and [(each["request"], each["code"]) for each in found], plain.output

    return run


@pytest.mark.parametrize("document", [body(*SOUND), SOUND, [*SOUND, assistant(text("Done"))], tool_session()])
def test_sound_files_pass(run, document):
    assert run(document)[:2] == (0, [])


@pytest.mark.parametrize(
    "document",
    [body(*BROKEN), BROKEN, [*BROKEN, assistant(text("Sorry")), HI], body(*BROKEN, assistant(text("Sorry")), HI)],
)
def test_a_pairing_fault_is_named_at_the_first_exchange_that_has_it(run, document):
    status, found, output = run(document)
    assert (status, found) == (1, [(3, "tool-result-missing")])
    assert lint(BROKEN)[0].message in output


def test_a_history_that_ends_on_a_call_cannot_be_sent(run):
    assert run(BROKEN[:2])[:2] == (1, [(2, lint(BROKEN[:2])[0].rule)])


def test_every_fault_of_a_body_is_listed_and_rules_can_be_waived(run):
    request = body(*BROKEN, model=RETIRED)
    assert run(request)[1] == [(3, "model-retired"), (3, "tool-result-missing")]
    assert run(request, options=["--ignore", "model-retired", "--ignore", "tool-result-missing"])[:2] == (0, [])
    status, _, output = run(request, options=["--ignore", "model-retried"])
    assert status == 2 and "model-retired" in output


def test_a_body_without_messages_is_a_finding(run):
    assert run({"model": "claude-sonnet-4-6", "max_tokens": 5})[:2] == (1, [(1, "field-required")])


def test_an_unreadable_file_does_not_hide_the_others(run):
    status, found, output = run({"unrelated": 1}, BROKEN)
    assert (status, found) == (2, [(3, "tool-result-missing")])
    assert "0.json" in output


def test_what_only_a_replay_can_judge_is_a_note_and_no_finding(run):
    status, found, output = run(Cassette([answered(body(HI), stop="refusal")] * 5))
    assert (status, found) == (0, [])
    assert "from request 1 on, the loop never comes to an end" in output
    assert "Worth" not in run(tool_session())[2]


def thought(signature):
    return body(HI, assistant({"type": "thinking", "thinking": "Hm", "signature": signature}, text("A")), HI)


@pytest.mark.parametrize(
    "exchanges",
    [
        [answered(body(*BROKEN, model=RETIRED), text("Done"))],
        [answered(body(HI, model=RETIRED), use(1)), Exchange(body(*SOUND, model=RETIRED))],
        [Exchange(thought("[REDACTED]"))],
        [Exchange(thought("<scrubbed>"))],
        [Exchange({"messages": [HI]}, exact_request=False)],
        [refused(body(HI), 401), refused(body(HI), 429), refused(body(HI), 400, "Your credit balance is too low")],
        [refused(body(HI), 404, details={"error_code": "thread_not_found"})],
    ],
)
def test_no_false_alarm(exchanges):
    assert findings_of(Cassette(exchanges)) == []


def test_a_lost_signature_is_a_fault():
    assert [each.code for each in findings_of(Cassette([Exchange(thought(""))]))] == ["thinking-signature-invalid"]


def test_a_recorded_refusal_keeps_its_words_and_is_not_blamed_on_a_later_retirement():
    [finding] = findings_of(Cassette([refused(body(*BROKEN, model=RETIRED), 400, "No `tool_result` for toolu_3")]))
    assert (finding.kind, finding.api_error) == ("pairing", "No `tool_result` for toolu_3")
    [finding] = findings_of(Cassette([refused(body(HI, model=RETIRED), 400, "Something new")]))
    assert (finding.code, finding.api_error) == ("recorded-refusal", "Something new")


def test_a_waived_rule_covers_its_recorded_refusal():
    cassette = Cassette([refused(body(*BROKEN), 400, lint(BROKEN)[0].message)])
    assert findings_of(cassette, ["tool-result-missing"]) == []


def test_pairing_is_judged_on_the_whole_thread():
    create = answered(body(HI, thread={"type": "create"}), use(1), use(2))
    fields = {
        "model": "claude-sonnet-4-6",
        "max_tokens": 9,
        "thread": {"type": "continue", "previous_message_id": "msg_1"},
    }
    half = Exchange(fields | {"messages": [user([result(1)])]})
    assert [each.code for each in findings_of(Cassette([create, half]))] == ["tool-result-missing"]
    assert (
        findings_of(Cassette([create, replace(half, request=fields | {"messages": [user([result(1), result(2)])]})]))
        == []
    )
    assert findings_of(Cassette([half])) == []
