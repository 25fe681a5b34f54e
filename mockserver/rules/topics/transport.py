"""Headers, the body as a whole, and the model's id."""

import re

from stopreason.protocol.models import MODELS, find_model
from stopreason.rules import features as f
from stopreason.rules.conversation import Conversation
from stopreason.rules.options import NEW_VERSION, Options
from stopreason.rules.table import Hits, Stage, closest, on_conversation, on_settings, row

STAGE = Stage.TRANSPORT
_SEND_VERSION = f"Send `anthropic-version: 2023-06-01` or `{NEW_VERSION}`."
_EXTRA = "{path}: Extra inputs are not permitted"

row(
    STAGE,
    "request-too-large",
    "Request exceeds the maximum allowed size of 32 MB",
    "the body is over 32 MB",
    "Shrink the history, or send large files through the Files API.",
    status=413,
)
row(STAGE, "path-unknown", "Not found", "the API has no such path", "Check the base URL: it has no `/v1`.", status=404)


@on_settings(
    STAGE, "auth-missing", "x-api-key header is required", "the request has no API key", "Send any key.", status=401
)
def auth_missing(o: Options) -> Hits:
    if o.headers_known and not o.has_key:
        yield {}


@on_settings(STAGE, "version-missing", "anthropic-version: header is required", "no version is named", _SEND_VERSION)
def version_missing(o: Options) -> Hits:
    if o.headers_known and o.version is None:
        yield {}


@on_settings(
    STAGE,
    "version-invalid",
    'anthropic-version: "{value}" is not a valid version',
    "the API has no version `{value}`",
    _SEND_VERSION,
)
def version_invalid(o: Options) -> Hits:
    if o.version not in (None, "2023-01-01", "2023-06-01", NEW_VERSION):
        yield {"value": o.version}


@on_settings(
    STAGE,
    "version-not-allowed",
    'anthropic-version: "2023-01-01" not allowed for this endpoint',
    "the version is older than the Messages API",
    _SEND_VERSION,
)
def version_not_allowed(o: Options) -> Hits:
    if o.version == "2023-01-01":
        yield {}


@on_settings(
    STAGE,
    "beta-unknown",
    "Unexpected value(s) `{names}` for the `anthropic-beta` header. Please consult our documentation at "
    "platform.claude.com/docs or try again without the header.",
    "`{names}` is not shaped like the name of a beta",
    "Send the full name, which ends in a date.",
)
def beta_unknown(o: Options) -> Hits:
    if names := sorted(beta for beta in o.betas if not re.fullmatch(r"[a-z][\w.-]*-20\d\d-?\d\d-?\d\d", beta)):
        yield {"names": "`, `".join(names)}


row(
    STAGE,
    "body-not-json",
    "The request body is not valid JSON: {detail}",
    "the body is not JSON",
    "Serialise it with a JSON library, as UTF-8.",
)
row(
    STAGE,
    "body-not-object",
    "The request body must be a JSON object, got {type}.",
    "the body is JSON but not an object",
    "Send an object with `model`, `max_tokens` and `messages`.",
)


@on_settings(
    Stage.FIELDS,
    "model-empty",
    "model: String should have at least 1 character",
    "`model` is empty",
    "Name a model; an unset variable is the usual reason.",
)
def model_empty(o: Options) -> Hits:
    if o.fields.get("model") == "":
        yield {"path": "model"}


@on_settings(Stage.FIELDS, "count-tokens-extra-field", _EXTRA, "`count_tokens` takes no `{path}`", "Leave it out.")
def count_tokens_extra_field(o: Options) -> Hits:
    if o.endpoint == "count_tokens":
        names = ("max_tokens", "stream", "temperature", "metadata", "stop_sequences", "service_tier", "inference_geo")
        yield from ({"path": name} for name in names if name in o.sent)


@on_settings(
    Stage.FIELDS,
    "field-needs-beta",
    _EXTRA,
    "`{path}` is a beta field, and its beta was not named",
    "Send `anthropic-beta: {beta}`.",
)
def field_needs_beta(o: Options) -> Hits:
    if "thread" in o.fields and o.lacks_beta("message-threads-"):
        yield {"path": "thread", "beta": "message-threads-2026-08-12"}
    if o.part("thinking").get("block_binding") is not None and o.lacks_beta("thinking-binding-controls-"):
        yield {"path": f"thinking.{o.thinking}.block_binding", "beta": "thinking-binding-controls-2026-08-01"}


@on_conversation(f.SYSTEM_ROLE, "field-needs-beta")
def system_output_config_needs_beta(c: Conversation) -> Hits:
    if c.options.lacks_beta("mid-conversation-output-config-"):
        for i, message in c.system_messages():
            if message.data.get("output_config") is not None:
                yield {"path": f"messages.{i}.output_config", "beta": "mid-conversation-output-config-2026-07-01"}


@on_settings(
    Stage.MODEL, "model-unknown", "model: {model}", "no model has the id `{model}`", "Use a current id.", status=404
)
def model_unknown(o: Options) -> Hits:
    if o.model.malformed and o.fields.get("model"):
        yield {"path": "model", "model": o.model.id, "fix": f"Did you mean `{_likely_model(o.model.id)}`?"}


@on_settings(
    Stage.MODEL,
    "model-retired",
    "model: {model}",
    "`{model}` was retired on {date}",
    "Use a current model such as `{likely}`, or waive `model-retired`.",
    status=404,
)
def model_retired(o: Options) -> Hits:
    if o.model.retired:
        yield {"path": "model", "model": o.sent["model"], "date": o.model.retired, "likely": _likely_model(o.model.id)}


def _likely_model(name: str) -> str:
    """The current model that `name` misspells, or else the newest of its family."""
    current = [model.id for model in MODELS if not model.retired]
    tidy = re.sub(r"[._ ]", "-", name.strip().lower())
    tidy = re.sub(r"-(\d{8}|latest).*", "", tidy[max(tidy.find("claude"), 0) :])
    if (model := find_model(tidy)).between():
        return model.id
    family = [id for id in current if id.split("-")[1] in tidy]
    return family[0] if family else closest(tidy, current) or current[0]
