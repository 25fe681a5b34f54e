"""A chat leaves its loop at max_tokens and keeps the cut call, so the user's next message is refused."""

from examples.incidents.desk import STEPS, ask, assistant, results_for, text_in, user

history = []


def send(prompt, to_keep):
    history.append(user(prompt))
    for _ in STEPS:
        reply = ask(history)
        if reply.stop_reason != "tool_use":
            history.append(assistant(to_keep(reply)))
            return text_in(reply)
        history.extend([assistant(reply.content), user(results_for(reply))])
    raise RuntimeError("too many steps")


def old(prompt):
    return send(prompt, lambda reply: reply.content)


def fixed(prompt):
    return send(prompt, lambda reply: text_in(reply) or "(cut off)")
