"""Sampling, sizes and the other plain parameters."""

import re

from stopreason.rules import features as f
from stopreason.rules.conversation import Conversation
from stopreason.rules.options import SAMPLING, Options, generates, on_new_version, on_old_version
from stopreason.rules.table import Hits, Stage, on_conversation, on_settings
from stopreason.usage import input_tokens

STAGE = Stage.LIMITS
_ESTIMATE_MARGIN = 1.1  # token counts are estimates, so a prompt near the limit gets the benefit of the doubt


@on_settings(
    Stage.FIELDS,
    "sampling-removed",
    "{path}: Extra inputs are not permitted",
    "version 2026-10-21 has no `{path}`",
    "Leave it out.",
    applies=on_new_version,
)
def sampling_removed(o: Options) -> Hits:
    return ({"path": name} for name in o.sent if name in SAMPLING)


@on_settings(
    Stage.FIELDS,
    "sampling-range",
    "{path}: range: 0..1",
    "`{path}` is outside 0 to 1",
    "Keep it within the range.",
    applies=on_old_version,
)
def sampling_range(o: Options) -> Hits:
    for name in ("temperature", "top_p"):
        if not 0 <= (value := o.fields.get(name, 1)) <= 1 and (name, value) != ("top_p", -1):
            yield {"path": name}


@on_settings(
    Stage.FIELDS,
    "top-k-range",
    "top_k: range: -1..100,000,000",
    "`top_k` is out of range",
    "Keep it within the range.",
    applies=on_old_version,
)
def top_k_range(o: Options) -> Hits:
    if not -1 <= o.fields.get("top_k", 0) <= 100_000_000:
        yield {"path": "top_k"}


@on_settings(
    STAGE,
    "top-p-minus-one",
    "`top_p` cannot be set to -1 for this model.",
    "`top_p` is -1",
    "Leave it out.",
    applies=on_old_version,
)
def top_p_minus_one(o: Options) -> Hits:
    if o.fields.get("top_p") == -1 and o.model.between():
        yield {}


@on_settings(
    STAGE,
    "sampling-deprecated",
    "`{field}` is deprecated for this model.",
    "models from 4.7 on take only the default `{field}`",
    "Leave it out.",
    applies=on_old_version,
)
def sampling_deprecated(o: Options) -> Hits:
    if o.model.between(4.7):
        yield from ({"field": name} for name, usual in SAMPLING.items() if o.fields.get(name, usual) != usual)


@on_settings(
    STAGE,
    "temperature-with-top-p",
    "`temperature` and `top_p` cannot both be specified for this model. Please use only one.",
    "the 4.5 and 4.6 models take `temperature` or `top_p`, not both",
    "Leave one out.",
    applies=on_old_version,
)
def temperature_with_top_p(o: Options) -> Hits:
    if "temperature" in o.fields and "top_p" in o.fields and o.model.between(4.5, 4.6):
        yield {}


@on_settings(
    Stage.FIELDS,
    "max-tokens-negative",
    "max_tokens: must be greater than or equal to 0",
    "`max_tokens` is negative",
    "Put a floor under a computed limit.",
)
def max_tokens_negative(o: Options) -> Hits:
    if o.fields.get("max_tokens", 0) < 0:
        yield {"path": "max_tokens"}


@on_settings(
    STAGE,
    "max-tokens-above-model-limit",
    "max_tokens: {n} > {limit}, which is the maximum allowed number of output tokens for {model}",
    "`max_tokens` is more than `{model}` can write",
    "Send at most {limit}.",
)
def max_tokens_above_model_limit(o: Options) -> Hits:
    limit = 300_000 if o.endpoint == "batch" and o.has_beta("output-300k-") else o.model.max_output
    if o.fields.get("max_tokens", 0) > limit and o.model.between():
        yield {"path": "max_tokens", "n": o.fields["max_tokens"], "limit": limit, "model": o.model.id}


@on_settings(
    STAGE,
    "max-tokens-zero-stream",
    "stream cannot be true when max_tokens is 0",
    "a request for no output is streamed",
    "Warm the cache without `stream`.",
)
def max_tokens_zero_stream(o: Options) -> Hits:
    if o.fields.get("max_tokens") == 0 and o.fields.get("stream"):
        yield {}


@on_settings(
    STAGE,
    "max-tokens-zero-needs-output",
    None,
    "`max_tokens` is 0 with `enabled` thinking, an output format or a forced tool, or in a batch",
    "Allow some output.",
)
def max_tokens_zero_needs_output(o: Options) -> Hits:
    needs_output = o.thinking == "enabled" or o.output_format or o.forces_tool or o.endpoint == "batch"
    if o.fields.get("max_tokens") == 0 and needs_output:
        yield {"path": "max_tokens"}


@on_settings(
    STAGE,
    "stop-sequence-empty",
    "stop_sequences: each stop sequence must be non-empty",
    "a stop sequence is empty",
    "Leave it out.",
)
def stop_sequence_empty(o: Options) -> Hits:
    if "" in o.fields.get("stop_sequences", ()):
        yield {"path": "stop_sequences"}


@on_settings(
    STAGE,
    "stop-sequence-whitespace",
    "stop_sequences: each stop sequence must contain non-whitespace",
    "a stop sequence is only whitespace",
    "Leave it out, and cut the reply yourself.",
)
def stop_sequence_whitespace(o: Options) -> Hits:
    if any(map(str.isspace, o.fields.get("stop_sequences", ()))):
        yield {"path": "stop_sequences"}


@on_settings(
    STAGE,
    "stop-sequences-too-long",
    "stop_sequences: total length: 0..2,500",
    "the stop sequences have over 2,500 characters in all",
    "Send fewer.",
)
def stop_sequences_too_long(o: Options) -> Hits:
    if sum(map(len, o.fields.get("stop_sequences", ()))) > 2500:
        yield {"path": "stop_sequences"}


@on_settings(
    Stage.FIELDS,
    "user-id-too-long",
    "{path}: String should have at most 512 characters",
    "`metadata.user_id` is over 512 characters",
    "Send a hash.",
)
def user_id_too_long(o: Options) -> Hits:
    if len(o.part("metadata").get("user_id") or "") > 512:
        yield {"path": "metadata.user_id"}


@on_settings(
    STAGE,
    "user-id-email",
    "{path}: user_id appears to contain an email address. Please send a uuid or hash value instead.",
    "`metadata.user_id` is an email address",
    "Send a hash.",
)
def user_id_email(o: Options) -> Hits:
    user_id = o.part("metadata").get("user_id")
    if user_id and re.fullmatch(r"[\w.+-]+@[\w.-]+\.[A-Za-z]{2,}", user_id[:512]):
        yield {"path": "metadata.user_id"}


@on_settings(
    STAGE,
    "inference-geo-invalid",
    "inference_geo: must be one of ['global', 'us']",
    "`inference_geo` names an unknown region",
    "Use `global` or `us`.",
)
def inference_geo_invalid(o: Options) -> Hits:
    if o.fields.get("inference_geo", "us") not in ("global", "us"):
        yield {"path": "inference_geo"}


@on_settings(
    STAGE,
    "inference-geo-unsupported",
    "'{model}' does not support inference_geo.",
    "the 4.5 models take no `inference_geo`",
    "Leave it out.",
)
def inference_geo_unsupported(o: Options) -> Hits:
    if "inference_geo" in o.fields and o.model.between(4.5, 4.5):
        yield {"model": o.model.id}


@on_conversation(
    f.LARGE | f.SETTINGS,
    Stage.SIZE,
    "prompt-too-long",
    "prompt is too long: {n} tokens > {limit} maximum",
    "the input does not fit the model's context window",
    "Trim or compact the history, and cap the size of tool results.",
    applies=generates,
)
def prompt_too_long(c: Conversation) -> Hits:
    if c.options.edits or c.features & f.COMPACTION:
        return  # the server shortens such a history before it counts
    limit = c.options.model.context
    if (tokens := input_tokens(c.request)) > limit * _ESTIMATE_MARGIN:
        yield {"n": tokens, "limit": limit}
