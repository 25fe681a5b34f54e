"""`stopreason convert`: a recording in another format, without its secrets."""

import json
import os
import re
from typing import Literal

import click

from stopreason.cassettes import CassetteError, load
from stopreason.cli import Unusable
from stopreason.report import safe, show
from stopreason.report.text import counted


def compile_patterns(
    context: click.Context, option: click.Parameter, patterns: tuple[str, ...]
) -> list[re.Pattern[str]]:
    try:
        return [re.compile(pattern) for pattern in patterns]
    except (re.error, OverflowError) as error:
        raise click.BadParameter(f"not a regular expression: {error}") from None


redact_option = click.option(
    "--redact",
    metavar="PATTERN",
    multiple=True,
    callback=compile_patterns,
    help="Also remove what this regular expression matches. Can be repeated.",
)


@click.command("convert")
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT")
@click.option(
    "--to",
    type=click.Choice(["stopreason", "vcrpy"]),
    help="The format to write. By default vcrpy if OUT ends in .yaml or .yml, and otherwise stopreason.",
)
@redact_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(
    source: str, target: str, to: Literal["stopreason", "vcrpy"] | None, redact: list[re.Pattern[str]], as_json: bool
) -> None:
    """Rewrite a recording or log as a cassette, with keys and tokens removed.

    OUT is written whole or not at all.
    """
    to = to or ("vcrpy" if target.lower().endswith((".yaml", ".yml")) else "stopreason")
    try:
        cassette = load(source)
        written = sum(to == "stopreason" or exchange.answered for exchange in cassette.exchanges)
        unanswered = len(cassette.exchanges) - written
        left_out = [f"Left out, as vcrpy needs a reply to play: {unanswered} without one."] if unanswered else []
        left_out += [f"Left out, as other traffic: {route} ({count})" for route, count in cassette.skipped.items()]
        left_out = cassette.redactor(redact).value(left_out)
        # Of a log or another tool's recording, only the Messages calls would be left.
        if _same_file(source, target) and (left_out or cassette.format not in (to, "vcrpy")):
            raise Unusable(safe("\n".join(["in place, this would lose data, so give OUT another name.", *left_out])))
        cassette.save(target, redact=redact, format=to)
    except CassetteError as error:
        raise Unusable(safe(str(error))) from None
    notes = cassette.redactor(redact).value(cassette.notes) + left_out
    if as_json:
        click.echo(
            json.dumps({"file": target, "from": cassette.format, "to": to, "exchanges": written, "notes": notes})
        )
    else:
        show(
            "\n".join([f"Wrote {counted(written, 'exchange')} to {target} (from {cassette.format}, as {to}).", *notes])
        )


def _same_file(one: str, other: str) -> bool:
    return os.path.exists(other) and os.path.samefile(one, other)
