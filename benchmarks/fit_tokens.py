"""Fits the token estimator to the corpus and writes its weights: `python -m benchmarks.fit_tokens`.

Estimates are linear in the weights. The fit minimises relative error in absolute value, so that an edited recording
cannot pull it far, and evens out the repositories, so that the one with the most recordings does not decide it.
"""

from collections import Counter

import msgspec
import numpy as np

from benchmarks.conformance.tokens import is_plain, prompts, replies, summary
from stopreason.usage.estimator import NEWER, OLDER, WEIGHTS_FILE, Estimator, Weights, tokenizer_of
from stopreason.usage.prompt import prompt_tokens, weigh_head
from stopreason.usage.tokens import reply_tokens

# Where the corpus says little, the fit stays near these.
PRIOR = Weights(
    byte=0.08,
    run=0.6,
    symbol=0.2,
    inner_capital=0.6,
    request=1,
    message=3,
    tool=15,
    schema_key=1,
    call=25,
    argument=12,
    result=15,
    tool_turn=10,
    thinking_prompt=29,
    adaptive_prompt=17,
    format_prompt=130,
    encrypted_byte=0.25,
    signature_byte=0.12,
    reply=3,
    reply_call=30,
)
PRIOR_STRENGTH = 0.03
ROUNDS = 60
UNIT = 1e6  # a probe's weight, so large that rounding to whole tokens does not show


def prompt_row(each):
    def estimate(estimator):
        return prompt_tokens(each.request, weigh_head(each.request.settings, estimator))

    return each, estimate, each.input_tokens


def reply_row(each):
    return (
        each,
        lambda estimator: reply_tokens(each.message["content"], estimator),
        each.message["usage"]["output_tokens"],
    )


def design(rows, tokenizer):
    """For each row, the share of its true count that one unit of each weight gives, and the share left to explain."""
    size = len(Weights.__struct_fields__)
    probes = [Estimator(tokenizer, Weights(*weights)) for weights in [[0] * size, *(np.eye(size) * UNIT).tolist()]]
    estimates = np.array([[estimate(probe) for probe in probes] for _, estimate, _ in rows], dtype=float)
    truth = np.array([count for _, _, count in rows], dtype=float)
    fixed = estimates[:, 0]
    return (estimates[:, 1:] - fixed[:, None]) / UNIT / truth[:, None], 1 - fixed / truth


def solve(features, targets, sources):
    """Least absolute error by reweighted least squares, with no weight below 0."""
    prior = np.array(msgspec.structs.astuple(PRIOR), dtype=float)
    sizes = Counter(sources)
    importance = np.array([sizes[source] ** -0.5 for source in sources])
    scaled, pull = features * prior, np.full(len(prior), PRIOR_STRENGTH)
    anchor = np.ones(len(prior))
    ratios = anchor.copy()
    for _ in range(ROUNDS):
        weighted = scaled.T * (importance / np.maximum(abs(scaled @ ratios - targets), 0.01))
        ratios = np.linalg.solve(weighted @ scaled + np.diag(pull), weighted @ targets + pull * anchor)
        pull[ratios < 0], anchor[ratios < 0] = 1e9, 0
    return np.maximum(ratios, 0) * prior


def main():
    np.seterr(divide="raise", invalid="raise")
    fitted, held_out = {}, {"input": [], "output": []}
    for tokenizer in (OLDER, NEWER):
        inputs, outputs = (
            [each for each in group if tokenizer_of(each.request.settings.model) is tokenizer]
            for group in (prompts(), replies())
        )
        rows = [*map(prompt_row, inputs), *map(reply_row, outputs)]
        kinds = np.array(
            ["input" if is_plain(each.request) else "other" for each in inputs] + ["output"] * len(outputs)
        )
        sources = np.array([each.source for each, _, _ in rows])
        features, targets = design(rows, tokenizer)
        fitted[tokenizer.name] = Weights(*solve(features, targets, sources).round(3).tolist())
        for source in set(sources):
            kept = sources != source
            errors = abs(features @ solve(features[kept], targets[kept], sources[kept]) - targets)
            for kind, found in held_out.items():
                found += errors[~kept & (kinds == kind)].tolist()
    WEIGHTS_FILE.write_bytes(msgspec.json.format(msgspec.json.encode(fitted)) + b"\n")
    for kind, errors in held_out.items():
        print(f"median error of {kind} tokens, each repository held out in turn: {summary(errors)}")


if __name__ == "__main__":
    main()
