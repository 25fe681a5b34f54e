"""`--stopreason-report`: one page for a whole pytest run, however many xdist workers it had."""

import json
from collections.abc import Generator, Iterator

import pytest

from stopreason.fake import FakeClaude
from stopreason.protocol.jsontext import JSON
from stopreason.protocol.redaction import Redactor
from stopreason.report.failure import Failure
from stopreason.report.page import page_html, save
from stopreason.report.page.content import page_content
from stopreason.report.page.merging import merged
from stopreason.report.publishing import Result, listeners
from stopreason.report.text import clip, counted

# xdist carries any plain attribute of a test report from the worker to the controller.
_ATTRIBUTE = "stopreason_pages"


class ReportPlugin:
    def __init__(self, config: pytest.Config, path: str) -> None:
        self._path = config.invocation_params.dir / path
        if self._path.is_dir():
            raise pytest.UsageError(f"--stopreason-report takes a file, and {path} is a directory")
        self._is_worker = hasattr(config, "workerinput")
        self._published: list[Result] = []
        self._pages: list[tuple[str, JSON]] = []
        self._tests: set[str] = set()
        self._failed: set[str] = set()
        self._summary = ""
        listeners.append(self._published.append)

    def pytest_unconfigure(self) -> None:
        listeners.remove(self._published.append)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        results = self._published.copy()
        self._published.clear()
        if report.failed:
            results += _results_of_failure(item, call, results)
        if results:
            setattr(report, _ATTRIBUTE, json.dumps([page_content(result) for result in results]))
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._is_worker:
            return
        test = _shown(report.nodeid)
        self._tests.add(test)
        if report.failed:
            self._failed.add(test)
        self._pages += [(test, page) for page in json.loads(vars(report).pop(_ATTRIBUTE, "[]"))]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._failed.add(_shown(report.nodeid))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._is_worker:
            return
        content = merged(clip(session.config.rootpath.name, 200) or "pytest", self._pages)
        explained = {test for finding in content["findings"] for test in finding["tests"]}
        content["failed"] = sorted(self._failed - explained)
        content["notes"] = [f"{counted(len(self._tests), 'test')} ran, and {len(self._failed):,} failed."]
        content["notes"] += [f"Failed with no finding: {test}" for test in content["failed"]]
        try:
            save(self._path, _as_json(content) if self._path.suffix.lower() == ".json" else page_html(content))
            self._summary = f"stopreason report, with {counted(len(content['findings']), 'finding')}: {self._path}"
        except OSError as error:
            self._summary = f"stopreason cannot write {self._path}: {error.strerror}"
            session.exitstatus = session.exitstatus or pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._summary:
            terminalreporter.write_sep("-", self._summary)


def _shown(test: str) -> str:
    return clip(Redactor().text(test), 400)


def _results_of_failure(item: pytest.Item, call: pytest.CallInfo[None], published: list[Result]) -> list[Result]:
    """What a failed test has to show, less what it has published already."""
    known = {(finding.kind, finding.message) for result in published for finding in result.findings}
    failures = list(_failures(call.excinfo.value if call.excinfo else None))
    results = []
    for failure in failures:
        if news := tuple(finding for finding in failure.findings if (finding.kind, finding.message) not in known):
            reactions = failure.reactions if len(news) == len(failure.findings) else []
            results.append(Result("", news, tuple(reactions), redactor=failure.redactor))
    fake = (getattr(item, "funcargs", None) or {}).get("claude")
    if not failures and isinstance(fake, FakeClaude) and fake.transcript.exchanges and call.when == "call":
        results.append(Result("", transcript=fake.transcript))
    return results


def _failures(error: BaseException | None) -> Iterator[Failure]:
    """Ours, also where they are the cause of another exception, or in a group."""
    waiting, seen = [error], set()
    while waiting:
        if (error := waiting.pop()) is None or id(error) in seen:
            continue
        seen.add(id(error))
        if isinstance(error, Failure):
            yield error
        waiting += [error.__cause__, *(error.exceptions if isinstance(error, BaseExceptionGroup) else ())]


def _as_json(content: JSON) -> str:
    for_the_page = ("evidence", "conversation")
    findings = [{key: finding[key] for key in finding if key not in for_the_page} for finding in content["findings"]]
    return json.dumps({"findings": findings, "reactions": content["reactions"], "failed": content["failed"]}, indent=1)
