"""A shrunk incident as a pytest file. Whatever came from the recording is written as a literal."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from stopreason.checks import Finding
from stopreason.incidents.runs import Incident
from stopreason.incidents.shrinking import Case
from stopreason.scripts.source import expression
from stopreason.strategies.write_up import builders_in

_LINE = 100


@dataclass(frozen=True)
class Location:
    """Where a function is: `module` is found from the folder `root`."""

    root: Path
    module: str
    name: str


def source_of_test(incident: Incident, case: Case, finding: Finding, location: Location | None, folder: Path) -> str:
    """`folder` is the one that the file will be in. Without a location, the subject is a program."""
    script = _script(case)
    imports = [f"from stopreason import {', '.join(sorted({*builders_in(script), 'fuzz'}))}"]
    if location is None:
        imports.append("from stopreason.strategies import Command")
        standard, setup = "from pathlib import Path", ""
        agent = expression("Command", list(incident.subject.words), prompt=case.prompts[0])
        first = f"monkeypatch.chdir({_relative(Path.cwd(), folder)})"
    else:
        errors = "RecordedToolError, " if any(failed for given in case.results.values() for _, failed in given) else ""
        imports += [f"from stopreason.cassettes.replay import {errors}RecordedTools"] if case.results else []
        imports += ["from stopreason.strategies import conversation"] if case.prompts[1:] else []
        standard, setup = "import importlib\nfrom pathlib import Path", _start(incident, case, location)
        prompts = ", ".join(map(_literal, case.prompts))
        agent = f"conversation(start, {prompts})" if case.prompts[1:] else f"lambda: start()({prompts})"
        first = f"monkeypatch.syspath_prepend({_relative(location.root, folder)})"
    waived, listed = sorted(incident.diagnosis.waived), "\n".join(imports)
    avoid = f", avoid={_literal(incident.limits.avoid)}" if incident.limits.avoid else ""
    return (
        f'"""An incident of the kind `{finding.kind}`, shrunk by `stopreason replay --shrink`."""\n\n'
        f"{standard}\n\n{listed}\n\n\n{setup}"
        f"def test_{finding.kind.replace('-', '_')}(monkeypatch):\n"
        f"    {first}\n"
        f"    script = {script}\n"
        f"    fuzz({agent}, only=script, ignore={_literal(waived)}{avoid})\n"
    )


def _start(incident: Incident, case: Case, location: Location) -> str:
    subject, parameter = incident.subject, incident.subject.parameter
    module = expression("importlib.import_module", location.module)
    lines = [
        f"agent = importlib.reload({module})  # it keeps its history" if subject.keeps_history else f"agent = {module}"
    ]
    function = f"agent.{location.name}"
    if case.results:
        results = [f"{_literal(name)}: [{', '.join(map(_result, given))}]" for name, given in case.results.items()]
        lines.append(f"tools = RecordedTools.giving({{{', '.join(results)}}})")
        function = f"tools.around({function}, agent)"
    if parameter is None or parameter.kind == parameter.KEYWORD_ONLY:
        function = f"lambda prompt: {function}({f'{parameter.name}=prompt' if parameter else ''})"
    return "def start():\n" + "".join(f"    {line}\n" for line in (*lines, f"return {function}")) + "\n\n"


def _script(case: Case) -> str:
    source = repr(case.script)
    if len(source) <= _LINE:
        return source
    options = repr(replace(case, turns=()).script).removeprefix("Script(").removesuffix(")")
    arguments = filter(None, [*map(repr, case.turns), options])
    return "Script(\n" + "".join(f"        {argument},\n" for argument in arguments) + "    )"


def _result(given: tuple[object, bool]) -> str:
    result, failed = given
    return f"RecordedToolError({_literal(result)})" if failed else _literal(result)


def _literal(value: object) -> str:
    return expression("", [value])[2:-2]


def _relative(path: Path, folder: Path) -> str:
    steps = Path(os.path.relpath(path.resolve(), folder.resolve())).parts
    up = steps.count("..")
    return f"Path(__file__).parents[{up}]" + (f" / {_literal('/'.join(steps[up:]))}" if steps[up:] else "")
