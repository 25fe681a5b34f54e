"""`stopreason show`: a recording in the terminal, as a page or as JSON."""

import gc
import json
from collections.abc import Iterator
from pathlib import Path

import click
from msgspec.structs import asdict

from stopreason.cassettes import Cassette, CassetteError, load
from stopreason.cassettes.replay import judged
from stopreason.checks import Finding
from stopreason.cli import FINDINGS, SOUND, Unusable
from stopreason.report import conversation, describe, findings_json, print_findings, safe, show, write_page
from stopreason.report.page.content import conversation_content
from stopreason.report.text import counted
from stopreason.transcript import Transcript


@click.command("show")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--html", metavar="OUT", type=click.Path(dir_okay=False, path_type=Path), help="Write it as a page.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(file: Path, html: Path | None, as_json: bool) -> None:
    """View a recording in the terminal, or as a page.

    Exits with 1 if it holds a fault, such as a request that the API refuses.
    """
    if gc.isenabled():
        # All that is read stays in use, and looking through it for garbage takes most of the time on a long history.
        gc.disable()
        click.get_current_context().call_on_close(gc.enable)
    try:
        cassette = load(file)
    except CassetteError as error:
        raise Unusable(safe(str(error))) from None
    if html and html.exists() and html.samefile(file):
        raise Unusable("--html names the recording itself, which the page would replace.")
    transcript, findings = judged(cassette)
    redactor = cassette.redactor()
    notes = list(map(redactor.text, _notes(cassette)))
    summary = redactor.text(_summary(cassette, transcript))
    if html:
        try:
            write_page(html, file.name, findings, transcript, notes=[summary, *notes], redactor=redactor)
        except OSError as error:
            raise Unusable(safe(f"cannot write {html}: {error.strerror}")) from None
    if as_json:
        click.echo(json.dumps(_as_json(cassette, transcript, findings, notes)))
    else:
        heading = "\n".join([f"{file}: {summary}", *(f"Note: {note}" for note in notes)])
        shown = "" if html else conversation(transcript, findings, redactor=redactor)
        if findings and shown and shown in describe(findings[0], redactor=redactor):
            shown = ""  # short enough for the finding to show it all
        show("\n\n".join(filter(None, [heading, shown])) + "\n")
        verdict = counted(len(findings), "finding") if findings else "No findings"
        print_findings(findings, f"{verdict}. Wrote {html}" if html else f"{verdict}.", redactor=redactor)
    raise SystemExit(FINDINGS if findings else SOUND)


def _summary(cassette: Cassette, transcript: Transcript) -> str:
    parts = [counted(len(cassette.exchanges), "request"), counted(len(transcript.calls), "tool call")]
    if tokens := transcript.usage.total:
        parts += counted(tokens, "token"), f"${transcript.cost:.4f} at list prices"
    return f"{', '.join(parts)} (format: {cassette.format})"


def _notes(cassette: Cassette) -> Iterator[str]:
    if cassette.origin:
        yield f"Origin: {cassette.origin}"
    yield from cassette.notes
    for route, count in cassette.skipped.most_common():
        yield f"Left out {counted(count, 'request')} to {route}."
    if outcome := cassette.outcome:
        yield f"The recorded run ended with {outcome.type}{outcome.message and ': '}{outcome.message}"


def _as_json(cassette: Cassette, transcript: Transcript, findings: list[Finding], notes: list[str]) -> object:
    redactor = cassette.redactor()
    return {
        "format": cassette.format,
        "findings": findings_json(findings, redactor=redactor),
        "notes": notes,
        "skipped": redactor.value(cassette.skipped),
        "usage": asdict(transcript.usage),
        "cost": transcript.cost,
        "steps": conversation_content(transcript, findings, redactor, raw=False)["steps"],
    }
