"""A loop that copes with all that the API can do."""

from anthropic import Anthropic

from examples.weather import MODEL, TOOLS, run_tool, text_of

client = Anthropic()


def run(prompt):
    messages = [{"role": "user", "content": prompt}]
    for _ in range(10):
        response = client.messages.create(model=MODEL, max_tokens=1024, tools=TOOLS, messages=messages)
        calls = [block for block in response.content if block.type == "tool_use"]
        messages.append({"role": "assistant", "content": response.content})
        if response.stop_reason == "tool_use" and calls:
            messages.append({"role": "user", "content": [run_tool(call) for call in calls]})
        elif response.stop_reason in ("end_turn", "stop_sequence"):
            return text_of(response)
        elif response.stop_reason != "pause_turn":
            raise RuntimeError(f"the model stopped early: {response.stop_reason}")
    raise RuntimeError("no answer after 10 requests")
