"""`stopreason serve`."""

import gc
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, TextIO

import click
lazy import msgspec

from stopreason.cli import FINDINGS, SOUND, Unusable
lazy from stopreason.adapters.server.listener import listen
lazy from stopreason.adapters.server.session import Recording, Setup
lazy from stopreason.adapters.server.sessions import Sessions
lazy from stopreason.cassettes.loading import loads
lazy from stopreason.cassettes.replay import prepare
lazy from stopreason.engine.pacing import Pace
lazy from stopreason.protocol.documents import DocumentError, read_text, reading
lazy from stopreason.protocol.jsontext import encode
lazy from stopreason.protocol.redaction import Redactor
lazy from stopreason.report import safe, show
lazy from stopreason.report.text import counted
lazy from stopreason.scripts.files import parse_script, resembles_script

if TYPE_CHECKING:
    from stopreason.adapters.server.sessions import Reported
    from stopreason.scripts.script import Script

DEFAULT_PORT = 8787

_OPEN_FILES = 10_240  # the most that macOS grants
_LIMIT = click.IntRange(1, 10**15)


@click.command("serve")
@click.argument("file", required=False, type=click.Path(dir_okay=False))
@click.option(
    "--port", type=click.IntRange(0, 65535), default=DEFAULT_PORT, show_default=True, help="0 picks a free one."
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--allow-host", "hosts", multiple=True, metavar="NAME", help="A name that clients know this server by.")
@click.option("--ignore", multiple=True, metavar="RULE", help="Waive a rule, by its id.")
@click.option("--per-conversation", is_flag=True, help="Run the script once for each conversation.")
@click.option("--latency", type=click.FloatRange(0), default=0.0, metavar="SECONDS", help="Wait before each reply.")
@click.option("--tokens-per-second", type=click.FloatRange(0, min_open=True), metavar="N", help="Reply at this rate.")
@click.option("--requests-per-minute", type=_LIMIT, metavar="N", help="Answer 429 past this limit.")
@click.option("--input-tokens-per-minute", type=_LIMIT, metavar="N", help="Answer 429 past this limit.")
@click.option("--output-tokens-per-minute", type=_LIMIT, metavar="N", help="Answer 429 past this limit.")
@click.option("--quiet", "-q", is_flag=True, help="Log no requests.")
@click.option("--json", "as_json", is_flag=True, help="Print only the summary to stdout, as one JSON object.")
def command(
    file: str | None,
    port: int,
    host: str,
    hosts: tuple[str, ...],
    ignore: tuple[str, ...],
    per_conversation: bool,
    quiet: bool,
    as_json: bool,
    **pace: Any,
) -> None:
    """Serve a script file, a cassette or a plausible model over HTTP.

    Without FILE, the model calls each offered tool once and then answers. The first line printed is the base URL.
    Ctrl-C or SIGTERM stops the server with a summary: exit status 1 if any client was at fault.
    """
    # Imports make many objects and no garbage, so looking for some would only slow the start.
    gc.disable()
    try:
        _import_uvicorn()
        from stopreason.adapters.server.carrier import serve
        from stopreason.adapters.server.listener import url_of
        from stopreason.adapters.server.log import RequestLog
        from stopreason.adapters.server.standalone import Standalone

        sessions = _sessions(file, ignore, per_conversation, pace)
    finally:
        gc.freeze()
        gc.enable()
    _allow_many_connections()
    listener = bound(host, port)
    url = url_of(listener)
    log = None if quiet else RequestLog(sys.stderr.fileno(), sessions.redactor)

    def announce(_: object) -> None:
        click.echo(url, err=as_json)
        if not quiet:
            with _unless_closed(sys.stderr):
                click.echo(f"Set ANTHROPIC_BASE_URL={url} and any API key. Ctrl-C stops the server.", err=True)

    serve(Standalone(sessions, read_recording, log, (*hosts, host)), [listener], announce)
    if log:
        log.close()
    findings = sessions.close_all()
    with _unless_closed(sys.stdout):
        _summarise(sessions, findings, as_json)
    sys.exit(FINDINGS if findings else SOUND)


def _import_uvicorn() -> None:
    """With its own imports lazy. Its supervisors and its command line are never used, and are slow to load."""
    import_module("asyncio")  # first, since the filter would undo the standard library's own lazy imports
    mode, before = sys.get_lazy_imports(), sys.get_lazy_imports_filter()
    sys.set_lazy_imports_filter(lambda importer, *_: importer.partition(".")[0] == "uvicorn")
    sys.set_lazy_imports("all")
    try:
        for name in ("config", "server", "protocols.http.httptools_impl"):
            import_module(f"uvicorn.{name}")
    finally:
        sys.set_lazy_imports(mode)
        sys.set_lazy_imports_filter(before)


def _allow_many_connections() -> None:
    """A process starts with room for 256 open files on macOS, and often 1,024 on Linux."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


@contextmanager
def _unless_closed(stream: TextIO) -> Iterator[None]:
    """Whoever started the server may have read its URL and closed the pipes, which must not change the exit status."""
    try:
        yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def bound(host: str, port: int) -> socket.socket:
    try:
        return listen(host, port)
    except (OSError, TypeError) as error:
        cause = os.strerror(number) if (number := getattr(error, "errno", None) or 0) > 0 else str(error)
        advice = "Choose another with --port, or any free one with --port 0."
        raise Unusable(f"cannot listen on {host!r}, port {port}: {cause}. {advice}") from None


def _sessions(file: str | None, ignore: tuple[str, ...], per_conversation: bool, pace: dict[str, Any]) -> Sessions:
    try:
        source = None if file is None else _source(file)
        return Sessions(Setup(source, ignore, per_conversation, msgspec.convert(pace, Pace)))
    except ValueError as error:
        raise Unusable(safe(Redactor().text(str(error)))) from None


def _source(file: str) -> Script | Recording:
    with reading(file):
        text = read_text(file)
        if resembles_script(text):
            return parse_script(text)
        try:
            return read_recording(text)
        except DocumentError as error:
            hint = "A script file has `turns`, `then` or both at its top level."
            raise DocumentError(f"{error.cause.rstrip('.')}. {hint}", error.place) from None


def read_recording(text: str) -> Recording:
    cassette = loads(text)
    return Recording(partial(prepare, cassette=cassette), cassette.redactor().secrets)


def _summarise(sessions: Sessions, findings: list[Reported], as_json: bool) -> None:
    if as_json:
        summary = {"requests": sessions.requests, "sessions": sessions.created}
        click.echo(encode(summary | {"findings": [finding.data for finding in findings]}))
    else:
        within = f" and {counted(sessions.created, 'session')}" if sessions.created else ""
        verdict = counted(len(findings), "finding") if findings else "no findings"
        closing = f"Served {counted(sessions.requests, 'request')}{within}: {verdict}."
        show("\n\n".join([*(finding.text for finding in findings), closing]))
