"""The control API, with which tests in any language set up sessions and read what happened in them."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from stopreason.adapters.server.incoming import Incoming, refusal
from stopreason.adapters.server.session import Recording, Session, Setup
from stopreason.adapters.server.sessions import Full, Sessions
from stopreason.engine.pacing import Pace
from stopreason.protocol import documents
from stopreason.protocol.jsontext import JSON, encode
from stopreason.protocol.request import MAX_BODY_BYTES
from stopreason.protocol.response import Response
from stopreason.report import findings_json
from stopreason.report.messages import describe_all
from stopreason.scripts.files import parse_script, script_from
from stopreason.scripts.files.validation import suggestion

# The text of a cassette -> the recording. Raises `ValueError`.
type CassetteReader = Callable[[str], Recording]

# A page can send the other types to any server without asking it first.
_TYPES = ("application/json", "application/yaml", "application/x-ndjson", "application/octet-stream")
_HEADERS = [(b"content-type", b"application/json"), (b"cache-control", b"no-store")]


class _Wishes(Pace, frozen=True, forbid_unknown_fields=True):
    script: JSON | str | None = None
    cassette: JSON | list[Any] | str | None = None
    ignore: tuple[str, ...] = ()
    per_conversation: bool = False


class _Advance(msgspec.Struct, forbid_unknown_fields=True):
    advance: float


class Control:
    def __init__(self, sessions: Sessions, read_cassette: CassetteReader) -> None:
        self._sessions, self._read_cassette = sessions, read_cassette
        self._actions: dict[tuple[str, str], Callable[[Session, str], JSON]] = {
            ("PUT", "script"): lambda session, text: self._load(session, parse_script(text)),
            ("PUT", "cassette"): lambda session, text: self._load(session, read_cassette(text)),
            ("GET", "transcript"): lambda session, _: session.transcript_json(sessions.redactor(session)),
            ("GET", "findings"): lambda session, _: self._findings(session, ended=False),
            ("POST", "verify"): self._verify,
            ("POST", "clock"): self._advance,
            ("DELETE", ""): self._delete,
        }

    def answer(self, request: Incoming, session: Session | None, action: str) -> Response:
        """`session` is None for `/sessions` itself."""
        if len(request.body) > MAX_BODY_BYTES:
            return refusal(413, f"the body is larger than {MAX_BODY_BYTES // documents.MEGABYTE} MB.")
        if request.body and request.headers.get("content-type", "").partition(";")[0].strip().lower() not in _TYPES:
            return refusal(415, f"set the content-type to one of {', '.join(_TYPES)}.")
        try:
            text = documents.to_text(request.body)
            if session is None and request.method == "POST":
                return Response(201, _HEADERS, encode(self._create(text, request.headers.get("host", ""))))
            if session and (act := self._actions.get((request.method, action))):
                return Response(200, _HEADERS, encode(act(session, text)))
        except Full as error:
            return refusal(429, str(error))
        except ValueError as error:
            return refusal(400, self._sessions.redactor().text(str(error)))
        routes = ", ".join(f"{method} /sessions/ID/{name}".rstrip("/") for method, name in self._actions)
        return refusal(404, f"the control API has POST /sessions, {routes}.")

    def _create(self, text: str, host: str) -> JSON:
        usual, given = self._sessions.setup, documents.parse(text) or {}
        for key in given if type(given) is dict else ():
            if key not in _Wishes.__struct_fields__:
                hint = "it goes under `script`" if key in ("turns", "then") else None
                raise ValueError(f"{key}: unknown key; {hint or suggestion(key, _Wishes.__struct_fields__)}")
        defaults = asdict(usual.pace) | {"per_conversation": usual.per_conversation}
        wishes = msgspec.convert(defaults | given if type(given) is dict else given, _Wishes)
        pace = Pace(*(getattr(wishes, name) for name in Pace.__struct_fields__))
        setup = Setup(self._source(wishes), (*usual.ignore, *wishes.ignore), wishes.per_conversation, pace)
        name = self._sessions.create(setup).name
        return {"id": name, "url": f"http://{host}/sessions/{name}"}

    def _source(self, wishes: _Wishes) -> Any:
        script, cassette = wishes.script, wishes.cassette
        if script is not None and cassette is not None:
            raise ValueError("a session has a script or a cassette, not both")
        if script is not None:
            return parse_script(script) if isinstance(script, str) else script_from(script)
        if cassette is not None:
            return self._read_cassette(cassette if isinstance(cassette, str) else encode(cassette).decode())
        return self._sessions.setup.source

    def _load(self, session: Session, source: Any) -> JSON:
        session.load(replace(session.setup, source=source))
        return {"id": session.name}

    def _findings(self, session: Session, ended: bool) -> JSON:
        findings, redactor = session.findings(ended), self._sessions.redactor(session)
        session.read = {(finding.kind, finding.code) for finding in findings}
        return {
            "ok": not findings,
            "findings": findings_json(findings, redactor=redactor),
            "report": describe_all(findings, redactor=redactor),
        }

    def _verify(self, session: Session, _: str) -> JSON:
        session.end()
        return self._findings(session, ended=True)

    def _advance(self, session: Session, text: str) -> JSON:
        seconds = msgspec.convert(documents.parse(text), _Advance).advance
        if not 0 <= seconds <= 1e9:
            raise ValueError("`advance` is a number of seconds, from 0 to 1e9")
        session.engine.clock.advance(seconds)
        return {"id": session.name}

    def _delete(self, session: Session, _: str) -> JSON:
        if session is self._sessions.default:
            raise ValueError("the default session cannot be deleted")
        self._sessions.close(session)
        return {"id": session.name}
