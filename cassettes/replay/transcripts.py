"""A recording as the core's transcript, and the faults in it."""

from collections.abc import Iterable
from dataclasses import replace

from msgspec import structs

from stopreason import transcript as core
from stopreason.cassettes.cassette import Cassette
from stopreason.cassettes.exchange import Exchange
from stopreason.cassettes.importers.rebuilding import INFERRED_REPLIES
from stopreason.cassettes.replay.comparison import continues_thread
from stopreason.cassettes.replay.judging import Judge
from stopreason.cassettes.replay.requests import RequestReader
from stopreason.cassettes.replay.turns import ending_of, partial_json_of, reply_of, turn_of
from stopreason.checks import Finding, check
from stopreason.engine.threads import Threads
from stopreason.protocol.request import Request, message_of
from stopreason.transcript import Transcript


class Transcriber:
    """Takes a recording's exchanges one at a time, in order. The status is 0 where none was recorded."""

    def __init__(self, cassette: Cassette | None = None, ignore: Iterable[str] = ()) -> None:
        self.transcript = Transcript()
        self.further: list[core.Exchange] = []  # a copy of an exchange for each rule that it broke after the first
        self._judge = Judge(cassette or Cassette(), ignore)
        self._reader, self._threads = RequestReader(), Threads()
        for exchange in cassette.exchanges if cassette else ():
            self.add(exchange)

    def add(self, recorded: Exchange) -> core.Exchange:
        sent = self._reader.read(recorded)
        whole = sent and self._with_thread(sent, recorded)
        found = self._judge.violations(recorded, whole)
        ending, stream = ending_of(recorded), recorded.stream
        message = reply_of(recorded)
        retry = recorded.request_headers.get("x-stainless-retry-count", "")
        exchange = core.Exchange(
            len(self.transcript.exchanges) + 1,
            sent,
            whole,
            retry=int(retry) if retry.isdecimal() and len(retry) < 10 else 0,
            status=recorded.status or 0,
            streamed=recorded.streamed or bool(sent and sent.settings.stream),
            turn=turn_of(recorded),
            message=message,
            partial_json=partial_json_of(recorded),
            error=recorded.error,
            fault=ending.kind if ending else None,
            delivered=bool(message and (message.get("stop_reason") or not stream)),
            violation=found[0] if found else None,
            wire=recorded.body or None,
        )
        self.transcript.add(exchange)
        self.further += (structs.replace(exchange, violation=each) for each in found[1:])
        return exchange

    def _with_thread(self, sent: Request, recorded: Exchange) -> Request:
        """The request as sent if its thread began before the recording did."""
        if not sent.settings.data.get("thread"):
            return sent
        whole = self._threads.expand(sent) or sent
        if recorded.message and not continues_thread(whole):
            self._threads.end(whole, whole, reply_of(recorded), 0)
        return whole


def transcript_of(cassette: Cassette, ignore: Iterable[str] = ()) -> Transcript:
    """One exchange for each of the cassette's, numbered from 1."""
    return Transcriber(cassette, ignore).transcript


def findings_of(cassette: Cassette, ignore: Iterable[str] = ()) -> list[Finding]:
    """The first sighting of each distinct fault, earliest first. `ignore` waives rules by id."""
    return judged(cassette, ignore)[1]


def judged(cassette: Cassette, ignore: Iterable[str] = ()) -> tuple[Transcript, list[Finding]]:
    """The transcript and the findings, for the work of one."""
    transcriber = Transcriber(cassette, ignore)
    transcript = transcriber.transcript
    # The API names one fault at a time, but whoever has to fix the request wants them all.
    findings = check(transcript) + check(Transcript(transcriber.further))
    if not findings and (resent := _history_sent_again(cassette, transcript, ignore)):
        transcript.add(resent)
        findings = check(transcript)
    distinct: dict[tuple[str, str], Finding] = {}
    for finding in sorted(findings, key=lambda finding: finding.exchange or 0):
        distinct.setdefault((finding.kind, finding.code), replace(finding, transcript=transcript))
    return transcript, list(distinct.values())


def _history_sent_again(cassette: Cassette, transcript: Transcript, ignore: Iterable[str]) -> core.Exchange | None:
    """A bare history that ends with a reply is no request of the recording's, but it is what would be sent next."""
    if INFERRED_REPLIES not in cassette.notes or any(exchange.exact_request for exchange in cassette.exchanges):
        return None
    last = transcript.exchanges[-1]
    if last.request is None or last.message is None:
        return None
    reply = message_of({"role": "assistant", "content": last.content})
    request = Request(last.request.settings, [*last.request.messages, reply])
    found = Judge(Cassette(), ignore).violations(Exchange(exact_request=False), request)
    return core.Exchange(last.number + 1, request, request, status=0, violation=found[0]) if found else None
