"""The tools and helpers that the zoo's loops share."""

from functools import cache

import anthropic

MODEL = "claude-sonnet-4-6"
THINKING = {"thinking": {"type": "adaptive"}}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}
CAP = 10


def tool(name, **properties):
    schema = {"type": "object", "properties": {key: {"type": kind} for key, kind in properties.items()}}
    return {"name": name, "description": name, "input_schema": schema | {"required": list(properties)}}


TOOLS = [tool("get_weather", city="string"), tool("add", a="integer", b="integer")]
FUNCTIONS = {"get_weather": lambda city: f"18 C in {city}", "add": lambda a, b: str(a + b)}


class Incomplete(Exception):
    pass


@cache
def client():
    return anthropic.Anthropic()


@cache
def async_client():
    return anthropic.AsyncAnthropic()


def request(messages, **more):
    return {"model": MODEL, "max_tokens": 2048, "tools": TOOLS, "messages": messages} | more


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def calls_in(response):
    return [block for block in response.content if block.type == "tool_use"]


def text_of(response):
    return "".join(block.text for block in response.content if block.type == "text")


def result(call_id, content, **more):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, **more}


def run_tool(name, arguments, call_id):
    try:
        return result(call_id, FUNCTIONS[name](**arguments))
    except Exception as error:
        return result(call_id, repr(error), is_error=True)


def answer_to(call):
    return run_tool(call.name, call.input, call.id)


class Loop:
    """A correct loop in small steps, so that each bug can replace just one of them."""

    options = None

    def __init__(self):
        self.messages = []

    def __call__(self, prompt="Weather in Paris?"):
        self.messages.append(user(prompt))
        for _ in self.rounds():
            response = self.ask()
            if self.wants_tools(response):
                self.messages.append(assistant(self.kept(response)))
                self.send_results(calls_in(response))
            elif self.is_paused(response):
                self.resume(response)
            else:
                return self.finish(response)
        raise Incomplete("too many rounds")

    def rounds(self):
        return range(CAP)

    def request(self):
        return request(self.history(), **self.options or {})

    def history(self):
        return self.messages

    def ask(self):
        return client().messages.create(**self.request())

    def wants_tools(self, response):
        return response.stop_reason == "tool_use" and calls_in(response)

    def kept(self, response):
        return response.content

    def send_results(self, calls):
        self.messages.append(user(self.results(calls)))

    def results(self, calls):
        return [answer_to(call) for call in calls]

    def is_paused(self, response):
        return response.stop_reason == "pause_turn"

    def resume(self, response):
        self.messages.append(assistant(response.content))

    def finish(self, response):
        if response.stop_reason is None:
            raise Incomplete("the stream ended early")
        return text_of(response)


class Streaming(Loop):
    def ask(self):
        with client().messages.stream(**self.request()) as stream:
            return stream.get_final_message()


class Searching(Loop):
    options = {"tools": [*TOOLS, SEARCH]}  # noqa: RUF012


class Thinking(Loop):
    options = THINKING


class Chat(Loop):
    """Keeps its history for a second user turn."""

    def finish(self, response):
        if (text := super().finish(response).strip()) and response.stop_reason != "refusal":
            self.messages.append(assistant(text))
        return text
