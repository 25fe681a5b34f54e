"""A paused turn has no client calls, so it is taken for the answer."""

from examples.incidents.desk import STEPS, TOOLS, ask, assistant, calls_in, results_for, text_in, user

WITH_SEARCH = [*TOOLS, {"type": "web_search_20250305", "name": "web_search"}]


def run(prompt, goes_on):
    messages = [user(prompt)]
    for _ in STEPS:
        reply = ask(messages, tools=WITH_SEARCH)
        if not goes_on(reply):
            return text_in(reply)
        messages.append(assistant(reply.content))
        if calls_in(reply):
            messages.append(user(results_for(reply)))
    raise RuntimeError("too many steps")


def old(prompt):
    return run(prompt, calls_in)


def fixed(prompt):
    return run(prompt, lambda reply: reply.stop_reason in ("tool_use", "pause_turn"))
