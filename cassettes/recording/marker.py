"""`@pytest.mark.cassette`: the path for a test, and whether the test passed."""

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any

import pytest

from stopreason.cassettes.recording.modes import Mode, failed_path, inserted
from stopreason.fake import FakeClaude

_LONGEST_NAME = 100


@contextmanager
def for_test(request: pytest.FixtureRequest, fake: FakeClaude, marker: pytest.Mark, mode: Mode) -> Iterator[None]:
    """Markers on the module, the class and the test add up, and the closest wins."""
    __tracebackhide__ = True
    item = request.node
    if len(marker.args) > 1:
        raise TypeError("pytest.mark.cassette takes one path; give its other options by name")
    options: dict[str, Any] = {}
    for each in reversed(list(item.iter_markers(marker.name))):
        options |= dict(zip(["path"], each.args, strict=False), **each.kwargs)
    path = item.path.parent / (options.pop("path", None) or Path("cassettes", item.path.stem, _file_name(item)))
    mode, outcome = options.pop("mode", mode), _Outcome(item.nodeid, path)

    def command(mode: Mode) -> str:
        test = str(request.config.cwd_relative_nodeid(item.nodeid))
        return f"`pytest {shlex.quote(test)} --stopreason-record={mode}`"

    with inserted(fake, path, mode, command, passed=outcome.passed, **options) as recording:
        if not recording:
            yield
            return
        request.config.pluginmanager.register(outcome)
        try:
            yield
        finally:
            request.config.pluginmanager.unregister(outcome)


def _file_name(item: pytest.Item) -> str:
    """`Class.test[parameters].jsonl`. A name that some file system could not hold, or tell apart, gets a hash."""
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    name = ".".join([*classes, item.name])
    safe = re.sub(r"[^\w.\[\]=+,-]", "-", name, flags=re.ASCII)[:_LONGEST_NAME]
    parameters = item.name.partition("[")[2]
    if safe != name or parameters != parameters.lower():
        safe += f"-{sha256(name.encode(errors='backslashreplace')).hexdigest()[:8]}"
    return f"{safe}.jsonl"


class _Outcome:
    """A plugin, because a fixture is not told how its test went."""

    def __init__(self, nodeid: str, path: Path) -> None:
        self._nodeid, self._path = nodeid, path
        self._ran = self._failed = False

    def passed(self) -> bool:
        return self._ran and not self._failed

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.nodeid != self._nodeid:
            return
        self._ran |= report.when == "call" and (report.passed or hasattr(report, "wasxfail"))
        if report.failed:
            self._failed = True
            note = f"The cassette is left as it was. Whatever this run recorded is in {failed_path(self._path)}."
            report.sections.append(("stopreason", note))
