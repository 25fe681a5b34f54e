"""Small recordings, and the loop that would have made them."""

from stopreason.cassettes import Cassette, Exchange
from stopreason.protocol.errors import error_body, error_object
from stopreason.protocol.events import frames
from stopreason.protocol.jsontext import encode

MODEL = "claude-sonnet-4-6"
TOOLS = [{"name": "look", "input_schema": {"type": "object"}}]


def user(content):
    return {"role": "user", "content": content}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def text(words):
    return {"type": "text", "text": words}


def use(number, **arguments):
    return {"type": "tool_use", "id": f"toolu_{number}", "name": "look", "input": arguments}


def result(number, content="ok", **fields):
    return {"type": "tool_result", "tool_use_id": f"toolu_{number}", "content": content, **fields}


def body(*messages, **fields):
    return {"model": MODEL, "max_tokens": 100, "tools": TOOLS, "messages": list(messages), **fields}


def message(*blocks, stop=None, id="msg_1"):
    stop = stop or ("tool_use" if blocks and blocks[-1]["type"] == "tool_use" else "end_turn")
    fields = {"id": id, "type": "message", "role": "assistant", "model": MODEL, "content": list(blocks)}
    return fields | {"stop_reason": stop, "stop_sequence": None, "usage": {"input_tokens": 9, "output_tokens": 4}}


def answered(request, *blocks, streamed=False, **fields):
    reply = message(*blocks, **fields)
    return Exchange(request, 200, b"".join(frames(reply)) if streamed else encode(reply))


def refused(request, status, words=None, headers=None, details=None):
    error = error_body(status, error_object(status, words, None, details), "req_1")
    return Exchange(request, status, encode(error), response_headers=headers or {})


def tool_session(prompt="Look twice", first=1, rounds=2, **fields):
    history, exchanges = [user(prompt)], []
    for number in range(first, first + rounds):
        exchanges.append(answered(body(*history, **fields), use(number, n=number), id=f"msg_{number}"))
        history += assistant(use(number, n=number)), user([result(number, f"saw {number}")])
    return Cassette([*exchanges, answered(body(*history, **fields), text(f"Done: {prompt}"), id=f"msg_end{first}")])


def loop(client, prompt="Look twice", look=lambda n: f"saw {n}", **fields):
    history = [user(prompt)]
    while (reply := client.messages.create(**body(*history, **fields))).stop_reason == "tool_use":
        results = [result(call.id.removeprefix("toolu_"), look(**call.input)) for call in reply.content]
        history += assistant(*reply.content), user(results)
    return reply.content[0].text
