from examples.incidents.desk import TOOLS
from stopreason.cassettes import Cassette, Exchange
from tests.replay.sessions import answered, assistant, result, text, user


def request(*messages, **changes):
    return {"model": "claude-sonnet-4-6", "max_tokens": 2048, "tools": TOOLS, "messages": list(messages)} | changes


def read(number, path="a.txt"):
    return {"type": "tool_use", "id": f"toolu_{number}", "name": "read", "input": {"path": path}}


def rounds(count, prompt="Go", first=0):
    """Exchanges that each make one call, and the history after them."""
    history, exchanges = [user(prompt)], []
    for number in range(first, first + count):
        exchanges.append(answered(request(*history), read(number, f"{number}.txt")))
        history = [*history, assistant(read(number, f"{number}.txt")), user([result(number, "contents")])]
    return exchanges, history


def sound(count=2, prompt="Go", first=0):
    exchanges, history = rounds(count, prompt, first)
    return Cassette([*exchanges, answered(request(*history), text("Done"))])


def unpaired(count=2, prompt="Go"):
    """The last request answers one call of two."""
    exchanges, history = rounds(count, prompt)
    calls = read("x"), read("y")
    last = Exchange(request(*history, assistant(*calls), user([result("x", "contents")])))
    return Cassette([*exchanges, answered(request(*history), *calls), last])
