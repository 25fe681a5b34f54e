"""One spelling for each thing that a request can mean."""

from typing import Any

from stopreason.protocol.jsontext import JSON
from stopreason.protocol.request import Settings

# These say how a reply travels, or are an SDK's own arguments, which logs often hold.
_NOT_MEANING = ("messages", "stream", "thread", "betas", "extra_headers", "extra_query", "timeout")
# The user's own JSON, in which a null or an empty list is a value like any other.
VERBATIM = ("input", "input_schema", "input_examples", "schema")
_DEFAULTS = {
    "caller": {"type": "direct"},
    "defer_loading": False,
    "disable_parallel_tool_use": False,
    "is_error": False,
    "service_tier": "auto",
    "strict": False,
    "temperature": 1,
    "tool_choice": {"type": "auto"},
    "ttl": "5m",
    "type": "custom",
}


class PlainText(list[JSON]):
    """Content that was sent as a string, as the one text block that it stands for."""


def plainly(value: Any, key: str = "") -> Any:
    """Without nulls, defaults and empty optionals, and with text as blocks."""
    if type(value) is dict:
        members = ((name, item if name in VERBATIM else plainly(item, name)) for name, item in value.items())
        return {name: item for name, item in members if name in VERBATIM or not _says_nothing(name, item)}
    if type(value) is list:
        return [plainly(item) for item in value]
    if key in ("content", "system") and type(value) is str:
        return PlainText([{"type": "text", "text": value}] if value else [])
    return value


def _says_nothing(name: str, value: Any) -> bool:
    return value in (None, [], {}) or name == "eager_input_streaming" or value == _DEFAULTS.get(name)


def plain_settings(settings: Settings) -> JSON:
    fields: JSON | None = settings.memo.get(plain_settings)
    if fields is None:
        fields = plainly({name: value for name, value in settings.data.items() if name not in _NOT_MEANING})
        if settings.model.listed:
            fields["model"] = settings.model.id  # not its alias
        if fields.get("thinking") == {"type": "disabled"} and not settings.model.thinking_default:
            del fields["thinking"]
        if "output_format" in fields and type(config := fields.get("output_config", {})) is dict:
            fields["output_config"] = {"format": fields.pop("output_format")} | config
        settings.memo[plain_settings] = fields
    return fields
