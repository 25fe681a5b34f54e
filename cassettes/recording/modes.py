"""Replays a cassette or records it, as the record mode says."""

import shutil
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import cached_property
from inspect import signature
from pathlib import Path
from typing import Any, Literal, get_args
from uuid import uuid4

from stopreason.cassettes.cassette import CassetteError, Patterns
from stopreason.cassettes.exchange import Exchange
from stopreason.cassettes.loading import load
from stopreason.cassettes.recording.episodes import Episodes
from stopreason.cassettes.recording.scopes import scope
from stopreason.cassettes.recording.tape import Tape
from stopreason.cassettes.replay import Replay, Transcriber
from stopreason.cassettes.writing import CassetteWriter
from stopreason.engine import NoTurn
from stopreason.fake import FakeClaude
from stopreason.protocol.documents import FilePath, read_text, reading
from stopreason.protocol.request import Request
from stopreason.report.text import counted
from stopreason.scripts.turn import Turn
from stopreason.transcript import Verdict
lazy from stopreason.cassettes.recording.live import live  # a replay needs no proxy

type Mode = Literal["none", "once", "new_episodes", "all", "rewrite"]


@scope
def use_cassette(
    path: FilePath, *, mode: Mode = "none", hosts: Iterable[str] = (), ignore: Iterable[str] = (), **options: Any
) -> Iterator[FakeClaude]:
    """Inside `with`, calls to the API are answered from the cassette, or recorded in it if `mode` asks for that.

    `hosts` and `ignore` are `FakeClaude`'s. `options` are `redact`, `upstream` and those of `FakeClaude.replay`.
    """
    __tracebackhide__ = True
    with (
        FakeClaude(hosts=hosts, ignore=ignore) as fake,
        inserted(fake, Path(path), mode, lambda mode: f"use_cassette(..., mode={mode!r})", **options),
    ):
        yield fake


def inserted(
    fake: FakeClaude,
    path: Path,
    mode: Mode,
    command: Callable[[Mode], str],
    /,
    *,
    passed: Callable[[], bool] = lambda: True,
    redact: Patterns = (),
    upstream: str | None = None,
    **options: Any,
) -> AbstractContextManager[bool]:
    """Puts the cassette in an open fake. The value is whether it records.

    `command` says how to run in a mode. `passed` is for failures that are not raised inside the block.
    """
    if mode not in get_args(Mode.__value__):
        raise ValueError(f"the record mode must be one of {', '.join(get_args(Mode.__value__))}, not {mode!r}")
    signature(Replay).bind(None, **options)  # a mistyped option is found before a recording is paid for
    if mode != "none" and not (mode == "once" and path.exists()):
        extended = mode == "new_episodes" and path.exists()
        episodes = _episodes(path, options) if extended else None
        return _Take(fake, path, episodes, redact, command("rewrite")).recording(upstream, passed)
    if path.exists():
        fake.replay(path, **{"record_with": command("rewrite")} | options)
    else:
        fake.engine.player = _Missing(path, command("once"))
    return nullcontext(False)


def failed_path(path: Path) -> Path:
    """Where a recording goes if its run fails."""
    return path.with_name(f"{path.stem}.failed{path.suffix}")


class _Missing:
    """Fails at the first call and not before, since a test that makes none has no cassette to record."""

    def __init__(self, path: Path, command: str) -> None:
        self._verdict = Verdict("mismatch", f"there is no cassette at {path}.", f"record it with {command}.")

    def turn_for(self, request: Request) -> Turn:
        raise NoTurn(self._verdict)

    def leftovers(self) -> list[Verdict]:
        return []


def _episodes(path: Path, options: dict[str, Any]) -> Episodes:
    cassette = load(path)
    if cassette.format != "stopreason":
        raise CassetteError(f"is a {cassette.format} file; `stopreason convert` it before adding to it", file=path)
    return Episodes(cassette, options.get("ignore_paths", ()), options.get("ignore_patterns", ()))


class _Take:
    """One run that records. It writes a draft, which becomes the cassette only if the run succeeds."""

    def __init__(self, fake: FakeClaude, path: Path, episodes: Episodes | None, redact: Patterns, rewrite: str) -> None:
        self._fake, self._path, self._episodes, self._rewrite = fake, path.resolve(), episodes, rewrite
        self._draft = self._path.with_name(f"{self._path.stem}.{uuid4().hex[:8]}.partial{self._path.suffix}")
        self._errors: list[Exception] = []
        self._tape = Tape(
            CassetteWriter(self._draft, origin="Recorded in a test.", redact=redact),
            heard=self._transcribe,
            on_error=self._errors.append,
            recall=episodes.take if episodes else None,
        )

    @contextmanager
    def recording(self, upstream: str | None, passed: Callable[[], bool]) -> Iterator[bool]:
        __tracebackhide__ = True
        fake, succeeded = self._fake, False
        with reading(self._path, CassetteError):
            if self._episodes:
                self._draft.write_bytes(read_text(self._path).encode())
        try:
            with closing(self._tape), live(fake, self._tape, upstream):
                yield True
            if self._errors:
                raise self._errors[0]
            if passed():
                fake.verify()
                succeeded = True
        finally:
            with reading(self._path, CassetteError):
                self._keep(succeeded)
        if succeeded:
            self._warn_of_stale_exchanges()

    @cached_property
    def _transcriber(self) -> Transcriber:
        """Made at the first call, by when the test has waived its rules."""
        return Transcriber(ignore=self._fake.engine.ignored)

    def _transcribe(self, exchange: Exchange) -> None:
        with self._fake.engine.lock:
            self._fake.transcript.add(self._transcriber.add(exchange))

    def _keep(self, succeeded: bool) -> None:
        if not self._tape.written:
            self._draft.unlink(missing_ok=True)
        elif succeeded:
            if self._path.exists():
                shutil.copymode(self._path, self._draft)
            self._draft.replace(self._path)
            failed_path(self._path).unlink(missing_ok=True)
        else:
            self._draft.replace(failed_path(self._path))

    def _warn_of_stale_exchanges(self) -> None:
        if self._episodes and (stale := len(self._episodes.unplayed)):
            problem = f"has {counted(stale, 'exchange')} that this run did not ask for; drop them with {self._rewrite}"
        elif not self._fake.transcript.exchanges and self._path.exists():
            problem = "was left as it is, because this run made no call; delete it if that is meant"
        else:
            return
        warnings.warn(f"{self._path} {problem}. Unplayed exchanges fail a replay.", stacklevel=1)
