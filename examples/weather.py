"""The tool that the example loops share."""

MODEL = "claude-sonnet-4-6"
TOOLS = [
    {
        "name": "get_weather",
        "description": "The current weather in a city.",
        "input_schema": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
    }
]


def get_weather(city):
    return f"18 C in {city}"


FUNCTIONS = {"get_weather": get_weather}


def run_tool(call):
    """The result block for a call. The model can invent tools and arguments, so a failure goes back to it."""
    result = {"type": "tool_result", "tool_use_id": call.id}
    try:
        return result | {"content": FUNCTIONS[call.name](**call.input)}
    except Exception as error:
        return result | {"content": repr(error), "is_error": True}


def text_of(response):
    return "".join(block.text for block in response.content if block.type == "text")
