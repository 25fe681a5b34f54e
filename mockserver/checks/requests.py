"""The faults that the fake saw as the requests came in."""

from collections.abc import Iterator

from stopreason.checks.finding import Finding
from stopreason.transcript import Exchange, Transcript, Verdict

# Each of these is a fault of its own, however many there are.
_EACH_DISTINCT = ("expectation", "script", "unused")


def refused_requests(transcript: Transcript) -> Iterator[Finding]:
    for exchange in list(transcript.exchanges):
        if violation := exchange.violation:
            yield Finding(
                violation.kind,
                violation.cause or violation.message,
                violation.fix,
                violation.rule,
                transcript=transcript,
                exchange=exchange.number,
                ids=tuple(violation.ids),
                status=violation.status,
                api_error=violation.message,
                location=exchange.location,
            )


def verdicts(transcript: Transcript) -> Iterator[Finding]:
    for exchange in list(transcript.exchanges):
        yield from (_finding(verdict, transcript, exchange) for verdict in exchange.verdicts)
    yield from (_finding(verdict, transcript, None) for verdict in transcript.verdicts)


def _finding(verdict: Verdict, transcript: Transcript, exchange: Exchange | None) -> Finding:
    return Finding(
        verdict.kind,
        verdict.message,
        verdict.fix,
        verdict.message if verdict.kind in _EACH_DISTINCT else "",
        transcript=transcript,
        exchange=exchange.number if exchange else None,
        location=exchange.location if exchange else None,
    )
