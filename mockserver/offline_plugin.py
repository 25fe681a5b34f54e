"""`--stopreason-offline`: a test that calls the real API is blocked, and fails."""

from collections.abc import Generator

import pytest

from stopreason.adapters.offline import OfflineGuard


class OfflinePlugin:
    def __init__(self, config: pytest.Config) -> None:
        self._recording = config.getoption("stopreason_record") != "none"
        self._guard = OfflineGuard()
        self._guard.open()
        config.add_cleanup(self._guard.close)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        # Not sooner: xdist's controller, which collects nothing, must start its workers with the real environment.
        self._guard.enforce(True)
        report = yield
        self._fail_if_online(report)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._guard.enforce(not (self._recording and item.get_closest_marker("cassette")))

    # Fixtures change the environment as they come and go.
    pytest_runtest_call = pytest_runtest_setup

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        self._fail_if_online(report)
        return report

    def _fail_if_online(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        if attempts := self._guard.take_attempts():
            earlier = f"\n\n{report.longreprtext}" if report.failed else ""
            report.outcome = "failed"
            report.longrepr = (
                f"{report.nodeid} called the real Anthropic API ({', '.join(attempts)}), and was blocked.\n"
                f"Fix: give it the `claude` fixture or a cassette.{earlier}"
            )
            vars(report).pop("wasxfail", None)
