"""`stopreason replay`: a recording against today's code."""

import json
import sys
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

import click

from stopreason.cassettes import CassetteError, load
from stopreason.cli import FINDINGS, SOUND, Unusable
from stopreason.cli.convert import compile_patterns
from stopreason.cli.lint import ignore_option
from stopreason.cli.targets import TargetCommand, load_target
from stopreason.incidents import IncidentError, Result, fuzz_outward, replay
from stopreason.incidents.regression import Location, source_of_test
from stopreason.incidents.shrinking import shrink
from stopreason.incidents.subject import Subject
from stopreason.protocol.jsontext import JSON
from stopreason.protocol.redaction import Redactor
from stopreason.report import AgentBug, findings_json, print_findings, reactions_table, show
from stopreason.report.text import counted
from stopreason.strategies import FuzzError


@click.command("replay", cls=TargetCommand)
@click.argument("file")
@click.argument("target", required=False)
@click.option("--prompt", help="The first prompt, in place of the recorded one.")
@click.option(
    "--recorded-tools", is_flag=True, help="Replace the tools in TARGET's module with their recorded results."
)
@click.option(
    "--shrink", "test_file", metavar="TEST.py", help="Shrink a reproduced incident into this new pytest file."
)
@click.option("--fuzz", "outward", is_flag=True, help="Then fuzz from where the recording went wrong.")
@click.option("--seed", type=int, help="For --fuzz.")
@click.option("--examples", type=click.IntRange(0), help="For --fuzz: random runs after the fixed sweep.")
@click.option("--max-requests", type=click.IntRange(1), help="A loop still asking after this many is a runaway.")
@ignore_option
@click.option("--ignore-path", "ignore_paths", metavar="PATH", multiple=True, help="Do not compare this part.")
@click.option(
    "--ignore-pattern",
    "ignore_patterns",
    metavar="PATTERN",
    multiple=True,
    callback=compile_patterns,
    help="Do not compare text that this regular expression matches.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(
    file: str,
    target: str | None,
    program: tuple[str, ...],
    recorded_tools: bool,
    test_file: str | None,
    outward: bool,
    seed: int | None,
    examples: int | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Replay FILE against FILE.py:FUNC, pkg.mod:FUNC or -- COMMAND, with the recorded prompt.

    The target's tools really run, on the recorded inputs, unless --recorded-tools is given.

    \b
    reproduced  the recorded fault happened again (exit status 1)
    fixed       the code got past it (0)
    diverged    it went elsewhere before that point (1)
    followed    the recording has no fault, and the code kept to it (0)
    """
    if test_file and Path(test_file).exists():
        raise Unusable(f"{test_file} exists; give --shrink the name of a new file")
    try:
        cassette = load(file)
        load_target(target, program)  # for its errors
        module, redactor = _module(target.rpartition(":")[0]) if target else None, cassette.redactor()
        subject = _subject(module, target.rpartition(":")[2]) if module and target else Subject(words=program)
        subject.holders = (lambda: [module]) if recorded_tools else None
        result = replay(cassette, subject, **options)
        output = _report(result, redactor, as_json)
        if test_file and result.verdict == "reproduced":
            location = _location(module, target.rpartition(":")[2]) if module and target else None
            output["test"] = _write_test(result, location, Path(test_file), as_json)
        elif test_file:
            click.echo("No test was written: --shrink needs code that reproduces the fault.", err=True)
        if outward:
            output["fuzz"] = _fuzz(result, redactor, as_json, seed=seed, examples=examples)
    except (CassetteError, IncidentError, FuzzError) as error:
        raise Unusable(str(error)) from None
    if as_json:
        click.echo(json.dumps(output))
    raise SystemExit(SOUND if result.ok and not output.get("fuzz", {}).get("findings") else FINDINGS)


def _module(place: str) -> ModuleType:
    """The one that has just been loaded, by its name or its file."""
    file = str(Path(place).resolve())
    return sys.modules.get(place) or next(
        each for each in list(sys.modules.values()) if vars(each).get("__file__") == file
    )


def _subject(module: ModuleType, name: str) -> Subject:
    def start() -> Callable[..., Any]:
        function: Callable[..., Any] = reduce(getattr, name.split("."), module)  # type: ignore[assignment]
        return function

    def restart() -> Callable[..., Any]:
        assert module.__spec__ and module.__spec__.loader
        module.__spec__.loader.exec_module(module)
        return start()

    return Subject(start, restart=restart)


def _location(module: ModuleType, name: str) -> Location:
    path = Path(module.__file__ or "").resolve()
    path = path.parent if path.stem == "__init__" else path.with_suffix("")
    dotted = module.__name__ if "." in module.__name__ else path.name
    root = path.parents[dotted.count(".")]
    return Location(Path.cwd() if root.is_relative_to(sys.prefix) else root, dotted, name)


def _report(result: Result, redactor: Redactor, quiet: bool) -> JSON:
    if not quiet:
        if result.findings:
            print_findings(result.findings, redactor=redactor)
        notes = [f"Note: {note}" for note in result.notes]
        show("\n".join([*[""] * bool(result.findings), *notes, f"{result.verdict}: {result.message}"]))
    findings = findings_json(result.findings, redactor=redactor)
    return {"verdict": result.verdict, "message": result.message, "findings": findings, "notes": result.notes}


def _write_test(result: Result, location: Location | None, path: Path, quiet: bool) -> JSON:
    case, finding = shrink(result)
    source = source_of_test(result.run.incident, case, finding, location, path.parent)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8", errors="backslashreplace") as file:
            file.write(source)
    except OSError as error:
        raise Unusable(f"cannot write {path}: {error.strerror}") from None
    turns, recorded = len(case.turns) + len(case.tail), len(result.run.incident.diagnosis.entries)
    if not quiet:
        show(f"Shrunk {counted(recorded, 'exchange')} to {counted(turns, 'turn')}, and wrote {path}.")
    return {"file": str(path), "turns": turns}


def _fuzz(result: Result, redactor: Redactor, quiet: bool, **options: int | None) -> JSON:
    try:
        report, found = fuzz_outward(result, **options), []
    except AgentBug as failure:
        assert failure.report
        report, found = failure.report, failure.findings
    if not quiet:
        show(f"\n{reactions_table(report.reactions)}\n")
        print_findings(found, report.summary, redactor=redactor)
    findings = findings_json(found, redactor=redactor)
    return {"findings": findings, "runs": report.runs, "requests": report.requests, "seed": report.seed}
