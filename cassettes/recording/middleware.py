"""The recorder for production. Nothing that goes wrong in here reaches the application."""

import os
import re
import time
import traceback
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from anthropic import APIConnectionError, APIError, APIRequest, Middleware

from stopreason.cassettes.cassette import Outcome, Patterns
from stopreason.cassettes.exchange import Exchange
from stopreason.cassettes.recording.capture import Capture
from stopreason.cassettes.recording.incident_files import Incident, IncidentFiles, log
from stopreason.cassettes.recording.jobs import Jobs
from stopreason.cassettes.recording.memory import Conversation, Memory
from stopreason.cassettes.recording.scopes import scope
from stopreason.cassettes.recording.tap import note_request, tap
from stopreason.protocol.documents import MEGABYTE, FilePath
from stopreason.protocol.jsontext import encode
from stopreason.protocol.redaction import Redactor

_MOST_JOBS = 1000


@dataclass(eq=False)
class _Block:
    """What was called inside one `watch`. It keeps nothing alive, as it may last as long as the process."""

    recorder: Recorder
    began: float = field(default_factory=time.monotonic)
    conversations: WeakKeyDictionary[Conversation, None] = field(default_factory=WeakKeyDictionary)
    captures: WeakSet[Capture] = field(default_factory=WeakSet)


_blocks: ContextVar[tuple[_Block, ...]] = ContextVar("stopreason.blocks", default=())


class Recorder(Middleware):
    """SDK middleware that remembers the last conversations, and writes one to `directory` when it fails.

    For each kind of failure it writes at most `writes_per_minute` times, and keeps the newest `files_per_kind` files.
    """

    def __init__(
        self,
        directory: FilePath,
        *,
        redact: Patterns = (),
        max_bytes: int = 32 * MEGABYTE,
        max_conversations: int = 200,
        writes_per_minute: int = 10,
        files_per_kind: int = 20,
    ) -> None:
        if min(max_bytes, max_conversations, writes_per_minute, files_per_kind) < 1:
            raise ValueError("max_bytes, max_conversations, writes_per_minute and files_per_kind must be positive")
        patterns = Redactor(redact).patterns  # a bad one is refused now, and not when an incident is at stake
        self._new_memory = partial(Memory, max_bytes, max_conversations)
        self._new_files = partial(
            IncidentFiles, Path(directory).absolute(), patterns, writes_per_minute, files_per_kind
        )
        self._reset()
        _recorders.add(self)

    def handle(self, request: APIRequest, call_next: Any) -> Any:
        capture = self._contain(self._begin, request)
        try:
            response = call_next(request)
        except BaseException as error:
            self._contain(_no_reply, capture, request, error)
            raise
        self._contain(_reply, capture, response)
        return response

    async def handle_async(self, request: APIRequest, call_next: Any) -> Any:
        capture = self._contain(self._begin, request)
        try:
            response = await call_next(request)
        except BaseException as error:
            self._contain(_no_reply, capture, request, error)
            raise
        self._contain(_reply, capture, response)
        return response

    @scope
    def watch(self) -> Iterator[None]:
        """If an exception leaves the block, writes it down with the conversations that were held in the block."""
        block = _Block(self)
        _blocks.set((*_blocks.get(), block))
        try:
            yield
        except Exception as error:
            self._contain(self._block_failed, block, error)
            raise
        finally:
            # Not `reset`, which raises if a generator that holds the block is resumed in another context.
            _blocks.set(tuple(other for other in _blocks.get() if other is not block))

    def save(self, path: FilePath | None = None) -> Path | None:
        """Writes now: the conversations of the `watch` block around the call, or else all that are in memory.

        Returns the file, or None if there was nothing to write or it could not be written.
        """
        blocks = self._open_blocks()
        with self._jobs.settled():
            conversations = self._seen_by(blocks[-1]) if blocks else self._memory.conversations
            incident = Incident.of("saved", conversations)
        return self._files.write(incident, None if path is None else Path(path)) if incident else None

    def flush(self, timeout: float | None = 5.0) -> bool:
        """Waits for the files that are being written. False if the time ran out."""
        with self._jobs.settled():
            files = self._files
        return files.wait(timeout)

    def _reset(self) -> None:
        self._memory, self._files = self._new_memory(), self._new_files()
        self._jobs = Jobs(_MOST_JOBS)

    def _open_blocks(self) -> list[_Block]:
        return [block for block in _blocks.get() if block.recorder is self]

    def _begin(self, request: APIRequest) -> Capture | None:
        if request.method.lower() != "post" or not request.url.partition("?")[0].endswith("/v1/messages"):
            return None
        blocks = self._open_blocks()
        capture = Capture(lambda done: self._in_turn(self._remember, done, blocks))
        for block in blocks:
            block.captures.add(capture)
        return capture

    def _in_turn(self, job: Callable[..., None], *arguments: Any) -> None:
        self._jobs.run(partial(self._contain, job, *arguments))

    def _remember(self, capture: Capture, blocks: list[_Block]) -> None:
        exchange = capture.exchange(None)
        conversation = self._memory.add(capture.sent(), exchange)
        capture.request_body, capture.chunks = b"", []  # the application may keep the response, and so the capture
        for block in blocks:
            block.conversations[conversation] = None
        if not blocks:
            conversation.unclaimed_at = time.monotonic()
        conversation.failure = _failure(capture, exchange)
        try:
            if conversation.failure and self._files.admits(conversation.failure):
                self._submit(Incident.of(conversation.failure, [conversation]))
        finally:
            self._memory.trim()

    def _block_failed(self, block: _Block, error: Exception) -> None:
        for capture in list(block.captures):
            if capture.status is not None:
                capture.finish()  # a stream that the application was in the middle of
        self._in_turn(self._report, block, error)

    def _report(self, block: _Block, error: Exception) -> None:
        conversations, name = self._seen_by(block), type(error).__name__
        if conversations and self._files.admits(name):
            # The SDK's own exception completes the file that the failed call began.
            failed = [each for each in conversations if each.failure and isinstance(error, APIError)]
            conversations.sort(key=failed.__contains__)
            kind = failed[-1].failure if failed else re.sub(r"\W", "_", name)[:80]
            outcome = Outcome(name, str(error), "".join(traceback.format_exception(error)))
            self._submit(Incident.of(kind, conversations, outcome))

    def _seen_by(self, block: _Block) -> list[Conversation]:
        # A worker thread does not inherit the block, so one that saw no call takes those that no block saw.
        unclaimed = (each for each in self._memory.conversations if each.unclaimed_at >= block.began)
        return list(block.conversations or unclaimed)

    def _submit(self, incident: Incident | None) -> None:
        if incident:
            self._files.submit(incident)

    def _contain(self, job: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return job(*arguments)
        except Exception as error:
            # Without its text, which could quote a request.
            if self._files.admits("a fault of the recorder"):
                frames = "".join(traceback.format_tb(error.__traceback__))
                log.error("The recorder failed with %s, and goes on.\n%s", type(error).__name__, frames)
            return None


def _reply(capture: Capture | None, response: Any) -> None:
    # Other middleware may answer with a ready-made value, and then nothing was sent.
    if capture and (http_response := getattr(response, "http_response", None)):
        note_request(capture, http_response.request)
        tap(capture, http_response)


def _no_reply(capture: Capture | None, request: APIRequest, error: BaseException) -> None:
    if capture and isinstance(error, APIConnectionError):
        note_request(capture, error.request)
        capture.finish(broken=True)
    elif capture and not isinstance(error, Exception):  # cancelled, as by the application's own time-out
        capture.url, capture.request_body = request.url, encode(request.json)
        capture.request_headers = {name.lower(): text for name, text in request.headers.items() if type(text) is str}
        capture.finish()


def _failure(capture: Capture, exchange: Exchange) -> str:
    """The kind of failure, or "". An application that stops reading has not failed."""
    if (exchange.status or 0) >= 400:
        return f"http-{exchange.status}"
    if stream := exchange.stream:
        if stream.error is not None:
            return "stream-error"
        return "stream-cut" if not stream.complete and (capture.whole or capture.broken) else ""
    return "no-reply" if capture.broken else ""


_recorders: WeakSet[Recorder] = WeakSet()


def _after_fork() -> None:
    for recorder in _recorders:
        recorder._reset()  # the locks may have been held by threads that the child does not have


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
