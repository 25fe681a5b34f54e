"""Runs that ended as if they were done, and were not."""

from collections.abc import Iterator

from stopreason.checks.finding import Finding
from stopreason.checks.replies import client_calls, conversation_of, sequel
from stopreason.transcript import Transcript


def abandoned_turns(transcript: Transcript) -> Iterator[Finding]:
    exchanges = conversation_of(transcript)
    for index, exchange in enumerate(exchanges):
        calls = client_calls(exchange)
        if exchange.stop_reason == "pause_turn":
            message = "the API paused its turn, and your loop returned as if the turn were over."
            fix = "On `pause_turn`, append the reply and send the request again, with no new user message."
        elif exchange.stop_reason == "tool_use" and calls:
            made = "a tool call" if len(calls) == 1 else f"{len(calls)} tool calls"
            message = f"the model made {made}, and your loop returned without answering."
            fix = "Go on whenever `stop_reason` is `tool_use`, wherever the calls are and whatever the text says."
        else:
            continue
        # A stream that lost only its `message_stop` may be taken for whole, or for failed.
        if not exchange.fault and sequel(exchanges, index) is None:
            ids = tuple(str(call.get("id")) for call in calls)
            code = exchange.stop_reason
            yield Finding("abandoned", message, fix, code, transcript=transcript, exchange=exchange.number, ids=ids)


def cut_streams(transcript: Transcript) -> Iterator[Finding]:
    exchanges = conversation_of(transcript)
    for index, exchange in enumerate(exchanges):
        if exchange.streamed and exchange.message and not exchange.delivered and sequel(exchanges, index) is None:
            yield Finding(
                "cut-stream",
                "the stream ended before its stop reason, and your loop took it for a finished answer.",
                "Treat a stream with no `stop_reason` as failed: retry it, or raise.",
                transcript=transcript,
                exchange=exchange.number,
            )
