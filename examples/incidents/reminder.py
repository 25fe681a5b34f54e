"""A reminder goes ahead of the results."""

from examples.incidents.desk import STEPS, ask, assistant, calls_in, results_for, text_in, user

REMINDER = {"type": "text", "text": "Remember to run the tests."}


def run(prompt, with_reminder):
    messages = [user(prompt)]
    for _ in STEPS:
        reply = ask(messages)
        if reply.stop_reason != "tool_use":
            return text_in(reply)
        results, wrote = results_for(reply), any(call.name == "write" for call in calls_in(reply))
        messages += assistant(reply.content), user(with_reminder(results) if wrote else results)
    raise RuntimeError("too many steps")


def old(prompt):
    return run(prompt, lambda results: [REMINDER, *results])


def fixed(prompt):
    return run(prompt, lambda results: [*results, REMINDER])
