"""A timeline as short lines, with each call beside its result."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby

from msgspec import Struct

from stopreason.protocol.redaction import Redactor
from stopreason.report.steps import Entry, Step
from stopreason.report.text import clip, counted
from stopreason.report.wording import body, ending, is_error, label, tool_name

_WIDTH = 76  # of a line's text
_ONE_SCREEN = 16
_MOST_MARKS = 4
_OPENING, _BEFORE_MARK, _AFTER_MARK, _CLOSING = 3, 4, 2, 3


class Line(Struct, frozen=True):
    place: str  # "request 2", "reply 2" or "messages.5"; empty below a line with the same place
    kind: str
    text: str
    mark: str = ""


class _Row(Struct):
    """A line that is not worded yet, since most of a long conversation's never are."""

    step: Step
    place: str
    kind: str
    entry: Entry | None = None
    text: Callable[[], str] = str
    mark: str = ""


def lines(steps: Sequence[Step], redactor: Redactor, *, elide: bool = False) -> list[Line]:
    """With `elide`, only one screen of them: the opening, the end, and what is around the marks."""
    several = len({step.conversation for step in steps}) > 1
    rows = [row for step in steps for row in _rows(step, redactor, several)]
    kept = _worth_keeping(rows) if elide and len(rows) > _ONE_SCREEN else range(len(rows))
    wording = _Wording([rows[index] for index in kept], redactor)
    out: list[Line] = []
    for is_kept, indices in groupby(range(len(rows)), kept.__contains__):
        run = [rows[index] for index in indices]
        if not is_kept:
            out.append(Line("...", "", _left_out(run, {_shape(rows[index]) for index in kept})))
            continue
        for before, row in zip([None, *run], run, strict=False):
            place = "" if before and before.place == row.place and before.step is row.step else row.place
            out.append(Line(place, clip(redactor.text(row.kind), 32), wording.text(row), row.mark))
    return out


def tabulate(shown: Sequence[Line]) -> str:
    places = max((len(line.place) for line in shown), default=0)
    kinds = min(max((len(line.kind) for line in shown), default=0), 15)
    rows = (
        f"  {line.place:<{places}}  {line.kind:<{kinds}}  {line.text}".rstrip() + (line.mark and f"   <- {line.mark}")
        for line in shown
    )
    return "\n".join(rows)


def _rows(step: Step, redactor: Redactor, several: bool) -> Iterator[_Row]:
    exchange = step.exchange
    request, reply = f"request {exchange.number}", f"reply {exchange.number}"
    sent: list[_Row] = []
    if remark := _remark(step, several):
        sent.append(_Row(step, request, "", text=partial(clip, redactor.text(f"({remark})"), _WIDTH)))
    is_history = step.is_history
    if is_history and not sent:
        sent.append(_Row(step, request, "", text=partial(str, f"({counted(len(step.messages), 'message')})")))
    near_fault = step.faulty and (exchange.violation is not None or bool(exchange.verdicts))
    for entry in step.sent:
        if entry.mark or not _is_beside_call(entry) or (near_fault and not is_history) or _is_near_mark(entry):
            place = f"messages.{entry.place[0]}" if is_history and entry.place else request
            sent.append(_Row(step, place, label(entry), entry, mark=entry.mark))
    replied = [
        _Row(step, reply, label(entry), entry, mark=entry.mark)
        for entry in step.replied
        if entry.mark or not _is_beside_call(entry)
    ]
    word, detail = ending(exchange, redactor)
    # The fake's own refusals are spelled out below the conversation.
    is_told = step.faulty and (exchange.violation or exchange.verdicts) and exchange.message is None
    if not is_told and (detail or word != ("tool_use" if _has_calls(step) else "end_turn")):
        if word == exchange.stop_reason:
            word, detail = "stop", ", ".join(filter(None, [word, detail]))
        replied.append(_Row(step, reply, word, text=partial(clip, detail, _WIDTH)))
    if any(verdict.kind == "runaway" for verdict in exchange.verdicts) and step.mark:
        replied = []  # the fake's attempt to end the loop, and no part of the script
    if step.mark:
        marked = (sent if near_fault else replied) or sent
        if not marked:
            marked = sent = [_Row(step, request, "")]
        marked[-1].mark = step.mark
    yield from sent
    yield from replied


def _remark(step: Step, several: bool) -> str:
    exchange, parent = step.exchange, step.parent
    remarks = [step.change]
    if exchange.request is None:
        remarks.append("the body cannot be read" if exchange.violation else "not recorded")
    elif several and parent is None:
        remarks.append("a new conversation")
    elif several and parent and parent.exchange.number != exchange.number - 1:
        remarks.append(f"after reply {parent.exchange.number}")
    if exchange.endpoint != "messages":
        remarks.append(exchange.endpoint)
    return "; ".join(filter(None, remarks))


def _has_calls(step: Step) -> bool:
    return any(entry.block.get("type") == "tool_use" for entry in step.replied)


def _is_beside_call(entry: Entry) -> bool:
    return entry.side == "result" and entry.partner is not None and entry.partner.partner is entry


def _is_near_mark(result: Entry) -> bool:
    return result.partner is not None and bool(result.partner.mark)


def _worth_keeping(rows: list[_Row]) -> set[int]:
    marks = [index for index, row in enumerate(rows) if row.mark][:_MOST_MARKS]
    spans = [range(_OPENING), range(len(rows) - _CLOSING, len(rows))]
    spans += [range(max(index - _BEFORE_MARK, 0), min(index + _AFTER_MARK + 1, len(rows))) for index in marks]
    kept = {index for span in spans for index in span}
    # Saying that one line is left out would take a line too.
    return kept | {index + 1 for index in kept if index + 2 in kept}


def _shape(row: _Row) -> tuple[str, str]:
    return row.kind, tool_name(row.entry) if row.entry else row.text() if row.kind else ""


def _left_out(run: list[_Row], shown: set[tuple[str, str]]) -> str:
    alike = ", more of the same" if all(_shape(row) in shown for row in run) else ""
    span = run[0].place if run[0].place == run[-1].place else f"{run[0].place} to {run[-1].place}"
    return f"({counted(len(run), 'line')} left out{alike}: {span})"


class _Wording:
    def __init__(self, rows: list[_Row], redactor: Redactor) -> None:
        self._redactor = redactor
        self._entries = {row.entry for row in rows}
        self._stems = Counter(map(_stem, {entry.id for entry in self._entries if entry}))

    def text(self, row: _Row) -> str:
        entry = row.entry
        if entry is None:
            return row.text()
        said = body(entry, self._redactor)
        if entry.side is None:
            return clip(said, _WIDTH) or ("(empty)" if entry.block.get("type") == "text" else "")
        name = clip(self._redactor.text(tool_name(entry)), 40)
        id = clip(self._redactor.value(entry.id, "id"), 40)
        id = _stem(id) if self._stems[_stem(entry.id)] == 1 else id
        if entry.side == "result":
            is_shown = _is_beside_call(entry) and entry.partner in self._entries
            return f"{name}  {id}  {'' if is_shown else self._result(entry)}".strip()
        result = f" -> {self._result(entry.partner)}" if entry.partner else ""
        return f"{name} {clip(said, _WIDTH // 2)}  {id}{result}"

    def _result(self, result: Entry) -> str:
        said = clip(body(result, self._redactor), _WIDTH // 2) or "(empty)"
        return f"error: {said}" if is_error(result) else said


def _stem(id: str) -> str:
    """Enough of an id to find it in the API's message."""
    return id[: id.rfind("_") + 7] if len(id) > 20 else id
