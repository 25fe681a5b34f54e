"""`stopreason lint`: what the API would refuse in a request, a history or a recording."""

import json
from contextlib import suppress

import click

from stopreason.cassettes import Cassette, CassetteError, Exchange, load
from stopreason.cassettes.replay import judged
from stopreason.cassettes.replay.diagnosis import suspicion
from stopreason.cli import FINDINGS, SOUND, UNUSABLE
from stopreason.protocol import documents
from stopreason.protocol.jsontext import JSON, encode
from stopreason.report import findings_json, print_findings, safe, show
from stopreason.report.text import counted
from stopreason.rules import Policy


def _known_rules(context: click.Context, option: click.Parameter, rules: tuple[str, ...]) -> tuple[str, ...]:
    try:
        Policy(rules)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    return rules


ignore_option = click.option(
    "--ignore", metavar="RULE", multiple=True, callback=_known_rules, help="Waive a rule by its id. Can be repeated."
)


@click.command("lint")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@ignore_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(files: tuple[str, ...], ignore: tuple[str, ...], as_json: bool) -> None:
    """Say what the API would refuse in a request body, a list of messages or a recording.

    A fault is named at the first exchange that has it. A request that the API is recorded to have accepted has none.
    """
    results = [_lint(file, ignore, as_json) for file in files]
    findings = [finding | {"file": result["file"]} for result in results for finding in result.pop("findings", ())]
    if as_json:
        click.echo(json.dumps({"findings": findings, "files": results}))
    raise SystemExit(UNUSABLE if any("error" in result for result in results) else FINDINGS if findings else SOUND)


def _lint(file: str, ignore: tuple[str, ...], quiet: bool) -> JSON:
    try:
        cassette = _open(file)
    except CassetteError as error:
        click.echo(safe(f"Error: {error}"), err=True)
        return {"file": file, "error": str(error)}
    (transcript, findings), redactor = judged(cassette, ignore), cassette.redactor()
    notes = redactor.value(cassette.notes)
    if not findings and (symptom := suspicion(cassette, transcript)):
        notes.append(redactor.text(f"Worth a `stopreason replay`: {symptom}."))
    if not quiet:
        verdict = f"first fault at exchange {findings[0].exchange}" if findings else "nothing that the API refuses"
        heading = f"{file}: {verdict} ({cassette.format}, {counted(len(cassette.exchanges), 'exchange')})"
        show("\n  ".join([heading, *notes]) + ("\n" if findings else ""))
        if findings:
            print_findings(findings, redactor=redactor)
    return {
        "file": file,
        "format": cassette.format,
        "exchanges": len(cassette.exchanges),
        "notes": notes,
        "findings": findings_json(findings, redactor=redactor),
    }


def _open(file: str) -> Cassette:
    try:
        return load(file)
    except CassetteError:
        # A body too broken to pass for a request is just what lint is for.
        with suppress(documents.DocumentError):
            body = documents.read(file)
            if type(body) is dict and body.keys() & {"model", "max_tokens", "messages"} and "content" not in body:
                return Cassette([Exchange.from_http(encode(body), {})], format="logged requests", path=file)
        raise
