"""A stream closes midway, and half a reply is delivered as the whole."""

from examples.incidents.desk import client, request, text_in, user


def streamed(prompt):
    with client.messages.stream(**request([user(prompt)])) as stream:
        return stream.get_final_message()


def old(prompt):
    return text_in(streamed(prompt))


def fixed(prompt):
    reply = streamed(prompt)
    if reply.stop_reason is None:
        raise ConnectionError("the stream ended early")
    return text_in(reply)
