"""Message batches. A batch is `in_progress` when created, and has ended by the time that it is next looked at."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from stopreason.engine.catalogue import page
from stopreason.engine.delivery import error_response, json_response, request_id
from stopreason.protocol.errors import error_body, error_object
from stopreason.protocol.ids import make_id
from stopreason.protocol.jsontext import JSON, BadJSON, decode, encode
from stopreason.protocol.response import Response
from stopreason.transcript import Exchange

MAX_BATCH_BYTES = 256 * 1024 * 1024
_MOST_REQUESTS = 100_000
_MOST_KEPT = 1000
_CUSTOM_ID = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_CREATED, _EXPIRES = "2027-01-01T00:00:00Z", "2100-01-01T00:00:00Z"
_OUTCOMES = ("processing", "succeeded", "errored", "canceled", "expired")


class BadBatch(Exception):
    """The batch as a whole is refused, with this message."""


class Batches:
    def __init__(self) -> None:
        self._results: dict[str, list[JSON]] = {}
        self._canceled: set[str] = set()
        self._unseen: set[str] = set()
        self._made = 0

    def create(self, body: bytes, answer: Callable[[JSON], Exchange], base: str) -> Response:
        results = [
            {"custom_id": entry["custom_id"], "result": _result(answer(entry["params"]))} for entry in _entries(body)
        ]
        self._made += 1
        batch_id = make_id("msgbatch", str(self._made))
        # The API promises no order, so a client that pairs results by position fails here as it would there.
        self._results[batch_id] = results[::-1]
        self._unseen.add(batch_id)
        if len(self._results) > _MOST_KEPT:
            self._forget(next(iter(self._results)))
        return json_response(self._describe(batch_id, base, "in_progress"), batch_id)

    def handle(self, method: str, tail: str, query: str, base: str) -> Response | None:
        """Every route but creation. `tail` is the path after `/batches`."""
        batch_id, _, action = tail.removeprefix("/").partition("/")
        if (method, batch_id) == ("GET", ""):
            return json_response(page([self._ended(known, base) for known in reversed(self._results)], query), tail)
        if batch_id not in self._results:
            return error_response(404, error_object(404, f"Message Batch {batch_id} not found."), tail)
        match method, action:
            case "GET", "":
                return json_response(self._ended(batch_id, base), tail)
            case "GET", "results":
                lines = b"".join(encode(result) + b"\n" for result in self._results[batch_id])
                return Response(200, [(b"content-type", b"application/x-jsonl")], lines)
            case "POST", "cancel":
                if batch_id not in self._unseen:
                    return json_response(self._ended(batch_id, base), tail)
                self._canceled.add(batch_id)
                for entry in self._results[batch_id]:
                    entry["result"] = {"type": "canceled"}
                return json_response(self._describe(batch_id, base, "canceling"), tail)
            case "DELETE", "":
                self._forget(batch_id)
                return json_response({"id": batch_id, "type": "message_batch_deleted"}, tail)
        return None

    def _forget(self, batch_id: str) -> None:
        del self._results[batch_id]
        self._unseen.discard(batch_id)
        self._canceled.discard(batch_id)

    def _ended(self, batch_id: str, base: str) -> JSON:
        self._unseen.discard(batch_id)
        return self._describe(batch_id, base, "ended")

    def _describe(self, batch_id: str, base: str, status: str) -> JSON:
        ended = status == "ended"
        counts = Counter(entry["result"]["type"] if ended else "processing" for entry in self._results[batch_id])
        return {
            "id": batch_id,
            "type": "message_batch",
            "processing_status": status,
            "request_counts": {outcome: counts[outcome] for outcome in _OUTCOMES},
            "ended_at": _CREATED if ended else None,
            "created_at": _CREATED,
            "expires_at": _EXPIRES,
            "archived_at": None,
            "cancel_initiated_at": _CREATED if batch_id in self._canceled else None,
            "results_url": f"{base}/v1/messages/batches/{batch_id}/results" if ended else None,
        }


def _entries(body: bytes) -> list[JSON]:
    try:
        batch: Any = decode(body)
    except BadJSON as error:
        raise BadBatch(f"The request body is not valid JSON: {error}") from None
    entries = batch.get("requests") if isinstance(batch, dict) else None
    if not isinstance(entries, list) or not 0 < len(entries) <= _MOST_REQUESTS:
        raise BadBatch(f"requests: must be a list of 1 to {_MOST_REQUESTS:,} requests")
    seen = set()
    for index, entry in enumerate(entries):
        if not isinstance(entry, dict) or not isinstance(entry.get("params"), dict):
            raise BadBatch(f"requests.{index}.params: Field required")
        custom_id = entry.get("custom_id")
        if not isinstance(custom_id, str) or not _CUSTOM_ID.fullmatch(custom_id):
            raise BadBatch(f"requests.{index}.custom_id: String should match pattern '^{_CUSTOM_ID.pattern}$'")
        if custom_id in seen:
            raise BadBatch(f"requests.{index}.custom_id: {custom_id} is used twice; ids must be unique within a batch")
        seen.add(custom_id)
    return entries


def _result(exchange: Exchange) -> JSON:
    if exchange.delivered:
        return {"type": "succeeded", "message": exchange.message}
    if exchange.error is None:
        return {"type": "expired"}
    return {"type": "errored", "error": error_body(400, exchange.error, request_id(exchange.number))}
