"""`stopreason fuzz`."""

import json
from typing import TYPE_CHECKING, Any

import click

from stopreason.cli import FINDINGS, SOUND, Unusable
from stopreason.cli.targets import TargetCommand, load_object, load_target
lazy from stopreason.report import (
    AgentBug,
    findings_json,
    print_findings,
    reactions_json,
    reactions_table,
    show,
    write_page,
)
lazy from stopreason.strategies import FuzzError, fuzz

if TYPE_CHECKING:
    from stopreason.checks import Finding
    from stopreason.strategies import Report


def _pinned(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, list[Any]]:
    inputs: dict[str, list[Any]] = {}
    for entry in given:
        name, _, text = entry.partition("=")
        try:
            value = json.loads(text)
        except ValueError as error:
            raise click.BadParameter(f"{entry!r} is not TOOL=JSON: {error}") from None
        if not isinstance(value, dict):
            raise click.BadParameter(f"the input for {name!r} must be a JSON object")
        inputs.setdefault(name, []).append(value)
    return inputs


@click.command("fuzz", cls=TargetCommand)
@click.argument("target", required=False, metavar="FILE.py:FUNC | pkg.mod:FUNC | -- COMMAND...")
@click.option("--prompt", help="For a function that takes an argument; a command gets it on standard input.")
@click.option("--seed", type=int, help="Repeat an earlier search.")
@click.option("--examples", type=click.IntRange(0), help="How many random combinations to try after the fixed sweep.")
@click.option("--max-requests", type=click.IntRange(1), default=100, show_default=True, help="More is a runaway.")
@click.option("--hang-after", type=click.FloatRange(0, min_open=True), help="This many silent seconds is a hang.")
@click.option("--allow", multiple=True, metavar="EXCEPTION", help="A type of exception that is no crash.")
@click.option("--ignore", multiple=True, metavar="RULE", help="A rule, or a kind of finding, to waive.")
@click.option("--invariant", "invariants", multiple=True, metavar="FILE.py:FUNC", help="A check of each transcript.")
@click.option("--spy", "tools", multiple=True, metavar="pkg.mod.FUNC", help="A tool's function to watch and make fail.")
@click.option("--input", "inputs", multiple=True, metavar="TOOL=JSON", callback=_pinned, help="Pin a tool's input.")
@click.option("--avoid", multiple=True, metavar="TOOL", help="A tool never to call.")
@click.option("--answer", metavar="TEXT", help="The model's final text, for an agent that parses it.")
@click.option("--host", "hosts", multiple=True, metavar="URL", help="A gateway's base URL to intercept too.")
@click.option("--gateway", is_flag=True, help="Also send the shapes that only gateways produce.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--html", type=click.Path(dir_okay=False, writable=True), help="Write the report as a page too.")
def command(
    target: str | None,
    program: tuple[str, ...],
    prompt: str | None,
    hang_after: float | None,
    invariants: tuple[str, ...],
    as_json: bool,
    html: str | None,
    **options: Any,
) -> None:
    """Find the bugs in an agent loop. It runs the agent's real tools, on harmless made-up inputs."""
    agent = load_target(target, program, prompt, hang_after)
    findings: list[Finding] = []
    try:
        report = fuzz(agent, invariants=list(map(load_object, invariants)), **options)
    except AgentBug as bug:
        report, findings = vars(bug)["report"], bug.findings
    except (FuzzError, ValueError, OSError) as error:
        raise Unusable(str(error)) from error
    _print(report, findings, as_json)
    if html:
        try:
            write_page(html, f"fuzz {agent.name}", findings, None, report.reactions, report.summary.split("\n"))
        except OSError as error:
            raise Unusable(f"cannot write {html}: {error.strerror}") from error
    raise SystemExit(FINDINGS if findings else SOUND)


def _print(report: Report, findings: list[Finding], as_json: bool) -> None:
    if as_json:
        totals = {"runs": report.runs, "requests": report.requests, "seed": report.seed, "notes": report.notes}
        result = {"findings": findings_json(findings), **totals, "reactions": reactions_json(report.reactions)}
        click.echo(json.dumps(result, indent=2))
        return
    if report.reactions:
        show(reactions_table(report.reactions) + "\n")
    print_findings(findings, report.summary)
