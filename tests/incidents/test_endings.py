"""Recordings that end in an exception, an outage or a refusal that no rule knows."""

from functools import partial

import anthropic
import pytest

from examples.incidents.desk import calls_in, client, text_in
from stopreason.cassettes import Cassette, Outcome
from tests.incidents.chats import Chat, swallowing, verdict
from tests.incidents.recordings import read, request, rounds
from tests.replay.sessions import answered, refused, text, user

THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "x" * 200}


def wrapping(chat, chained):
    class Wrapping(chat):
        def send(self, prompt):
            try:
                return super().send(prompt)
            except Exception as error:
                raise RuntimeError("The agent failed") from error if chained else None

    return Wrapping


def asking(**changes):
    return type("Asking", (Chat,), {"ask": lambda self: Chat.ask(self, **changes)})


def answering(answer):
    return type("Answering", (Chat,), {"answer": staticmethod(answer)})


FirstBlock = answering(lambda reply: reply.content[0].text)


@pytest.mark.parametrize(
    ("chat", "expected"),
    [
        (FirstBlock, "reproduced"),
        (wrapping(FirstBlock, chained=True), "reproduced"),
        (wrapping(FirstBlock, chained=False), "diverged"),
        (swallowing(FirstBlock, Exception), "diverged"),
        (answering(lambda reply: getattr(reply.content[0], "text", "")), "diverged"),
        (Chat, "fixed"),
        (answering(lambda reply: print(text_in(reply))), "fixed"),
        (answering(lambda reply: {"answer": text_in(reply).upper()}), "fixed"),
    ],
)
def test_a_crash_is_fixed_only_if_the_answer_arrives(chat, expected):
    exchange = answered(request(user("Is 91 prime?")), THINKING, text("No, it is 7 times 13."))
    assert verdict(Cassette([exchange], outcome=Outcome("AttributeError")), chat) == expected


class ToolFails(Chat):
    def results(self, reply):
        raise FileNotFoundError(f"No such file: {calls_in(reply)[0].input['path']}")


class ReportsTheError(ToolFails):
    def send(self, prompt):
        try:
            return super().send(prompt)
        except OSError as error:
            return f"Sorry: {error}"


class TakesTheCallForTheAnswer(Chat):
    def send(self, prompt):
        self.history.append(user(prompt))
        return calls_in(self.ask())[0].input


@pytest.mark.parametrize(
    ("chat", "expected"),
    [
        (ToolFails, "reproduced"),
        (swallowing(ToolFails, OSError), "diverged"),
        (ReportsTheError, "diverged"),
        (Chat, "fixed"),
        (TakesTheCallForTheAnswer, "fixed"),
    ],
)
def test_a_crash_in_a_tool_is_not_fixed_by_dropping_the_call(chat, expected):
    outcome = Outcome("FileNotFoundError", "No such file: notes.txt")
    recording = Cassette([answered(request(user("Go")), read(0, "notes.txt"))], outcome=outcome)
    assert verdict(recording, chat) == expected


class Retries(Chat):
    def ask(self):
        try:
            return super().ask()
        except anthropic.OverloadedError:
            return super().ask()


@pytest.mark.parametrize("logged_attempts", [1, 3])
@pytest.mark.parametrize("outcome", [Outcome("OverloadedError"), None])
def test_an_outage_ends_where_the_recording_does(logged_attempts, outcome):
    exchanges, history = rounds(1)  # today's tool gives another result, so no request matches exactly
    recording = Cassette([*exchanges, *[refused(request(*history), 529)] * logged_attempts], outcome=outcome)
    expected = {
        Chat: "reproduced",
        wrapping(Chat, chained=True): "reproduced",
        swallowing(Chat): "diverged",
        Retries: "fixed",
    }
    assert {chat: verdict(recording, chat) for chat in expected} == expected


def test_more_retries_by_the_sdk_outlast_an_outage_whose_attempts_were_all_recorded():
    class Patient(Chat):
        def ask(self):
            return client.with_options(max_retries=5).messages.create(**request(*self.history))

    recording = Cassette([refused(request(user("Go")), 529)] * 3, outcome=Outcome("OverloadedError"))
    assert verdict(recording, Patient) == "fixed"


@pytest.mark.parametrize("words", ["max_tokens: not for this account", "Something new"])
def test_another_date_does_not_mend_a_refusal_that_no_rule_knows(words):
    recording = Cassette([refused(request(user("Go"), system="It is 2026-03-01 09:30."), 400, words)])
    today = partial(asking, system="It is 2027-01-08 11:05.")
    assert [verdict(recording, chat) for chat in (today(), today(max_tokens=99))] == ["reproduced", "fixed"]
