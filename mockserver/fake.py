"""`FakeClaude`: an engine, the adapters that lead to it, and the verdict at the end."""

import os
from collections.abc import Iterable
from dataclasses import replace
from importlib import import_module
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from stopreason.adapters.clients import httpx_libraries
from stopreason.adapters.environment import fake_environment
from stopreason.adapters.interception import Interception
from stopreason.adapters.loopback import loopback
from stopreason.adapters.transport import InProcess, Stopped, explicit_transport
from stopreason.checks import Finding, check
from stopreason.engine import Budget, Engine, Player, ScriptPlayer
from stopreason.report import AgentBug, ScriptError
from stopreason.scripts.script import Script, Turns
from stopreason.transcript import Transcript, Verdict
lazy from stopreason.adapters.routers import Mounted

if TYPE_CHECKING:
    import respx

    from stopreason.cassettes import Cassette


class FakeClaude:
    """Inside `with`, every call that this process or a child makes to the API comes here instead.

    `ignore` waives rules by id. A loop that is still asking after `max_requests` is stopped as a runaway. `hosts` are
    further base URLs to intercept, such as a gateway's. With `real_time`, delays and back-off really take their time.
    """

    def __init__(
        self,
        *,
        ignore: Iterable[str] = (),
        max_requests: int | None = None,
        hosts: Iterable[str] = (),
        real_time: bool = False,
        player: Player | None = None,
    ) -> None:
        self.engine = Engine(player, ignore=ignore, budget=Budget(max_requests))
        self._target = InProcess(self.engine, real_time=real_time)
        self.hosts = hosts
        self._interception: Interception | None = None
        self._scripts: list[Script] = []
        self._verified: set[int] = set()

    def script(self, *turns: Turns | Script, then: Turns | None = None, **options: Any) -> Self:
        """Adds turns to those still to come. `then` answers everything after them. `options` are `Script`'s."""
        if len(turns) == 1 and isinstance(given := turns[0], Script):
            options = {"max_requests": given.max_requests, "checks": given.checks, "ignore": given.ignore} | options
            script = Script(given.turns, then=given.then if then is None else then, **options)
        else:
            script = Script(*turns, then=then, **options)  # type: ignore[arg-type]
        with self.engine.lock:
            if not isinstance(self.engine.player, ScriptPlayer):
                raise RuntimeError("this fake is replaying a recording, so it cannot take a script too")
            self.engine.waive(script.ignore)
            self.engine.player.extend(script)
            self._scripts.append(script)
            if script.max_requests is not None:
                self.engine.budget = Budget(script.max_requests)
        return self

    def replay(self, recording: str | os.PathLike[str] | Cassette, **options: Any) -> Any:
        """Answers from a recording, and fails on a request that differs from the recorded one."""
        return import_module("stopreason.cassettes.replay").start(self, recording, **options)

    def ignore(self, *rules: str) -> Self:
        """Waives rules by id."""
        with self.engine.lock:
            self.engine.waive(rules)
        return self

    def advance(self, seconds: float) -> None:
        """Moves the clock that cache entries and threads expire by."""
        if not seconds >= 0:
            raise ValueError(f"the clock cannot advance by {seconds!r} seconds")
        self.engine.clock.advance(seconds)

    @property
    def transcript(self) -> Transcript:
        return self.engine.transcript

    @property
    def url(self) -> str:
        """The base URL of this fake on loopback. Calls to it always go over the socket."""
        return loopback().url_of(self.engine)

    def transport(self, library: str | None = None) -> Any:
        """A transport for a sync or async client of "httpx" or "httpx2"; by default, the newer one installed."""
        return explicit_transport(import_module(library) if library else httpx_libraries()[-1], self._target)

    def mount(self, router: respx.Router) -> respx.Route:
        """Adds the fake to a respx router, after its other routes. It then logs the SDK's calls, on httpx2 too."""
        if self._interception is None:
            raise RuntimeError("mount the fake while it is active: respx alone lets httpx2 clients reach the real API")
        mounted = self._interception.target = Mounted(router, self._target, self._interception.hosts.base_of)
        return mounted.route

    def findings(self, returned: bool = True) -> list[Finding]:
        """The faults so far. Unused turns are not among them until `verify`. `returned`: the agent did not raise."""
        with self.engine.lock:
            exchanges = [exchange for exchange in self.transcript.exchanges if exchange.number not in self._verified]
            unverified = Transcript(exchanges)
            unverified.verdicts = list(self.transcript.verdicts)
        found = check(unverified, [name for script in self._scripts for name in script.checks], returned)
        return [replace(finding, transcript=self.transcript, script=self._played(finding)) for finding in found]

    def verify(self, error: BaseException | None = None) -> None:
        """Raises for the faults since the last call. `error` is what the test raised, if anything."""
        __tracebackhide__ = True
        with self.engine.lock:
            leftovers = self.engine.player.leftovers()
            findings = self.findings(error is None)
            if not findings:
                # Turns are left unused whenever anything else goes wrong, so they are news only on their own.
                self.transcript.verdicts += leftovers if error is None else ()
                findings = self.findings(error is None) if self.transcript.verdicts else []
            self._verified.update(exchange.number for exchange in self.transcript.exchanges)
            self.transcript.verdicts.clear()
        if findings:
            mistakes = [finding for finding in findings if finding.kind == "script"]
            failure = ScriptError(mistakes) if mistakes else AgentBug(findings)
            raise failure from (None if isinstance(error, Stopped) else error)

    def _played(self, finding: Finding) -> Script | None:
        """The turns that led to a finding."""
        if finding.kind == "runaway" and len(self._scripts) == 1:
            return self._scripts[0]
        if finding.exchange is None or finding.kind in ("script", "exhausted") or not self._scripts:
            return None
        before = (exchange for exchange in self.transcript.exchanges if exchange.number <= finding.exchange)
        played, last = [exchange.turn for exchange in before if exchange.turn], self._scripts[-1]
        return Script(played, checks=last.checks, ignore=last.ignore)

    def open(self) -> Self:
        """Starts intercepting. Prefer `with`, which also verifies."""
        if self._interception:
            raise RuntimeError("this fake is already active")
        server = loopback()
        interception = Interception(
            self._target,
            environment=fake_environment(server.ambient_url),
            hosts=self.hosts,
            loopback=server.ambient_url,
            escaped=self._escaped,
            skip_wait=None if self._target.real_time else self.engine.clock.advance,
        )
        interception.open()
        self._interception = interception
        server.engines.append(self.engine)
        return self

    def close(self) -> None:
        """Stops intercepting, without verifying."""
        if interception := self._interception:
            self._interception = None
            interception.close()
            loopback().release(self.engine)
            self._target.close()

    def replaced_variables(self) -> dict[str, tuple[str | None, str]]:
        """Each environment variable that this fake has changed, with its value before and now."""
        before = self._interception.environment_before if self._interception else {}
        return {name: (value, os.environ[name]) for name, value in before.items() if os.environ[name] != value}

    def _escaped(self, host: str) -> None:
        message = f"a client that cannot be redirected tried to connect to {host}, and was blocked."
        self.transcript.verdicts.append(Verdict("escape", message, "Point it at $ANTHROPIC_BASE_URL or claude.url."))

    def __enter__(self) -> Self:
        return self.open()

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        __tracebackhide__ = True
        self.close()
        if is_outcome(error):
            self.verify(error)

    async def __aenter__(self) -> Self:
        return self.open()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        __tracebackhide__ = True
        self.__exit__(kind, error, traceback)


def is_outcome(error: BaseException | None) -> bool:
    """False for Ctrl-C, a skipped test and the like, which no verdict should hide."""
    if isinstance(error, BaseExceptionGroup):
        return all(map(is_outcome, error.exceptions))
    # `pytest.fail` raises a BaseException of that name; this module is also used without pytest.
    return error is None or isinstance(error, Exception | Stopped) or type(error).__name__ == "Failed"
