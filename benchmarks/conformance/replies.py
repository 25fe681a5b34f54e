"""Do recorded replies survive the trip from reply to `Turn`, to our JSON and our stream, and through the SDK?"""

import anthropic

from benchmarks.corpus import message_exchanges
from stopreason import FakeClaude, recorded, reply
from stopreason.protocol.sse import accumulate, events

REQUEST = {"model": "claude-sonnet-4-6", "max_tokens": 20_000, "messages": [{"role": "user", "content": "hi"}]}


def recorded_replies():
    for record in message_exchanges():
        body = record["response"]
        if record["status"] == 200 and body:
            message = accumulate(events(body.encode())).message if isinstance(body, str) else body
            if message and isinstance(message.get("content"), list):
                yield f"{record['source']} {record['file']} #{record['index']}", message


def without_nulls(value):
    """The SDK does not tell a null from a missing field."""
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def through_the_sdk(claude, client, turn):
    claude.script(turn, turn)
    unstreamed = client.beta.messages.create(**REQUEST)
    with client.beta.messages.stream(**REQUEST) as stream:
        messages = (unstreamed, stream.get_final_message())
    return [without_nulls(message.to_dict(mode="json", warnings=False)) for message in messages]


def _comparable(message):
    # The SDK parses the container's expiry, and writes it back in a spelling of its own.
    return message | {"container": message.get("container", {}).get("id")}


def measure():
    changed, total = [], 0
    with FakeClaude() as claude:
        client = anthropic.Anthropic()
        for name, message in recorded_replies():
            total += 1
            expected = without_nulls(message)
            whole = through_the_sdk(claude, client, recorded(message))
            parts = through_the_sdk(claude, client, reply(*message["content"], stop=message["stop_reason"]))
            if any(_comparable(got) != _comparable(expected) for got in whole):
                changed.append(f"{name}: as a whole message")
            elif any(got["content"] != expected["content"] for got in parts):
                changed.append(f"{name}: as the blocks of a scripted reply")
    figure = f"{(total - len(changed)) / total:.1%} ({total - len(changed):,} of {total:,})"
    return [("recorded replies that survive reply, Turn, our JSON and stream, and the SDK", figure, changed)]
