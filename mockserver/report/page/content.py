"""What a page shows, as plain data that is redacted and safe. It can cross processes, and be merged."""

import json
from collections.abc import Sequence
from typing import Any

from msgspec.structs import astuple

from stopreason.checks import Finding
from stopreason.protocol.jsontext import JSON, encode
from stopreason.protocol.redaction import Redactor
from stopreason.protocol.request import Settings
from stopreason.report.arrival import reply_bytes
from stopreason.report.messages import evidence, findings_json, reactions_json
from stopreason.report.publishing import Result
from stopreason.report.reproduction import reproduction
from stopreason.report.steps import Entry, Step
from stopreason.report.text import abridge, clip, safe
from stopreason.report.timeline import timeline
from stopreason.report.wording import body, ending, is_error, label, redactor_for, tool_name
from stopreason.transcript import Exchange, Transcript, Usage, cost_of

_LONGEST_BLOCK = 20_000
_LONGEST_RAW = 100_000


def page_content(result: Result, notes: Sequence[str] = ()) -> JSON:
    """Each finding's `conversation` is an index into `conversations`."""
    redactor = redactor_for(result.transcript, result.redactor)
    shown: dict[Transcript, list[Finding]] = {}
    for finding in result.findings:
        if (transcript := finding.transcript or result.transcript) is not None:
            shown.setdefault(transcript, []).append(finding)
    if result.transcript is not None:
        shown.setdefault(result.transcript, [])
    indices = {transcript: index for index, transcript in enumerate(shown)}
    title = clip(redactor.text(result.title), 200)
    rows = _all_safe(reactions_json(result.reactions, redactor=redactor))
    return {
        "title": title,
        "notes": [abridge(redactor.text(note), _LONGEST_BLOCK) for note in notes],
        "findings": [
            _finding(finding, redactor) | {"conversation": indices.get(finding.transcript or result.transcript)}  # type: ignore[arg-type]
            for finding in result.findings
        ],
        "conversations": [
            {"title": title} | conversation_content(transcript, findings, redactor)
            for transcript, findings in shown.items()
        ],
        "reactions": [{"title": title, "rows": rows}] if rows else [],
    }


def _finding(finding: Finding, redactor: Redactor) -> JSON:
    redactor = redactor_for(finding.transcript, redactor)
    script = finding.script
    content: JSON = _all_safe(findings_json([finding], redactor=redactor)[0])
    return content | {
        "evidence": [astuple(line) for line in evidence(finding, redactor)],
        "reproduce": None if script is None else reproduction(script, redactor, elide=False),
    }


def _all_safe(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _all_safe(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_all_safe, value))
    return safe(value) if isinstance(value, str) else value


def conversation_content(
    transcript: Transcript, findings: Sequence[Finding], redactor: Redactor, *, raw: bool = True
) -> JSON:
    """With `raw`, the steps have their JSON and events too, and `fields` has the settings that they share."""
    redactor = redactor_for(transcript, redactor)
    steps = timeline(transcript, findings)
    numbers = {entry: n for n, entry in enumerate(entry for step in steps for entry in (*step.sent, *step.replied))}
    content: JSON = {"steps": [_step(step, numbers, redactor) for step in steps]}
    if raw:
        fields = _Fields(redactor)
        for step, shown in zip(steps, content["steps"], strict=True):
            sent = step.exchange.sent
            added = dict.fromkeys(entry.place[0] for entry in step.sent if entry.place)
            shown["raw"] = {
                "fields": fields.of(sent.settings) if sent else [],
                "messages": [f"messages.{n}: {_raw_json(step.messages[n].data, redactor)}" for n in added],
                "reply": abridge(_raw_reply(step.exchange, redactor), _LONGEST_RAW),
            }
        content["fields"] = list(fields.texts)
    return content


def _step(step: Step, numbers: dict[Entry, int], redactor: Redactor) -> JSON:
    exchange = step.exchange
    message = exchange.message or {}
    usage = message.get("usage") if isinstance(message.get("usage"), dict) else None
    word, detail = ending(exchange, redactor)

    def short(text: object) -> str:
        return clip(redactor.text(str(text)), 600) if text else ""

    def entry_content(entry: Entry) -> JSON:
        content: JSON = {"kind": short(label(entry)), "text": abridge(body(entry, redactor), _LONGEST_BLOCK)}
        if entry.side:
            content |= {"side": entry.side, "key": numbers[entry], "name": short(tool_name(entry))}
            content |= {"id": clip(redactor.value(entry.id, "id"), 80), "error": is_error(entry)}
        if entry.partner:
            content |= {"partner": numbers[entry.partner], "partner_request": entry.partner.number}
        if entry.place:
            content["message"] = entry.place[0]
        return content | ({"mark": entry.mark} if entry.mark else {})

    return {
        "request": exchange.number,
        "after": step.parent.exchange.number if step.parent else None,
        "conversation": step.conversation,
        "change": short(step.change),
        "model": short(message.get("model") or (exchange.sent and exchange.sent.settings.data.get("model"))),
        "streamed": exchange.streamed,
        "is_history": step.is_history,
        "sent": list(map(entry_content, step.sent)),
        "reply": list(map(entry_content, step.replied)),
        "ending": clip(word, 40),
        "detail": abridge(detail, 2000),
        "faulty": step.faulty,
        "mark": step.mark,
        "usage": usage and {name: _count(usage.get(name)) for name in Usage.__struct_fields__},
        "cost": cost_of(message) if usage else 0,
        "cache_miss": short(exchange.cache_miss),
    }


def _count(value: object) -> int:
    return value if type(value) is int and value > 0 else 0


class _Fields:
    """The requests' settings, each distinct value of a field written once."""

    def __init__(self, redactor: Redactor) -> None:
        self.texts: dict[str, int] = {}
        self._redactor = redactor
        self._by_value: dict[bytes, int] = {}
        self._by_settings: dict[Settings, list[int]] = {}

    def of(self, settings: Settings) -> list[int]:
        if settings not in self._by_settings:
            self._by_settings[settings] = [
                self._index(*field) for field in settings.data.items() if field[0] != "messages"
            ]
        return self._by_settings[settings]

    def _index(self, name: str, value: Any) -> int:
        key = encode([name, value])
        if key not in self._by_value:
            text = f"{clip(self._redactor.text(name), 80)}: {_raw_json(value, self._redactor, name)}"
            self._by_value[key] = self.texts.setdefault(text, len(self.texts))
        return self._by_value[key]


def _raw_json(value: Any, redactor: Redactor, field: str = "") -> str:
    return abridge(json.dumps(redactor.value(value, field), ensure_ascii=False), _LONGEST_RAW)


def _raw_reply(exchange: Exchange, redactor: Redactor) -> str:
    if (wire := reply_bytes(exchange)) is None:
        reply = exchange.message or (exchange.error and {"type": "error", "error": exchange.error})
        return _raw_json(reply, redactor) if reply else ""
    redacted = redactor.body(wire) if wire.lstrip().startswith(b"{") else redactor.stream(wire)[0]
    return redacted.decode(errors="backslashreplace")
