"""A tool fails with no message, and its error result is empty."""

from examples.incidents.desk import STEPS, ask, assistant, results_for, text_in, user


def run(prompt, describe):
    messages = [user(prompt)]
    for _ in STEPS:
        reply = ask(messages)
        if reply.stop_reason != "tool_use":
            return text_in(reply)
        messages += assistant(reply.content), user(results_for(reply, describe))
    raise RuntimeError("too many steps")


def old(prompt):
    return run(prompt, describe=str)


def fixed(prompt):
    return run(prompt, describe=repr)
