"""OpenTelemetry spans of the Python SDK, from the console exporter or as OTLP JSON."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from stopreason.cassettes.cassette import Cassette
from stopreason.cassettes.exchange import MESSAGES_URL, Exchange
from stopreason.cassettes.importers.otel_parts import NOT_RECORDED, blocks_from, json_attribute, messages_from
from stopreason.cassettes.importers.rebuilding import (
    blocks_of,
    ids_of,
    rebuilt_request,
    set_error,
    set_reply,
    status_for,
)
from stopreason.cassettes.importers.records import Source, at, list_at, text_at
from stopreason.cassettes.importers.traffic import timestamp
from stopreason.cassettes.splicing import Spliced, extended
from stopreason.protocol.jsontext import JSON

_CACHE_COUNTS = {"cache_read_input_tokens": "cache_read", "cache_creation_input_tokens": "cache_write"}


@dataclass
class _Span:
    name: str
    trace: str
    started: float | None
    attributes: JSON

    @property
    def is_message(self) -> bool:
        provider = self.attributes.get("gen_ai.provider.name") or self.attributes.get("gen_ai.system")
        is_chat = self.attributes.get("gen_ai.operation.name") == "chat" and str(provider).lower() == "anthropic"
        return is_chat or self.name == "anthropic.messages.create"


@dataclass
class _Turn:
    """A conversation up to the end of a reply."""

    history: Spliced
    threaded: bool


class _Conversations:
    """Puts back what a span leaves out: the earlier turns of a thread, or those cut to fit the size limit."""

    def __init__(self) -> None:
        self._by_call: dict[str, _Turn] = {}
        self._by_trace: dict[str, _Turn] = {}

    def follow(self, span: _Span, messages: list[JSON], reply: list[JSON] | None) -> Spliced | None:
        answered = ids_of(blocks_of(at(messages, -1)), "tool_result", "tool_use_id")
        before = self._by_call.get(answered[0]) if answered else None
        history: Spliced | None = extended([], messages)
        threaded = False
        if not messages:  # continues a pause
            before = self._by_trace.get(span.trace)
        is_only_new = all(message["role"] != "assistant" for message in messages)
        if before and is_only_new:
            # Results with no call before them, if refused, may be just that and no thread.
            threaded = before.threaded or span.attributes.get("http.response.status_code") != 400
            history = extended(before.history, messages) if threaded else history
        elif answered and is_only_new and span.attributes.get("http.response.status_code") != 400:
            history = None  # of a thread that began before these spans
        elif span.attributes.get("anthropic.content.truncated"):
            before = before or self._by_trace.get(span.trace)
            added = messages[len(before.history) :] if before else []
            is_whole = added and all(message["content"] for message in messages[-len(added) - 1 :])
            history = extended(before.history, added) if before and is_whole else None
        if history and reply is not None:
            turn = _Turn(extended(history, [{"role": "assistant", "content": reply}]), threaded)
            self._by_trace[span.trace] = turn
            self._by_call |= dict.fromkeys(ids_of(reply, "tool_use"), turn)
        return history


def read(source: Source) -> Cassette | None:
    spans = sorted((span for item in source.objects for span in _spans(item)), key=lambda span: span.started or 0)
    if not spans:
        return None
    cassette = Cassette(
        format="OpenTelemetry spans", skipped=Counter(span.name for span in spans if not span.is_message)
    )
    conversations = _Conversations()
    calls = _calls_after(spans)
    for number, span in enumerate(spans):
        if span.is_message:
            cassette.exchanges.append(_exchange(span, number, calls.get(number, []), conversations))
    recorded = [span.attributes for span in spans if span.is_message]
    notes = {
        "Exchanges are rebuilt from spans, which leave out tools, files, `is_error` and the text of errors. "
        "Thinking signatures are made up.": True,
        "Some spans have no content, so their requests are not known and their replies are placeholders. Set "
        "ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE=content to record it.": any(
            "gen_ai.input.messages" not in each for each in recorded
        ),
        "Some spans were cut to the SDK's `max_content_bytes`. Their history is taken from earlier spans, "
        "or is not known.": any(each.get("anthropic.content.truncated") for each in recorded),
        "The SDK retried some requests. A span has only the last attempt.": any(
            each.get("http.request.resend_count") for each in recorded
        ),
    }
    cassette.notes += [note for note, applies in notes.items() if applies]
    return cassette


def _spans(item: JSON) -> Iterator[_Span]:
    if type(item.get("attributes")) is dict and "name" in item and ("context" in item or "start_time" in item):
        trace = text_at(item, "context", "trace_id")
        yield _Span(text_at(item, "name"), trace, timestamp(item.get("start_time")), item["attributes"])
    for resource in list_at(item, "resourceSpans") or list_at(item, "resource_spans") or list_at(item, "batches"):
        for scope in list_at(resource, "scopeSpans") or list_at(resource, "scope_spans"):
            for span in list_at(scope, "spans"):
                nanoseconds = _integer(at(span, "startTimeUnixNano") or at(span, "start_time_unix_nano"))
                trace = text_at(span, "traceId") or text_at(span, "trace_id")
                attributes = _otlp_object(list_at(span, "attributes"))
                yield _Span(text_at(span, "name"), trace, nanoseconds / 1e9 or None, attributes)


def _otlp_object(pairs: list[Any]) -> JSON:
    return {text_at(pair, "key"): _otlp_value(at(pair, "value")) for pair in pairs}


def _otlp_value(tagged: Any) -> Any:
    for tag, value in tagged.items() if type(tagged) is dict else ():
        if tag.startswith("array"):
            return [_otlp_value(item) for item in list_at(value, "values")]
        if tag.startswith("kvlist"):
            return _otlp_object(list_at(value, "values"))
        return _integer(value) if tag.startswith("int") else value
    return None


def _integer(value: Any) -> int:
    digits = str(value)
    return int(digits) if digits.isdecimal() and len(digits) < 30 else 0


def _calls_after(spans: list[_Span]) -> dict[int, list[JSON]]:
    """The tool runner gives each call a span of its own, which has its id and name even with content off."""
    calls: dict[int, list[JSON]] = {}
    latest: dict[str, list[JSON]] = {}
    for number, span in enumerate(spans):
        if span.is_message:
            latest[span.trace] = calls[number] = []
        elif (call_id := text_at(span.attributes, "gen_ai.tool.call.id")) and span.trace in latest:
            name = text_at(span.attributes, "gen_ai.tool.name")
            latest[span.trace].append({"type": "tool_use", "id": call_id, "name": name, "input": {}})
    return calls


def _exchange(span: _Span, number: int, calls: list[JSON], conversations: _Conversations) -> Exchange:
    attributes = span.attributes
    stop_reason = text_at(attributes, "anthropic.message.stop_reason") or text_at(
        attributes, "gen_ai.response.finish_reasons", 0
    )
    outputs, inputs = (json_attribute(attributes, f"gen_ai.{side}.messages") for side in ("output", "input"))
    reply = None if outputs is None else blocks_from(list_at(outputs, 0, "parts"), "assistant")
    if attributes.get("anthropic.content.truncated") and not list_at(inputs, -1, "parts"):
        reply = None  # parts go from the start, so the cut may have reached into it
    history = None if inputs is None else conversations.follow(span, messages_from(inputs), reply)
    exchange = rebuilt_request(_settings(attributes), history) if history else Exchange(exact_request=False)
    exchange.url, exchange.started = text_at(attributes, "url.full") or MESSAGES_URL, span.started
    if betas := list_at(attributes, "anthropic.beta"):
        exchange.request_headers["anthropic-beta"] = ",".join(map(str, betas))
    if request_id := text_at(attributes, "anthropic.request.id"):
        exchange.response_headers["request-id"] = request_id
    status, failure = _integer(attributes.get("http.response.status_code")), text_at(attributes, "error.type")
    if status >= 400:
        set_error(exchange, status, kind=failure if failure.endswith("_error") else None)
    elif status and (event_status := status_for(failure)):  # an `error` event
        set_error(exchange, event_status, kind=failure)
    elif failure and not stop_reason:
        exchange.dropped = True
    elif (reply is None and stop_reason == "tool_use" and not calls) or (
        attributes.get("gen_ai.request.stream") and not stop_reason
    ):
        exchange.status = status or None
    else:
        blocks = reply if reply is not None else calls or [{"type": "text", "text": NOT_RECORDED}]
        model = text_at(attributes, "gen_ai.response.model") or text_at(attributes, "gen_ai.request.model")
        message_id = text_at(attributes, "gen_ai.response.id")
        set_reply(
            exchange, blocks, number, id=message_id, model=model, stop_reason=stop_reason, usage=_usage(attributes)
        )
    return exchange


def _settings(attributes: JSON) -> JSON:
    names = ("model", "max_tokens", "stop_sequences", "stream")
    settings = {name: attributes[key] for name in names if (key := f"gen_ai.request.{name}") in attributes}
    if system := blocks_from(json_attribute(attributes, "gen_ai.system_instructions") or [], "system"):
        settings["system"] = system
    return settings


def _usage(attributes: JSON) -> JSON:
    cached = {
        name: _integer(attributes[key])
        for name, part in _CACHE_COUNTS.items()
        if (key := f"gen_ai.usage.{part}.input_tokens") in attributes
    }
    # A span counts cached tokens as input, which the API does not.
    uncached = max(_integer(attributes.get("gen_ai.usage.input_tokens")) - sum(cached.values()), 0)
    return {"input_tokens": uncached, **cached, "output_tokens": _integer(attributes.get("gen_ai.usage.output_tokens"))}
