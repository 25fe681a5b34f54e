"""What the incidents' loops share: a client, two tools, and the steps that they all get right."""

import anthropic

client = anthropic.Anthropic()

TEXT = {"type": "string"}
TOOLS = [
    {"name": "read", "input_schema": {"type": "object", "properties": {"path": TEXT}, "required": ["path"]}},
    {"name": "write", "input_schema": {"type": "object", "properties": {"path": TEXT, "text": TEXT}}},
]
STEPS = range(30)


def read(path):
    if path.startswith("locked/"):
        raise PermissionError
    return f"The contents of {path}"


def write(path="", text=""):
    return f"Wrote {len(text)} characters to {path}"


def request(messages, **changes):
    return {"model": "claude-sonnet-4-6", "max_tokens": 2048, "tools": TOOLS, "messages": messages} | changes


def ask(messages, **changes):
    return client.messages.create(**request(messages, **changes))


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def calls_in(reply):
    return [block for block in reply.content if block.type == "tool_use"]


def text_in(reply):
    return "".join(block.text for block in reply.content if block.type == "text")


def result(call_id, name, arguments, describe=repr):
    block = {"type": "tool_result", "tool_use_id": call_id}
    try:
        return block | {"content": {"read": read, "write": write}[name](**arguments)}
    except Exception as error:
        return block | {"content": describe(error), "is_error": True}


def results_for(reply, describe=repr):
    return [result(call.id, call.name, call.input, describe) for call in calls_in(reply)]
