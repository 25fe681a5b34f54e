"""`replay` and `assert_fixed`, for tests."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from stopreason.cassettes import Cassette, load
from stopreason.cassettes.cassette import Patterns
from stopreason.cassettes.replay import Comparison
from stopreason.cassettes.replay.diagnosis import diagnose
from stopreason.checks import Finding
from stopreason.fake import FakeClaude
from stopreason.incidents.runs import Incident
from stopreason.incidents.subject import IncidentError, Subject
from stopreason.incidents.verdicts import Result, decide
from stopreason.protocol.documents import FilePath
from stopreason.report import AgentBug
from stopreason.scripts.builders import answer


def replay(
    recording: FilePath | Cassette,
    agent: Callable[..., Any] | Sequence[str] | Subject | None = None,
    *,
    start: Callable[[], Callable[..., Any]] | None = None,
    prompt: str | None = None,
    recorded_tools: Sequence[object] = (),
    ignore: Iterable[str] = (),
    ignore_paths: Iterable[str] = (),
    ignore_patterns: Patterns = (),
    max_requests: int | None = None,
) -> Result:
    """Runs code that has changed since a recording against it, and says what became of the recorded fault.

    `agent` is a function, sync or async, that takes the recorded prompt or nothing; or a program's words. For one that
    keeps a history, give `start` instead, which makes a fresh one and returns the function. `recorded_tools` lists the
    modules, objects or dicts in which recorded results replace the tools.
    """
    if (agent is None) == (start is None) or isinstance(agent, str):
        raise TypeError("replay takes a function, a list of a program's words, or start=")
    cassette = recording if isinstance(recording, Cassette) else load(recording)
    if not cassette.exchanges:
        raise IncidentError("the recording has no exchanges")
    if isinstance(agent, Subject):
        subject = agent
    elif isinstance(agent, Sequence):
        subject = Subject(words=agent)
    else:
        subject = Subject(start or (lambda: agent))  # type: ignore[arg-type,return-value]
    if recorded_tools:
        subject.holders = lambda: recorded_tools
    diagnosis = diagnose(cassette, [ignore] if isinstance(ignore, str) else list(ignore))
    incident = Incident(diagnosis, subject, Comparison(ignore_paths, ignore_patterns), prompt, max_requests)
    if subject.holders:
        if subject.start is None:
            raise IncidentError("recorded results cannot replace the tools of a separate program")
        # Looking for the tools completes lazy imports, and a module may call the API as it loads.
        fake = FakeClaude(max_requests=100).script(then=answer()).open()
        try:
            with incident.tools().replacing(*subject.holders()):
                pass
        except LookupError as error:
            raise IncidentError(f"{error}. The real tool would run, so nothing was replayed.") from None
        finally:
            fake.close()
    result = decide(incident)
    if recorded_tools and incident.warning:
        warnings.warn(incident.warning, skip_file_prefixes=(__file__.removesuffix(".py"),))  # a test shows no notes
    return result


def assert_fixed(recording: FilePath | Cassette, agent: Any = None, **options: Any) -> Result:
    """Raises `AgentBug` unless the verdict is `fixed` or `followed`. The arguments are those of `replay`."""
    __tracebackhide__ = True
    result = replay(recording, agent, **options)
    if not result.ok:
        findings = result.findings or [Finding(result.verdict, result.message, transcript=result.transcript)]
        footer = [f"{result.verdict}: {result.message}"] * bool(result.findings) + result.notes
        raise AgentBug(findings, "\n".join(footer), redactor=result.run.incident.diagnosis.cassette.redactor())
    return result
