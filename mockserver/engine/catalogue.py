"""`GET /v1/models`, from the model table."""

from urllib.parse import parse_qsl, unquote

from stopreason.engine.delivery import error_response, json_response
from stopreason.protocol.errors import error_object
from stopreason.protocol.jsontext import JSON
from stopreason.protocol.models import MODELS, Model, find_model
from stopreason.protocol.response import Response

_LINES = ("haiku", "sonnet", "opus", "fable", "mythos")


def model_info(model: Model) -> JSON:
    words = [word for word in model.id.split("-") if not (word.isdigit() and len(word) == 8)]
    names, numbers = [word.title() for word in words if not word.isdigit()], filter(str.isdigit, words)
    return {
        "type": "model",
        "id": model.id,
        "display_name": " ".join([*names, ".".join(numbers)]).strip(),
        "created_at": "1970-01-01T00:00:00Z",  # the API's own value for a release date that is not known
        "line": next((line for line in _LINES if line in words), None),
        "max_input_tokens": model.context,
        "max_tokens": model.max_output,
        "capabilities": None,
        "lifecycle": "active",
        "deprecated_at": None,
        "retires_at": None,
    }


def models_endpoint(name: str, query: str, serve_retired: bool) -> Response:
    """The list, or with a name, one model."""
    if not name:
        return json_response(page([model_info(model) for model in MODELS if not model.retired], query), "models")
    model = find_model(unquote(name))
    if model.malformed or (model.retired and not serve_retired):
        return error_response(404, error_object(404, f"model: {model.id}"), name)
    return json_response(model_info(model), name)


def page(items: list[JSON], query: str) -> JSON:
    options = dict(parse_qsl(query))
    limit = int(options["limit"][:9]) if options.get("limit", "").isdecimal() else 20
    ids = [item["id"] for item in items]
    if options.get("before_id") in ids:
        candidates = items[: ids.index(options["before_id"])]
        data = candidates[-limit:]
    else:
        candidates = items[ids.index(options["after_id"]) + 1 :] if options.get("after_id") in ids else items
        data = candidates[:limit]
    first, last = (data[0]["id"], data[-1]["id"]) if data else (None, None)
    return {"data": data, "has_more": len(candidates) > len(data), "first_id": first, "last_id": last}
