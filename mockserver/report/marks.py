"""Where in a conversation a finding points, and a few words to put there."""

import re
from collections import Counter
from itertools import groupby

from stopreason.checks import Finding
from stopreason.protocol.request import Message
from stopreason.report.steps import Entry, Step
from stopreason.rules import RULES
from stopreason.rules.table import Stage
from stopreason.transcript import Exchange

_PATH = re.compile(r"messages\.(\d+)(?:\.content\.(\d+))?")
# What to say beside the calls that a finding names, or else beside its exchange.
_WORDS = {
    "abandoned": "your loop stopped here",
    "crash": "your loop crashed after this",
    "cut-stream": "taken for a whole reply",
    "exhausted": "no turn left for this",
    "runaway": "still going",
    "truncated-call": "ran, though the reply was cut",
}


def reach(exchange: Exchange, findings: list[Finding]) -> int | None:
    """The index of the earliest message that the API's refusals are about; None if it refused nothing."""
    if not exchange.request or not any(finding.api_error for finding in findings):
        return None
    indices = (index for finding in findings for index, _ in _refused(exchange, finding))
    return min(indices, default=len(exchange.request.messages))


def mark(step: Step, finding: Finding) -> None:
    step.faulty = True
    refused = finding.api_error is not None
    if finding.ids and _mark_calls(step, finding, refused):
        return
    places = _refused(step.exchange, finding)
    if entries := [entry for entry in step.sent if entry.place in places]:
        entries[0].mark = "refused"
    else:
        step.mark = "this request is refused" if refused else _WORDS.get(finding.kind, finding.kind)


def _refused(exchange: Exchange, finding: Finding) -> list[tuple[int, int]]:
    """The places of the blocks at the refusal's path."""
    if not exchange.request or finding.api_error is None:
        return []
    messages, violation, rule = exchange.request.messages, exchange.violation, RULES.get(finding.code)
    match = _PATH.match(violation.path if violation and violation.rule == finding.code else finding.api_error)
    # The API does not say where an empty text block is, say, but the rules noted it.
    checked = ((index, message.checked.faults) for index, message in enumerate(messages) if message.checked)
    noted = [(index, fault[2]) for index, faults in checked for fault in faults if fault[0] is rule]
    if not match:
        return noted[:1]
    places = _places(messages, int(match[1]), merged=not rule or rule.stage is not Stage.FIELDS)
    return places[int(match[2]) :][:1] if match[2] else sorted(set(noted).intersection(places))[:1] or places


def _places(messages: list[Message], wanted: int, merged: bool) -> list[tuple[int, int]]:
    """The blocks of `messages.N`. Once fields are checked, the API counts consecutive messages of one role as one."""
    indices = [wanted] if wanted < len(messages) else []
    if merged and indices and messages[wanted].role != "system":
        spoken = [index for index, message in enumerate(messages) if message.blocks or message.role != "system"]
        turns = [list(turn) for _, turn in groupby(spoken, lambda index: messages[index].role)]
        indices = turns[wanted] if wanted < len(turns) else []
    return [(index, position) for index in indices for position in range(len(messages[index].blocks) or 1)]


def _mark_calls(step: Step, finding: Finding, refused: bool) -> bool:
    """Marks the latest showing of each call that the finding names, or its results where they are what is wrong."""
    ids = set(finding.ids)
    calls: dict[str, Entry] = {}
    for earlier in step.lineage():
        calls |= {
            entry.id: entry for entry in (*earlier.sent, *earlier.replied) if entry.side == "call" and entry.id in ids
        }
    results = [entry for entry in step.sent if entry.side == "result" and entry.id in ids]
    if finding.kind not in ("pairing", "invalid"):
        results = [entry for entry in results if entry.id not in calls]
    times = Counter(entry.id for entry in results)
    sent = {str(block.get("id")) for message in step.messages for block in message.blocks} if results else set()
    for entry in results:
        if entry.id not in sent:
            entry.mark = "its call is not in this request"
        elif times[entry.id] > 1:
            entry.mark = "answered more than once"
        else:
            entry.mark = "refused" if refused else "the wrong result"
    for id in calls.keys() - times.keys():
        calls[id].mark = _about_call(calls[id], step, finding, refused)
    return bool(calls or results)


def _about_call(call: Entry, step: Step, finding: Finding, refused: bool) -> str:
    if finding.kind in ("pairing", "abandoned"):
        if call.partner is None:
            return "never answered"
        if refused and not any(call.id in message.results for message in step.messages):
            return f"no result in request {step.exchange.number}"
    return "refused" if refused else _WORDS.get(finding.kind, finding.kind)
