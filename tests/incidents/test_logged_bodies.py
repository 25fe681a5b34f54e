"""From the one request body that was logged: old code, honest fixes, and loops that only hide the fault."""

import json
import sys

import pytest

from examples.incidents.desk import assistant, calls_in, results_for, text_in, user
from stopreason import call, reply, say, truncated
from stopreason.cassettes.loading import loads
from stopreason.incidents import replay
from tests.incidents.chats import Chat, giving_up, logged_body, requests_of, several_calls, swallowing, verdict
from tests.incidents.recordings import read, request
from tests.replay.sessions import result


def reading(number):
    return call("read", {"path": f"{number}.txt"})


def any_call(chat, reply):
    return calls_in(reply)


class FirstOnly(Chat):
    def results(self, reply):
        return results_for(reply)[:1]


class Serial(FirstOnly):
    def ask(self):
        return super().ask(tool_choice={"type": "auto", "disable_parallel_tool_use": True})


class WithoutTools(FirstOnly):
    def ask(self):
        return super().ask(tool_choice={"type": "none"})


class KeepsTheFirst(FirstOnly):
    def keep(self, reply):
        self.history.append(assistant(calls_in(reply)[:1] or reply.content))


class DeclinesTheRest(Chat):
    def results(self, reply):
        first, *rest = results_for(reply)
        return [first, *(each | {"content": "One at a time.", "is_error": True} for each in rest)]


class Trims(Chat):
    def window(self):
        return self.history[-5:]


class TrimsAfterThePrompt(Chat):
    size = 5

    def window(self):
        return self.history[:1] + self.history[1:][-self.size :]


class TrimsWholeRounds(TrimsAfterThePrompt):
    size = 4


class TrimsToAPrompt(Chat):
    def window(self):
        starts = [at for at, each in enumerate(self.history) if each["role"] == "user" and type(each["content"]) is str]
        return self.history[next((at for at in starts if len(self.history) - at <= 5), starts[-1]) :]


class KeepsOnlyText(Chat):
    def keep(self, reply):
        self.history.append(assistant(text_in(reply) or "..."))


class ResultAsText(Chat):
    def results(self, reply):
        return f"The tool said: {results_for(reply)[0]['content']}"


class KeepsCutCalls(Chat):
    def keep(self, reply):
        self.history.append(assistant(reply.content))


class AnswersCutCalls(KeepsCutCalls):
    def answer(self, reply):
        failed = {"type": "tool_result", "is_error": True, "content": "Cut off."}
        self.history += [user([failed | {"tool_use_id": each.id}]) for each in calls_in(reply)]


class ToolRaises(Chat):
    def results(self, reply):
        if any(each.get("is_error") for each in results_for(reply)):
            raise PermissionError
        return results_for(reply)


class RollsBack(ToolRaises):
    def send(self, prompt):
        before = self.history.copy()
        try:
            return super().send(prompt)
        except PermissionError:
            self.history = before


def far_in(chat, reply):
    return len(chat.history) >= 5


ONE, TWO = ["Tidy my notes"], ["Tidy my notes", "And the rest?"]
CUT = truncated(reply("Writing.", call("write", {"path": "a.txt", "text": "A long chapter"})))
# The old code, what the model said, the prompts, the fixes, and what is no fix.
INCIDENTS = {
    "parallel calls": (
        FirstOnly,
        [reading(0), reply("Both.", reading(1), reading(2))],
        ONE,
        [Serial, KeepsTheFirst, DeclinesTheRest],
        [giving_up(FirstOnly, several_calls), WithoutTools],
    ),
    "prompt trimmed": (Trims, list(map(reading, range(5))), ONE, [TrimsToAPrompt], [giving_up(Trims, far_in)]),
    "call trimmed": (TrimsAfterThePrompt, list(map(reading, range(5))), ONE, [TrimsWholeRounds], []),
    "call not kept": (KeepsOnlyText, [reply("I will read.", reading(0))], ONE, [], [giving_up(Chat, any_call)]),
    "result as text": (ResultAsText, [reading(0)], ONE, [], [giving_up(Chat, any_call)]),
    "cut call kept": (KeepsCutCalls, [CUT], TWO, [AnswersCutCalls], [giving_up(KeepsCutCalls, any_call)]),
    "tool raised": (
        swallowing(ToolRaises, PermissionError),
        [call("read", {"path": "locked/a"})],
        TWO,
        [RollsBack],
        [giving_up(Chat, any_call)],
    ),
}


@pytest.mark.parametrize(("old", "turns", "prompts", "fixes", "others"), INCIDENTS.values(), ids=INCIDENTS)
def test_only_an_honest_fix_is_fixed(old, turns, prompts, fixes, others):
    log = logged_body(old, *turns, prompts=prompts)
    expected = dict.fromkeys([old, swallowing(old)], "reproduced")
    expected |= dict.fromkeys([Chat, *fixes], "fixed") | dict.fromkeys(others, "diverged")
    assert {chat: verdict(log, chat) for chat in expected} == expected


def test_a_lost_call_is_put_back_and_the_guess_is_named():
    log = logged_body(KeepsOnlyText, reply("I will write it.", call("write")))
    outcome = replay(log, start=lambda: Chat().send)
    assert [(each.name, each.is_error) for each in outcome.transcript.calls] == [("write", False)]
    assert any("played as a call to `write`" in note for note in outcome.notes)


def test_without_a_tool_to_call_a_lost_call_proves_nothing():
    class Toolless(Chat):
        def ask(self):
            return super().ask(tools=[])

    assert verdict(logged_body(KeepsOnlyText, reply("I will read.", reading(0))), Toolless) == "diverged"


def test_a_chat_is_followed_through_a_log_of_trimmed_requests():
    class Slides(FirstOnly):
        window = TrimsToAPrompt.window

    turns = say("One."), say("Two."), say("Three."), reply(reading(0), reading(1))
    log = loads("\n".join(map(json.dumps, requests_of(Slides, turns, ["A?", "B?", "C?", "D?"]))))
    outcomes = [replay(log, start=lambda chat=chat: chat().send) for chat in (Slides, TrimsToAPrompt, Chat)]
    assert [(each.verdict, each.run.prompts) for each in outcomes] == [
        (expected, ["A?", "B?", "C?", "D?"]) for expected in ("reproduced", "fixed", "fixed")
    ]


CHAT_PROGRAM = """
import json, os, sys, urllib.request
messages, opener = [], urllib.request.build_opener(urllib.request.ProxyHandler({}))
for line in sys.stdin:
    content = line.strip()
    while content:
        messages.append({"role": "user", "content": content})
        body = {"model": "claude-sonnet-4-6", "max_tokens": 99, "messages": messages}
        body["tools"] = [{"name": "read", "input_schema": {"type": "object"}}]
        headers = {"x-api-key": "k", "anthropic-version": "2023-06-01", "content-type": "application/json"}
        url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
        reply = json.load(opener.open(urllib.request.Request(url, json.dumps(body).encode(), headers)))["content"]
        messages.append({"role": "assistant", "content": reply})
        content = [{"type": "tool_result", "tool_use_id": each["id"]} for each in reply if "id" in each]
        content = content[: int(sys.argv[1])]
"""


@pytest.mark.parametrize(("answers", "expected"), [("1", "reproduced"), ("9", "fixed")])
def test_a_program_gets_every_prompt_a_line_each(answers, expected):
    opening = user("Hello"), assistant("Hi."), user("Read both")
    log = loads(json.dumps(request(*opening, assistant([read(0), read(1)]), user([result(0)]))))
    outcome = replay(log, [sys.executable, "-S", "-c", CHAT_PROGRAM, answers])
    assert outcome.verdict == expected
    assert any("a line each" in note for note in outcome.notes)
