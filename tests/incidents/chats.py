"""A sound chat loop. Tests override one step of it to make a mistake, a fix, or a mere cover-up."""

import json

import anthropic

from examples.incidents.desk import ask, assistant, calls_in, results_for, text_in, user
from stopreason import AgentBug, FakeClaude
from stopreason.cassettes.loading import loads
from stopreason.incidents import replay


class Chat:
    def __init__(self):
        self.history = []

    def send(self, prompt):
        self.history.append(user(prompt))
        for _ in range(100):
            reply = self.ask()
            self.keep(reply)
            if reply.stop_reason != "tool_use":
                return self.answer(reply)
            self.history.append(user(self.results(reply)))
        raise RuntimeError("too many steps")

    def ask(self, **changes):
        return ask(self.window(), **changes)

    def window(self):
        return self.history

    def keep(self, reply):
        self.history.append(assistant(reply.content if reply.stop_reason == "tool_use" else text_in(reply) or "..."))

    def results(self, reply):
        return results_for(reply)

    def answer(self, reply):
        return text_in(reply)


def swallowing(chat, caught=anthropic.APIError):
    class Swallowing(chat):
        def send(self, prompt):
            try:
                return super().send(prompt)
            except caught:
                return "Sorry, something went wrong."

    return Swallowing


def giving_up(chat, when):
    """It apologises, and forgets the reply, where `when(chat, reply)` says that the fault is near."""

    class GivingUp(chat):
        def keep(self, reply):
            if when(self, reply):
                raise InterruptedError
            super().keep(reply)

    return swallowing(GivingUp, InterruptedError)


def several_calls(chat, reply):
    return len(calls_in(reply)) > 1


def requests_of(chat, turns, prompts):
    """What a chat sends, up to the request that is refused."""
    claude = FakeClaude()
    try:
        with claude.script(*turns):
            send = chat().send
            for prompt in prompts:
                send(prompt)
    except AgentBug, anthropic.BadRequestError:
        return claude.transcript.requests
    raise AssertionError("no request was refused")


def logged_body(chat, *turns, prompts=("Tidy my notes",)):
    return loads(json.dumps(requests_of(chat, turns, prompts)[-1]))


def verdict(recording, chat):
    return replay(recording, start=lambda: chat().send).verdict
