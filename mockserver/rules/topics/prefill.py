"""Requests that end with the assistant's own words."""

from stopreason.rules import features as f
from stopreason.rules.conversation import Conversation, Turn
from stopreason.rules.options import generates
from stopreason.rules.table import Hits, Stage, on_conversation

STAGE = Stage.PREFILL
_END_WITH_USER = "End with a user message. Send a reply back by itself only after `pause_turn`."


def _prefill(c: Conversation) -> Turn | None:
    """The final assistant turn, unless it is empty or a reply that the API asked to have back."""
    turn = c.turns[-1] if c.turns else None
    if not turn or turn.role != "assistant" or not turn.blocks or not generates(c.options):
        return None
    if c.resumed or c.resumes_by_token or c.features & f.ASKS_COMPACTION:
        return None
    kinds = [block["type"] for block in turn.blocks]
    may_be_paused = kinds[-1] == "compaction" or any(kind.endswith(("_tool_use", "_tool_result")) for kind in kinds)
    return None if may_be_paused and c.resumed is None else turn


@on_conversation(
    f.OPEN_ENDED | f.THINKING,
    STAGE,
    "thinking-final-block",
    "{path}: The final block in an assistant message cannot be `thinking`.",
    "the request ends with a thinking block",
    _END_WITH_USER,
)
def thinking_final_block(c: Conversation) -> Hits:
    if (turn := _prefill(c)) and turn.blocks[-1]["type"] == "thinking":
        yield {"path": turn.path}


@on_conversation(
    f.OPEN_ENDED,
    STAGE,
    "prefill-unsupported",
    "This model does not support assistant message prefill. The conversation must end with a user message.",
    "the request ends with an assistant message, which `{model}` cannot continue",
    _END_WITH_USER,
)
def prefill_unsupported(c: Conversation) -> Hits:
    if not c.options.model.prefill and _prefill(c):
        yield {"model": c.options.model.id}


@on_conversation(
    f.OPEN_ENDED,
    STAGE,
    "prefill-trailing-whitespace",
    "messages: final assistant content cannot end with trailing whitespace",
    "the final assistant text ends in whitespace",
    "Strip the end of a prefill.",
)
def prefill_trailing_whitespace(c: Conversation) -> Hits:
    if (turn := _prefill(c)) and turn.blocks[-1]["type"] == "text" and turn.blocks[-1]["text"][-1:].isspace():
        yield {"path": "messages"}


@on_conversation(
    f.OPEN_ENDED,
    STAGE,
    "prefill-with-output-format",
    "Your API request included an `assistant` message in the final position, which would pre-fill the `assistant` "
    "response. When using output format, pre-filling the `assistant` response is not supported.",
    "the request has an output format and ends with an assistant message",
    "Drop the prefill; the format already fixes how the reply begins.",
)
def prefill_with_output_format(c: Conversation) -> Hits:
    if c.options.output_format and _prefill(c):
        yield {}
