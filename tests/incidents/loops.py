"""One loop with a switch for each mistake."""

from examples.incidents.desk import ask, assistant, calls_in, text_in, user


def read(path):
    return "contents"


def run(prompt, *, answers=None, cap=500, history=None, chokes_on=None, **changes):
    messages = [] if history is None else history
    messages.append(user(prompt))
    for _ in range(cap):
        reply = ask(messages, **changes)
        messages.append(assistant(reply.content))
        if reply.stop_reason != "tool_use":
            return text_in(reply)
        calls = [call for call in calls_in(reply)[:answers] if not chokes_on or chokes_on not in str(call.input)]
        messages.append(user([result(call) for call in calls] or "Go on."))
    raise RuntimeError("too many steps")


def result(call):
    block = {"type": "tool_result", "tool_use_id": call.id}
    try:
        return block | {"content": read(call.input["path"])}
    except Exception as error:
        return block | {"content": str(error), "is_error": True}


def first_only(prompt):
    return run(prompt, answers=1)


def chokes(prompt):
    return run(prompt, chokes_on="..")
