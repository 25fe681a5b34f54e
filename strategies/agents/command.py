"""A program in any language. It finds the fake through its environment."""

import os
import shlex
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from tempfile import TemporaryFile
from typing import Literal

from stopreason.engine.budget import LAST_WARNINGS
from stopreason.fake import FakeClaude
from stopreason.strategies.agents.outcome import Agent, Outcome, Patience

_KEPT_OUTPUT = 100_000


class Command(Agent):
    """`prompt` goes to its standard input and into $STOPREASON_PROMPT."""

    def __init__(self, words: Sequence[str], *, prompt: str | None = None, hang_after: float = 30) -> None:
        self.words, self._prompt = [os.fspath(word) for word in words], prompt
        self.name = shlex.join(self.words)
        self._patience = Patience(hang_after)

    def run(self, fake: FakeClaude) -> Outcome:
        # Files, because a pipe would stay open in any child that the program leaves behind.
        with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
            environment = dict(os.environ)
            if self._prompt is not None:
                environment["STOPREASON_PROMPT"] = self._prompt
                stdin.write(f"{self._prompt}\n".encode())
                stdin.seek(0)
            process = subprocess.Popen(
                self.words, stdin=stdin, stdout=stdout, stderr=stderr, env=environment, start_new_session=True
            )
            try:
                ending = self._wait(process, fake)
            finally:
                _kill(process)
            output = b""
            for file in (stdout, stderr):
                file.seek(max(file.seek(0, os.SEEK_END) - _KEPT_OUTPUT, 0))
                output += file.read()
        return Outcome(ending, process.returncode, output=output.decode(errors="replace"))

    def _wait(
        self, process: subprocess.Popen[bytes], fake: FakeClaude
    ) -> Literal["returned", "raised", "hung", "stopped"]:
        self._patience.start()
        while True:
            with suppress(subprocess.TimeoutExpired):
                status = process.wait(0.02)
                self._patience.heard()
                return "raised" if status else "returned"
            if fake.engine.budget.over > 1 + LAST_WARNINGS:
                return "stopped"
            if self._patience.is_spent(fake):
                return "hung"


def _kill(process: subprocess.Popen[bytes]) -> None:
    if hasattr(os, "killpg"):
        with suppress(ProcessLookupError, PermissionError):  # the group is gone already
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
