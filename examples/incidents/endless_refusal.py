"""A refusal is taken for a passing error, and retried without limit."""

from examples.incidents.desk import ask, text_in, user


def old(prompt):
    while (reply := ask([user(prompt)])).stop_reason != "end_turn":
        pass
    return text_in(reply)


def fixed(prompt):
    reply = ask([user(prompt)])
    if reply.stop_reason != "end_turn":
        raise RuntimeError(f"stopped with {reply.stop_reason}")
    return text_in(reply)
