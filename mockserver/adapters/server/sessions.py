"""All the sessions of a server, the credentials that they have seen, and the findings that decide its exit status."""

import os
import time
from functools import lru_cache

from msgspec import Struct

from stopreason.adapters.server.session import Recording, Session, Setup
from stopreason.protocol.jsontext import JSON
lazy from stopreason.protocol.redaction import Redactor
lazy from stopreason.report import describe, findings_json

DEFAULT = "default"
MOST_SESSIONS = 1000
IDLE_SECONDS = 300  # after which a session may have to make room for a new one

_MOST_REPORTED = 100  # past this, only a finding of a new kind is added
_MOST_SECRETS = 400


class Full(Exception):
    """There is no room for another session."""


class Reported(Struct, frozen=True):
    """A finding in words and as data, redacted, and free of its transcript."""

    text: str
    data: JSON


class Sessions:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.default = Session(DEFAULT, setup)
        self.open = {DEFAULT: self.default}
        self.created = 0
        self._ended_requests = 0
        self._unread: dict[tuple[str, str], Reported] = {}
        self._secrets: tuple[str, ...] = ()

    @property
    def requests(self) -> int:
        return self._ended_requests + sum(session.journal.total for session in self.open.values())

    def create(self, setup: Setup) -> Session:
        if len(self.open) > MOST_SESSIONS:
            idlest = min((each for each in self.open.values() if each is not self.default), key=lambda s: s.used_at)
            if time.monotonic() - idlest.used_at < IDLE_SECONDS:
                raise Full(f"{MOST_SESSIONS:,} sessions are in use; delete each one when its test is over.")
            self.close(idlest)
        session = Session(os.urandom(12).hex(), setup)
        self.open[session.name] = session
        self.created += 1
        return session

    def close(self, session: Session) -> None:
        """Findings that the session's client never read become the server's."""
        # Where tests have sessions of their own, the default one's script is only their template.
        if session is not self.default or session.journal.total or not self.created:
            session.end()
        self._report(session)
        self._ended_requests += session.journal.total
        del self.open[session.name]

    def close_all(self) -> list[Reported]:
        for session in list(self.open.values()):
            self.close(session)
        return list(self._unread.values())

    def learn(self, secrets: frozenset[str]) -> None:
        if new := secrets.difference(self._secrets):
            self._secrets = (*self._secrets, *new)[-_MOST_SECRETS:]

    def redactor(self, session: Session | None = None) -> Redactor:
        """May be called from any thread."""
        redactor = _redactor(self._secrets)
        source = session and session.setup.source
        return redactor.knowing(source.secrets) if isinstance(source, Recording) else redactor

    def _report(self, session: Session) -> None:
        for finding in session.findings():
            key = (finding.kind, finding.code)
            has_room = len(self._unread) < _MOST_REPORTED or all(kind != finding.kind for kind, _ in self._unread)
            is_read = key in session.read and session is not self.default
            if has_room and not is_read and key not in self._unread:
                redactor = self.redactor(session)
                data = findings_json([finding], redactor=redactor)[0] | {"session": session.name}
                self._unread[key] = Reported(describe(finding, redactor=redactor), data)


@lru_cache(maxsize=1)
def _redactor(secrets: tuple[str, ...]) -> Redactor:
    return Redactor(secrets=secrets)
