"""A whole HTTP request, and its way into an engine."""

from collections.abc import Callable

from msgspec import Struct

from stopreason.engine import Engine
from stopreason.engine.delivery import error_response
from stopreason.protocol.errors import error_object
from stopreason.protocol.response import Response
from stopreason.transcript import Verdict

# As a response's last header, it has the connection closed afterwards.
CLOSE = (b"connection", b"close")


class Incoming(Struct, gc=False):
    method: str
    target: str  # the path and query, as sent
    headers: dict[str, str]  # named in lower case
    body: bytes
    port: int  # that it came in on


type Handler = Callable[[Incoming], Response]


def forward(engine: Engine, request: Incoming, prefix: str = "") -> Response:
    """`prefix` is the start of the path, which chose the engine."""
    target = request.target[len(prefix) :]
    if target.startswith(("/messages", "/models")):  # some clients expect `/v1` to be part of their base URL
        target = f"/v1{target}"
    headers = request.headers
    try:
        return engine.handle(request.method, target, headers, request.body, f"http://{headers.get('host')}{prefix}")
    except Exception as error:
        # An agent may swallow the error, and the run must not pass on a request that was never judged.
        message = f"stopreason itself failed on a request, with {type(error).__name__}: {error}"
        if not any(verdict.kind == "internal" for verdict in engine.transcript.verdicts):
            engine.transcript.verdicts.append(Verdict("internal", message, "Report this as a bug in stopreason."))
        return error_response(500, error_object(500, message), 0)


def refusal(status: int, message: str) -> Response:
    """An error of the server's own, in the API's envelope."""
    return error_response(status, error_object(status, f"stopreason: {message}"), 0)
