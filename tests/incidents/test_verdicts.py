import asyncio
import sys
from functools import partial

import anthropic
import pytest

from examples.incidents import first_block, kept_call, trimming
from examples.incidents.desk import ask, client, text_in
from stopreason import AgentBug, FakeClaude, reply, thinking
from stopreason.cassettes import Cassette, Exchange, Outcome, load
from stopreason.cassettes.recording import Recorder
from stopreason.incidents import IncidentError, assert_fixed, fuzz_outward, replay
from stopreason.protocol.jsontext import encode
from tests.incidents import loops
from tests.incidents.loops import first_only, run
from tests.incidents.recordings import read, request, sound, unpaired
from tests.incidents.test_examples import FOLDER
from tests.replay.sessions import answered, assistant, refused, result, text, user


def verdict(recording, agent, **options):
    return replay(recording, agent, **options).verdict


def from_body(body, tmp_path):
    (tmp_path / "body.json").write_bytes(encode(body))
    return load(tmp_path / "body.json")


@pytest.mark.parametrize(
    ("agent", "expected"),
    [
        (first_only, "reproduced"),
        (partial(first_only, "Go"), "reproduced"),
        (run, "fixed"),
        (lambda prompt: run(f"Task: {prompt}", system="A new prompt", max_tokens=4000), "fixed"),
        (lambda prompt: asyncio.to_thread(run, prompt), "fixed"),
        (lambda: run("Another question"), "diverged"),
        (lambda prompt: run(prompt, cap=2), "diverged"),
        (lambda prompt: run(prompt, cap=3), "diverged"),
        (lambda prompt: run(prompt, tools=[]), "diverged"),
        (lambda prompt: run(prompt, stop_sequences=[" "]), "diverged"),
        (lambda prompt: [ask([user(prompt)]) for _ in range(4)], "diverged"),
    ],
)
def test_a_pairing_fault(agent, expected):
    assert verdict(unpaired(), agent) == expected


@pytest.mark.parametrize(
    ("agent", "options", "expected"),
    [
        (run, {}, "followed"),
        (partial(run, system="New"), {}, "diverged"),
        (partial(run, system="New"), {"ignore_paths": ["system"]}, "followed"),
        (partial(run, cap=2), {}, "diverged"),
        (lambda prompt: [run(prompt), run(prompt)], {}, "diverged"),
        (lambda prompt: run(prompt).missing, {}, "reproduced"),
    ],
)
def test_a_faultless_recording_must_be_followed_exactly(agent, options, expected):
    assert verdict(sound(), agent, **options) == expected


def test_only_the_conversation_that_went_wrong_is_replayed():
    others = sound(prompt="Another user's", first=50).exchanges
    mixed = Cassette([*others[:2], *unpaired().exchanges, others[2]])
    assert [verdict(mixed, agent) for agent in (first_only, run)] == ["reproduced", "fixed"]


def test_of_two_conversations_that_begin_alike_the_faulty_one_is_replayed():
    both = Cassette([*sound(first=50).exchanges, *unpaired().exchanges])
    assert [verdict(both, agent) for agent in (first_only, run)] == ["reproduced", "fixed"]


def test_a_fault_in_a_later_stage_is_reached_from_the_first_prompt():
    plan = answered(request(user("Plan: a trip"), tools=[]), text("Book it"))
    recording = Cassette([plan, *unpaired(prompt="Do this. Book it").exchanges])

    def staged(loop):
        return lambda prompt: loop(f"Do this. {text_in(ask([user(prompt)], tools=[]))}")

    assert [verdict(recording, staged(loop)) for loop in (first_only, run)] == ["reproduced", "fixed"]


def test_every_conversation_of_a_faultless_recording_must_be_followed():
    recording = Cassette([*sound(prompt="One").exchanges, *sound(prompt="Two", first=50).exchanges])
    assert [verdict(recording, agent) for agent in (run, lambda: run("Two"))] == ["followed", "diverged"]


def test_a_recording_that_begins_midway_gets_its_earlier_turns_from_the_history():
    late = Cassette(unpaired(3).exchanges[-2:])
    assert [verdict(late, agent) for agent in (first_only, run)] == ["reproduced", "fixed"]


def test_an_agent_may_start_from_a_stored_history():
    recording = unpaired()
    *stored, last = recording.exchanges[2].request["messages"]
    assert verdict(recording, lambda: run(last["content"], history=stored)) == "fixed"


def test_a_refusal_that_no_rule_knows_is_reproduced_by_the_same_request():
    recording = Cassette([refused(request(user("Go")), 400, "Something new")])
    assert [verdict(recording, agent) for agent in (run, partial(run, max_tokens=9))] == ["reproduced", "fixed"]


def test_what_the_api_accepted_and_retired_models_are_no_fault():
    recording = unpaired()
    for exchange in recording.exchanges:
        exchange.request = exchange.request | {"model": "gateway/claude"}
    assert verdict(recording, partial(run, model="gateway/claude", system="New")) == "fixed"


def test_a_tool_that_failed_in_the_recording_must_fail_again():
    failure = user([result(0, "", is_error=True)])
    recording = Cassette(
        [answered(request(user("Go")), read(0)), Exchange(request(user("Go"), assistant(read(0)), failure))]
    )
    assert verdict(recording, run) == "diverged"
    assert verdict(recording, run, recorded_tools=[loops]) == "reproduced"
    with pytest.raises(IncidentError, match="read"):
        replay(recording, run, recorded_tools=[{}])


def test_an_interruption_that_the_replay_did_not_repeat_proves_no_fix():
    recording = Cassette(
        [answered(request(user("Go")), read(0)), Exchange(request(user("Go"), assistant(read(0)), user("Stop")))]
    )
    assert verdict(recording, None, start=lambda: partial(run, history=[])) == "diverged"


@pytest.mark.parametrize(("to_keep", "expected"), [("old", "reproduced"), ("fixed", "fixed")])
def test_a_stop_reason_that_a_logged_body_lacks_is_guessed(tmp_path, to_keep, expected):
    recording = from_body(load(FOLDER / "logs" / "kept_call.har").exchanges[-1].request, tmp_path)

    def start():
        kept_call.history.clear()
        return getattr(kept_call, to_keep)

    outcome = replay(recording, start=start)
    assert outcome.verdict == expected
    assert any("max_tokens" in note for note in outcome.notes)


def test_an_agent_that_keeps_its_history_is_not_run_twice(tmp_path):
    recording = from_body(load(FOLDER / "logs" / "kept_call.har").exchanges[-1].request, tmp_path)
    with pytest.raises(IncidentError, match="start="):
        replay(recording, partial(run, history=[]))


def test_a_history_that_was_trimmed_in_the_log_itself(tmp_path):
    recording = from_body(load(FOLDER / "logs" / "trimming.jsonl").exchanges[-1].request, tmp_path)
    assert [verdict(recording, agent) for agent in (trimming.old, trimming.fixed)] == ["reproduced", "fixed"]


def test_a_call_that_the_client_doubled_was_made_once(tmp_path):
    recording = from_body(request(user("Go"), assistant(read(0), read(0)), user([result(0)])), tmp_path)
    assert verdict(recording, run) == "fixed"


def same_call_over_and_over(count):
    history, exchanges = [user("Go")], []
    for number in range(count):
        exchanges.append(answered(request(*history), read(number)))
        history = [*history, assistant(read(number)), user([result(number, "contents")])]
    return Cassette(exchanges)


@pytest.mark.parametrize(("cap", "expected"), [(500, "reproduced"), (4, "fixed"), (12, "fixed")])
def test_a_runaway_goes_on_past_the_end_of_its_log(cap, expected):
    assert verdict(same_call_over_and_over(6), partial(run, cap=cap), max_requests=20) == expected


def test_a_loop_that_loses_its_calls_is_fixed_once_it_answers_them():
    def forgetful(prompt):
        while ask([user(prompt)]).stop_reason == "tool_use":
            pass

    recording = Cassette([answered(request(user("Go")), read(number)) for number in range(5)])
    assert [verdict(recording, agent, max_requests=20) for agent in (forgetful, run)] == ["reproduced", "fixed"]


def test_the_exception_that_ended_the_recording_is_its_fault():
    def apologising(prompt):
        try:
            return client.with_options(max_retries=0).messages.create(**request(user(prompt)))
        except Exception:
            return "Try again later."

    recording = Cassette([refused(request(user("Go")), 529)], outcome=Outcome("OverloadedError"))
    assert [verdict(recording, agent) for agent in (run, apologising)] == ["reproduced", "diverged"]


def test_a_stream_dump_has_no_request_to_differ_from():
    recording = Cassette([answered(None, text("Hi"), streamed=True)])
    assert verdict(recording, lambda prompt: text_in(ask([user(prompt)]))) == "followed"


def test_an_agent_that_never_asks_is_an_error():
    with pytest.raises(IncidentError, match="never reached"):
        replay(sound(), lambda prompt: None)


def test_assert_fixed():
    assert assert_fixed(unpaired(), run).verdict == "fixed"
    with pytest.raises(AgentBug, match=r"(?s)^pairing.*reproduced"):
        assert_fixed(unpaired(), first_only)
    with pytest.raises(AgentBug, match=r"^diverged.*before exchange 3"):
        assert_fixed(unpaired(), partial(run, cap=2))


def test_fuzzing_outward_finds_a_fix_that_holds_only_for_the_recording():
    half_fixed = assert_fixed(unpaired(1), partial(run, answers=2, cap=6))
    with pytest.raises(AgentBug) as raised:
        fuzz_outward(half_fixed, seed=0, examples=0)
    [finding] = [each for each in raised.value.findings if each.kind == "pairing"]
    assert finding.script.turns[0].parts[0].input == {"path": "0.txt"}


PROGRAM = """
import json, os, sys, urllib.request
messages = [{"role": "user", "content": input()}]
while True:
    body = {"model": "claude-sonnet-4-6", "max_tokens": 99, "messages": messages}
    body["tools"] = [{"name": "read", "input_schema": {"type": "object"}}]
    headers = {"x-api-key": "k", "anthropic-version": "2023-06-01", "content-type": "application/json"}
    url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
    asked = urllib.request.Request(url, json.dumps(body).encode(), headers)
    reply = json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(asked))
    if reply["stop_reason"] != "tool_use":
        break
    results = [{"type": "tool_result", "tool_use_id": call["id"]} for call in reply["content"][: int(sys.argv[1])]]
    messages += {"role": "assistant", "content": reply["content"]}, {"role": "user", "content": results}
"""


@pytest.mark.parametrize(("answers", "expected"), [("1", "reproduced"), ("9", "fixed")])
def test_a_program_gets_the_prompt_on_its_standard_input(answers, expected):
    assert verdict(unpaired(), [sys.executable, "-S", "-c", PROGRAM, answers]) == expected


def test_from_the_production_recorder_to_a_verdict(tmp_path):
    recorder = Recorder(tmp_path)
    with FakeClaude() as claude, pytest.raises(AttributeError), recorder.watch():
        claude.script(reply(thinking(), "No."))
        with anthropic.Anthropic(middleware=[recorder]) as watched:
            print(watched.messages.create(**request(user("Is 91 prime?"), model=first_block.MODEL)).content[0].text)
    recorder.flush()
    [path] = tmp_path.iterdir()
    assert [verdict(path, agent) for agent in (first_block.old, first_block.fixed)] == ["reproduced", "fixed"]
