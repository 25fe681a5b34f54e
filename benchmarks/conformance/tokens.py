"""How far the token estimates are from recorded `usage`. `benchmarks/fit_tokens.py` has the held-out figures."""

from statistics import median, quantiles

from benchmarks.conformance.recorded_usage import counted
from stopreason.protocol.jsontext import encode
from stopreason.usage import input_tokens, output_tokens
from stopreason.usage.estimator import defined_kind
from stopreason.usage.prompt import nested_blocks

PLAIN_BLOCKS = ("text", "tool_use", "tool_result")


def prompts():
    """Distinct requests whose count is of the prompt alone: a server tool that runs adds its own rounds."""
    found = {}
    for each in counted():
        if all(block["type"] in (*PLAIN_BLOCKS, "thinking", "redacted_thinking") for block in each.message["content"]):
            body = {key: value for key, value in each.request.body.items() if key not in ("stream", "max_tokens")}
            found.setdefault(encode(body), each)
    return list(found.values())


def is_plain(request):
    """Only text and client tools."""
    settings = request.settings
    blocks = (block for message in request.messages for block in nested_blocks(message.blocks))
    return (
        not settings.data.get("mcp_servers")
        and not any(defined_kind(tool) or tool.get("defer_loading") for tool in settings.tools)
        and all(block.get("type") in PLAIN_BLOCKS for block in blocks)
    )


def replies():
    """Whole JSON replies of text and calls. Thinking is left out, as the API shows only a summary of it."""
    return [
        each
        for each in prompts()
        if not each.streamed
        and each.message["stop_reason"] in ("end_turn", "tool_use")
        and all(block["type"] in PLAIN_BLOCKS for block in each.message["content"])
    ]


def input_errors(plain=True):
    chosen = [each for each in prompts() if is_plain(each.request) == plain]
    return [abs(input_tokens(each.request) / each.input_tokens - 1) for each in chosen]


def output_errors():
    pairs = [(each.message, each.request.settings.model) for each in replies()]
    return [abs(output_tokens(reply["content"], model) / reply["usage"]["output_tokens"] - 1) for reply, model in pairs]


def summary(errors):
    return f"{median(errors):.1%} (90th percentile {quantiles(errors, n=10)[-1]:.1%}, of {len(errors):,})"


def measure():
    return [
        ("median error of input tokens, on text and client tools", summary(input_errors()), []),
        ("median error of input tokens, with media, thinking or Anthropic's tools", summary(input_errors(False)), []),
        ("median error of output tokens, on text and calls", summary(output_errors()), []),
    ]
