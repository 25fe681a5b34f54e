"""Token estimates for prompts and replies, with the fitted weights."""

from bisect import bisect_right

import msgspec

from stopreason.protocol.content import CALLS
from stopreason.protocol.jsontext import JSON
from stopreason.protocol.models import Model
from stopreason.protocol.request import Request, Settings
from stopreason.usage.estimator import (
    NEWER,
    OLDER,
    WEIGHTS_FILE,
    Estimator,
    Weights,
    tokenizer_of,
)
from stopreason.usage.prompt import Head, prompt_tokens, weigh_head

_WEIGHTS = msgspec.json.decode(WEIGHTS_FILE.read_bytes(), type=dict[str, Weights])
_ESTIMATORS = {tokenizer.name: Estimator(tokenizer, _WEIGHTS[tokenizer.name]) for tokenizer in (OLDER, NEWER)}


def estimator_of(model: Model) -> Estimator:
    return _ESTIMATORS[tokenizer_of(model).name]


def head_of(settings: Settings) -> Head:
    head: Head | None = settings.memo.get(Head)
    if head is None:
        head = settings.memo[Head] = weigh_head(settings, estimator_of(settings.model))
    return head


def input_tokens(request: Request) -> int:
    """The whole prompt, cached or not."""
    return prompt_tokens(request, head_of(request.settings))


def text_tokens(text: str, model: Model) -> int:
    return (round(estimator_of(model).text(text)) or 1) if text else 0


def fit(text: str, tokens: int, model: Model) -> int:
    """How many leading characters of `text` fit in `tokens`."""
    if text_tokens(text, model) <= tokens:
        return len(text)
    return bisect_right(range(1, len(text)), tokens, key=lambda length: text_tokens(text[:length], model))


def block_tokens(block: JSON, model: Model) -> int:
    """One block's share of `output_tokens`."""
    return _written(block, estimator_of(model))


def output_tokens(content: list[JSON], model: Model) -> int:
    return reply_tokens(content, estimator_of(model))


def reply_tokens(content: list[JSON], estimator: Estimator) -> int:
    total = round(estimator.weights.reply)
    for block in content:
        total += _written(block, estimator)
    return total


def _written(block: JSON, estimator: Estimator) -> int:
    """Results of server tools, citations and signatures are not written by the model."""
    kind = block.get("type")
    if kind in CALLS:
        return round(estimator.weights.reply_call + estimator.call(block))
    if kind in ("text", "thinking", "compaction"):
        text = block.get("content" if kind == "compaction" else kind)
        return (round(estimator.text(text)) or 1) if text and type(text) is str else 0
    return 0
