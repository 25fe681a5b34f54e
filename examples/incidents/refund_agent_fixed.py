"""refund_agent.py, fixed: it answers every call."""

import anthropic

client = anthropic.Anthropic()

ORDER = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
TOOLS = [
    {"name": "find_order", "description": "Look an order up.", "input_schema": ORDER},
    {"name": "refund", "description": "Refund an order.", "input_schema": ORDER},
]


def find_order(order):
    return f"Order {order}: delivered, 40.00 EUR"


def refund(order):
    return f"Order {order}: refunded"


FUNCTIONS = {"find_order": find_order, "refund": refund}


def result_for(call):
    try:
        return {"type": "tool_result", "tool_use_id": call.id, "content": FUNCTIONS[call.name](**call.input)}
    except Exception as error:
        return {"type": "tool_result", "tool_use_id": call.id, "content": repr(error), "is_error": True}


def run(prompt):
    messages = [{"role": "user", "content": prompt}]
    for _ in range(20):
        reply = client.messages.create(model="claude-sonnet-4-6", max_tokens=1024, tools=TOOLS, messages=messages)
        calls = [block for block in reply.content if block.type == "tool_use"]
        if reply.stop_reason != "tool_use" or not calls:
            return "".join(block.text for block in reply.content if block.type == "text")
        messages.append({"role": "assistant", "content": reply.content})
        messages.append({"role": "user", "content": [result_for(call) for call in calls]})
    raise RuntimeError("gave up after 20 steps")
