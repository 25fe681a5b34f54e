"""A call that max_tokens cut short is run with the arguments that arrived."""

from examples.incidents.desk import STEPS, assistant, calls_in, client, request, results_for, text_in, user


def run(prompt, answer):
    messages = [user(prompt)]
    for _ in STEPS:
        with client.messages.stream(**request(messages)) as stream:
            reply = stream.get_final_message()
        if not calls_in(reply):
            return text_in(reply)
        messages += assistant(reply.content), user(answer(reply))
    raise RuntimeError("too many steps")


def old(prompt):
    return run(prompt, results_for)


def results_unless_cut(reply):
    if reply.stop_reason == "tool_use":
        return results_for(reply)
    cut = {"type": "tool_result", "content": "Your call was cut off. Send less at a time.", "is_error": True}
    return [cut | {"tool_use_id": call.id} for call in calls_in(reply)]


def fixed(prompt):
    return run(prompt, results_unless_cut)
