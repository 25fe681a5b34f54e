"""Trimming by the number of messages removes a call and keeps its result."""

from examples.incidents.desk import STEPS, ask, assistant, results_for, text_in, user


def run(prompt, keep):
    history = []
    for _ in STEPS:
        reply = ask([user(prompt), *history[-keep:]])
        if reply.stop_reason != "tool_use":
            return text_in(reply)
        history += assistant(reply.content), user(results_for(reply))
    raise RuntimeError("too many steps")


def old(prompt):
    return run(prompt, keep=5)


def fixed(prompt):
    return run(prompt, keep=6)  # whole rounds
