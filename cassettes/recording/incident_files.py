"""Writes incidents in the background, at a pace and in a number that an outage cannot raise."""

import atexit
import logging
import os
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakSet

from stopreason.cassettes.cassette import Cassette, Outcome, Patterns
from stopreason.cassettes.recording.memory import Conversation, Kept, exchanges

log = logging.getLogger("stopreason.recorder")

_MOST_WAITING = 8  # each holds on to its conversations, so a disk that hangs must not let them pile up
_PATIENCE_AT_EXIT = 5.0
_STAMP = "[0-9]" * 8 + "T" + "[0-9]" * 6 + "Z-" + "[0-9a-f]" * 8  # a conversation's name, as a glob


@dataclass(frozen=True)
class Incident:
    """Conversations as they stood at one moment."""

    kind: str
    name: str
    conversations: list[Sequence[Kept]]
    forgotten: int
    outcome: Outcome | None

    @classmethod
    def of(cls, kind: str, conversations: Iterable[Conversation], outcome: Outcome | None = None) -> Incident | None:
        held = [each for each in conversations if each.kept]
        if not held:
            return None
        forgotten = sum(each.forgotten for each in held)
        return cls(kind, held[-1].name, [tuple(each.kept) for each in held], forgotten, outcome)

    def cassette(self) -> Cassette:
        found = (exchange for conversation in self.conversations for exchange in exchanges(conversation))
        notes = [f"Earlier exchanges that no longer fitted in memory: {self.forgotten}."] if self.forgotten else []
        return Cassette(
            sorted(found, key=lambda exchange: exchange.started or 0),
            notes,
            origin="Recorded by stopreason's SDK middleware.",
            outcome=self.outcome,
        )


class IncidentFiles:
    def __init__(self, directory: Path, redact: Patterns, per_minute: int, keep: int) -> None:
        self._directory, self._redact, self._keep = directory, redact, keep
        self._recent: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=per_minute))
        self._waiting: dict[str, Incident] = {}
        self._changed = threading.Condition()
        self._working = False
        _all.add(self)

    def admits(self, cause: str) -> bool:
        """Each cause has its own allowance, so that a flood of one does not hide another."""
        times, now = self._recent[cause], time.monotonic()
        if len(times) == times.maxlen and now - times[0] < 60:
            return False
        times.append(now)
        return True

    def submit(self, incident: Incident) -> None:
        name = f"{incident.kind}-{incident.name}.jsonl"
        with self._changed:
            if name in self._waiting or len(self._waiting) < _MOST_WAITING or self._make_room(incident.kind):
                self._waiting[name] = incident
            if not self._working:
                threading.Thread(target=self._work, name="stopreason-recorder", daemon=True).start()
                self._working = True

    def wait(self, timeout: float | None) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._working, timeout)

    def write(self, incident: Incident, path: Path | None = None) -> Path | None:
        """Logs what goes wrong, and then returns None."""
        try:
            target = path or self._directory / f"{incident.kind}-{incident.name}.jsonl"
            if path is None:
                self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)  # conversations are private
            incident.cassette().save(target, redact=self._redact)
            log.warning("Recorded %s in %s", incident.kind, target)
            if path is None:
                self._prune(incident.kind, target)
        except Exception as error:
            log.error("Could not write a recording: %s: %s", type(error).__name__, error)
            return None
        return target

    def _make_room(self, kind: str) -> bool:
        """For a kind that is not waiting yet, at the cost of the latest of the commonest."""
        kinds = [incident.kind for incident in self._waiting.values()]
        if kind in kinds:
            return False
        del self._waiting[max(reversed(self._waiting), key=lambda name: kinds.count(self._waiting[name].kind))]
        return True

    def _work(self) -> None:
        while True:
            with self._changed:
                if not self._waiting:
                    self._working = False
                    self._changed.notify_all()
                    return
                incident = self._waiting.pop(next(iter(self._waiting)))
            self.write(incident)

    def _prune(self, kind: str, newest: Path) -> None:
        others = sorted(set(self._directory.glob(f"{kind}-{_STAMP}.jsonl")) - {newest}, reverse=True)
        for path in others[self._keep - 1 :]:
            path.unlink(missing_ok=True)


_all: WeakSet[IncidentFiles] = WeakSet()


@atexit.register
def _finish_writing() -> None:
    deadline = time.monotonic() + _PATIENCE_AT_EXIT
    for files in list(_all):
        files.wait(max(deadline - time.monotonic(), 0))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_all.clear)  # the parent's writers do not run in a child
