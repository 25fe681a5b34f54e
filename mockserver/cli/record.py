"""`stopreason record`: a proxy on loopback that writes the Messages calls that pass through it."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryFile

import click

from stopreason.adapters.environment import redirecting_environment
from stopreason.adapters.server.listener import url_of
from stopreason.cassettes import CassetteError, CassetteWriter, Exchange
from stopreason.cassettes.recording.proxy import Proxy, upstream_url
from stopreason.cassettes.recording.tape import Tape
from stopreason.cli import Unusable
from stopreason.cli.convert import redact_option
from stopreason.cli.serve import bound
from stopreason.protocol.documents import reading
from stopreason.report import safe
from stopreason.report.text import counted

_GRACE = 3.0  # seconds, for a command that has been told to stop


@click.command("record")
@click.argument("file")
@click.argument("program", metavar="[-- COMMAND...]", nargs=-1)
@click.option("--upstream", metavar="URL", help="Where calls go. By default $ANTHROPIC_BASE_URL, or else the real API.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The port on 127.0.0.1. By default a free one.")
@redact_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object at the end.")
def command(
    file: str, program: tuple[str, ...], upstream: str | None, port: int, redact: list[re.Pattern[str]], as_json: bool
) -> None:
    """Record calls to the API through a proxy, and append them to FILE.

    With a COMMAND, run it against the proxy and stop when it ends. Otherwise stop at Ctrl-C.
    """
    try:
        target = upstream_url(upstream)
        host = target.netloc.decode()
        writer = _writer(file, f"Recorded by `stopreason record` from {host}.", redact)
    except ValueError as error:
        raise Unusable(safe(str(error))) from None
    endings: SimpleQueue[object] = SimpleQueue()  # a signal, the command's end, or an error in writing
    errors: list[Exception] = []

    def fail(error: Exception) -> None:
        errors.append(error)
        endings.put(error)

    def announce(exchange: Exchange) -> None:
        if not program:  # which has the terminal to itself
            _say(_summary(exchange))

    tape = Tape(writer, heard=announce, on_error=fail)
    with bound("127.0.0.1", port) as listener:
        url = url_of(listener)
        if target.host in ("127.0.0.1", "localhost", "0.0.0.0") and target.port == listener.getsockname()[1]:
            raise Unusable(f"the upstream {host} is this proxy itself; name another with --upstream")
        with _signals_to(endings), closing(tape), Proxy(target, tape, _say).serving(listener):
            verb = "Appending" if os.path.exists(file) else "Recording"
            _say(f"{verb} to {file}, from {host}. ANTHROPIC_BASE_URL={url}")
            status = _run(program, url, endings, as_json) if program else None
            if not program:
                _wait(endings)
    if errors:
        raise Unusable(safe(f"{errors[0]} (after {counted(tape.written, 'exchange')})"))
    if as_json:
        click.echo(json.dumps({"file": file, "exchanges": tape.written, "command_status": status}))
    else:
        hint = "" if tape.written else " No Messages call came through the proxy."
        ending = f" The command ended with status {status}." if status else ""
        _say(f"Recorded {counted(tape.written, 'exchange')} in {file}.{hint}{ending}")


def _writer(file: str, origin: str, redact: list[re.Pattern[str]]) -> CassetteWriter:
    """Finds out now, before any call is paid for, that the file cannot be written."""
    path, writer = Path(file), CassetteWriter(file, origin=origin, redact=redact)
    with reading(file, CassetteError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") if path.exists() else TemporaryFile(dir=path.parent):
            return writer


@contextmanager
def _signals_to(endings: SimpleQueue[object]) -> Iterator[None]:
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # One that is ignored, as under nohup, stays so.
    heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda number, frame: endings.put(number)) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _run(program: tuple[str, ...], url: str, endings: SimpleQueue[object], as_json: bool) -> int:
    try:
        child = subprocess.Popen(
            program, env=os.environ | redirecting_environment(url), stdout=sys.stderr if as_json else None
        )
    except OSError as error:
        raise Unusable(safe(f"cannot run {program[0]}: {error.strerror}")) from None
    threading.Thread(target=lambda: endings.put(child.wait()), daemon=True).start()
    # Ctrl-C reaches the command too, which gets time to act on it.
    patient = _wait(endings) == signal.SIGINT
    for step in (child.poll, child.terminate)[0 if patient else 1 :]:
        step()
        with suppress(subprocess.TimeoutExpired):
            return child.wait(_GRACE)
    child.kill()
    return child.wait()


def _wait(endings: SimpleQueue[object]) -> object:
    while True:
        with suppress(Empty):
            return endings.get(timeout=0.5)  # a signal that another thread took is handled only when this one wakes


def _summary(exchange: Exchange) -> str:
    ending = (exchange.error or {}).get("type") or (exchange.message or {}).get("stop_reason")
    return f"  {exchange.status or 'no reply'} {'dropped' if exchange.dropped else ending or ''}"


def _say(text: str) -> None:
    with suppress(OSError):  # a closed terminal must not cost an exchange
        click.echo(safe(text), err=True)
