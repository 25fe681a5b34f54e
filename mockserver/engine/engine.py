"""The fake API: every endpoint, and the path of one Messages request through rules, script and delivery."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from threading import RLock

from stopreason.engine.admission import Admission
from stopreason.engine.batches import MAX_BATCH_BYTES, BadBatch, Batches
from stopreason.engine.budget import LAST_WARNINGS, Budget
from stopreason.engine.catalogue import models_endpoint
from stopreason.engine.clock import Clock
from stopreason.engine.clouds import PLATFORM_RULES, in_bedrock_framing, translate
from stopreason.engine.composer import Composer
from stopreason.engine.delivery import deliver, deliver_error, error_response, json_response
from stopreason.engine.expectations import unmet_expectations
from stopreason.engine.player import NoTurn, Player, ScriptPlayer
from stopreason.engine.sent import Sent
from stopreason.engine.threads import Threads
from stopreason.protocol.clouds import CloudRoute, cloud_route
from stopreason.protocol.errors import error_object
from stopreason.protocol.events import StreamWriter
from stopreason.protocol.jsontext import JSON, encode
from stopreason.protocol.request import Request
from stopreason.protocol.response import Response, Wait
from stopreason.rules import Violation, violation
from stopreason.scripts.builders import answer
from stopreason.scripts.script import as_turn
from stopreason.scripts.turn import Turn
from stopreason.scripts.view import RequestView
from stopreason.transcript import Exchange, Transcript, Verdict
from stopreason.usage import input_tokens

_ANSWERED = {"/v1/messages": "messages", "/v1/messages/count_tokens": "count_tokens"}

# Refusals that are part of the protocol: a correct client gets them, and recovers by sending the whole history.
_ROUTINE = ("thread-not-found", "thread-already-continued", "thread-continue-in-flight", "thread-unsupported-feature")


class Engine:
    """Safe to call from several threads."""

    def __init__(
        self,
        player: Player | None = None,
        *,
        ignore: Iterable[str] = (),
        budget: Budget | None = None,
        clock: Clock | None = None,
        transcript: Transcript | None = None,
    ) -> None:
        self.player: Player = player or ScriptPlayer()
        self.budget = budget or Budget()
        self.clock = clock or Clock()
        self.transcript = Transcript() if transcript is None else transcript
        self.lock = RLock()
        # A replay knows what the real API made of a request. Where this returns True, the rules' objection is dropped.
        self.overrule: Callable[[Exchange, Violation], bool] | None = None
        sent, self._threads = Sent(), Threads()
        self._admission = Admission(sent, self._threads, self.clock)
        self._composer = Composer(sent)
        self._batches, self._writer = Batches(), StreamWriter()
        self._count = 0
        self.waive(ignore)

    @property
    def ignored(self) -> frozenset[str]:
        return self._admission.ignored

    def waive(self, rules: Iterable[str]) -> None:
        self._admission.waive(rules)

    def handle(self, method: str, target: str, headers: Mapping[str, str], body: bytes, base: str = "") -> Response:
        """`target` is the path and query below the URL `base`. Header names are in lower case."""
        path, _, query = target.partition("?")
        with self.lock:
            if path.startswith("/anthropic/v1/"):  # Foundry, and Bedrock's Messages endpoint
                path, base = path.removeprefix("/anthropic"), f"{base}/anthropic"
                self.waive(PLATFORM_RULES)
            if method == "POST" and path in _ANSWERED:
                return self._answer(self._open(_ANSWERED[path]), headers, body)
            response = None
            if path.startswith(("/v1/messages", "/v1/models")):
                route = path.removeprefix("/v1/")
                if refusal := self._admission.admit_headers(headers):
                    return self._refuse(self._open(route), refusal)
                response = self._other_endpoint(method, route, query, headers, body, base)
            elif method == "POST" and (cloud := cloud_route(path)):
                response = self._answer_cloud(cloud, headers, body)
            if response is None and method == "POST" and _is_a_slip(path) and "path-unknown" not in self.ignored:
                response = self._refuse(self._open(path), violation("path-unknown"))
        return response or _not_simulated(method, path)

    def _answer_cloud(self, route: CloudRoute, headers: Mapping[str, str], body: bytes) -> Response:
        self.waive(PLATFORM_RULES)
        exchange = self._open("count_tokens" if route.counts_tokens else "messages")
        exchange.platform = route.platform
        response = self._answer(exchange, *translate(route, headers, body))
        return in_bedrock_framing(route, response) if route.platform == "bedrock" else response

    def _other_endpoint(
        self, method: str, route: str, query: str, headers: Mapping[str, str], body: bytes, base: str
    ) -> Response | None:
        if method == "GET" and route.partition("/")[0] == "models":
            return models_endpoint(route.partition("/")[2], query, "model-retired" in self.ignored)
        if (method, route) == ("POST", "messages/batches"):
            if len(body) > MAX_BATCH_BYTES:
                return self._refuse(self._open(route), violation("request-too-large"))
            try:
                return self._batches.create(body, partial(self._answer_in_batch, headers), base)
            except BadBatch as error:
                return self._decline(self._open(route), Verdict("invalid", str(error)), str(error))
        if route.startswith("messages/batches"):
            return self._batches.handle(method, route.removeprefix("messages/batches"), query, base)
        if route == "messages":
            refusal = {"type": "error", "error": error_object(405, "Method Not Allowed")}
            return Response(405, [(b"content-type", b"application/json")], encode(refusal))
        return None

    def _answer_in_batch(self, headers: Mapping[str, str], params: JSON) -> Exchange:
        exchange = self._open("batch")
        self._answer(exchange, headers, encode(params))
        return exchange

    def _open(self, endpoint: str) -> Exchange:
        # Token counts are kept out of the numbering unless they are refused.
        if endpoint == "count_tokens":
            return Exchange(0, endpoint=endpoint)
        self._count += 1
        exchange = Exchange(self._count, endpoint=endpoint)
        self.transcript.add(exchange)
        return exchange

    def _answer(self, exchange: Exchange, headers: Mapping[str, str], body: bytes) -> Response:
        retry = headers.get("x-stainless-retry-count", "0")
        if retry != "0" and retry.isdecimal() and len(retry) < 10:
            exchange.retry = int(retry)
        refusal = self._admission.admit(exchange, headers, body)
        request = exchange.request
        if exchange.endpoint == "count_tokens" and request and not refusal:
            return json_response({"input_tokens": input_tokens(request)}, "count_tokens")
        if refusal and request and self.overrule and exchange.number and self.overrule(exchange, refusal):
            refusal = None
        budget = self.budget
        budget.spend(exchange)
        if budget.over == 1:
            exchange.verdicts += (budget.verdict(),)
        elif budget.over:
            response = self._decline(exchange, None, f"stopreason: {budget.verdict().message}")
            response.halt = budget.over > 1 + LAST_WARNINGS
            return response
        if refusal or request is None:
            assert refusal
            budget.note_round(request, None)
            return self._refuse(exchange, refusal)
        try:
            turn = answer() if budget.over else self._turn(exchange, request)
        except NoTurn as missing:
            budget.note_round(request, None, whatever_is_asked=True)
            return self._decline(exchange, missing.verdict, f"stopreason: {missing.verdict.kind}: {missing}")
        budget.note_round(request, turn)
        exchange.turn = turn
        try:
            response = self._reply(exchange, request, turn)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            # A raw block can have any shape. Raised, this would reach the agent as a connection error to swallow.
            message = f"{turn!r} cannot be made into a reply to request {exchange.number}: {error!r}"
            exchange.message, exchange.delivered = None, False
            return self._decline(
                exchange, Verdict("script", message, "Check its raw blocks."), f"stopreason: {message}"
            )
        if exchange.verdicts or exchange.violation:
            response.blame = exchange.blame
        return response

    def _turn(self, exchange: Exchange, request: Request) -> Turn:
        try:
            turn = self.player.turn_for(request)
            while True:
                if turn.expectations:
                    exchange.verdicts += tuple(unmet_expectations(turn, request, exchange.number))
                if turn.compute is None:
                    return turn
                turn = self._compute(turn, request)
        except NoTurn, KeyboardInterrupt:
            raise
        except BaseException as error:  # from the test's own function, `pytest.fail` too; the agent might swallow it
            message = f"the script raised {type(error).__name__} at request {exchange.number}: {error}"
            raise NoTurn(Verdict("script", message, "Correct the function in the script.")) from error

    def _compute(self, turn: Turn, request: Request) -> Turn:
        assert turn.compute
        # The function may wait for another request, to make two of them overlap.
        self.lock.release()
        try:
            return turn.applied_to(as_turn(turn.compute(RequestView(request))))
        finally:
            self.lock.acquire()

    def _reply(self, exchange: Exchange, request: Request, turn: Turn) -> Response:
        if turn.error:
            return deliver_error(exchange, turn, turn.error)
        message = exchange.message = self._composer.compose(exchange, request, turn, self.clock.now())
        response = deliver(exchange, turn, message, self._writer)
        if "thread" in request.settings.data and request.settings.data["thread"] and exchange.sent:
            self._threads.begin(exchange.sent)
            response.finish = partial(self._store_thread, exchange)
            if not any(isinstance(step, Wait) for step in response.steps or ()):
                response.finish(True)
                response.finish = None
        return response

    def _store_thread(self, exchange: Exchange, heard_out: bool) -> None:
        assert exchange.sent and exchange.request
        whole = heard_out and exchange.delivered and exchange.fault is None
        with self.lock:
            self._threads.end(exchange.sent, exchange.request, exchange.message if whole else None, self.clock.now())

    def _refuse(self, exchange: Exchange, refusal: Violation) -> Response:
        if refusal.rule not in _ROUTINE:
            exchange.violation = refusal
        return self._fail(
            exchange, refusal.status, error_object(refusal.status, refusal.message, None, refusal.details)
        )

    def _decline(self, exchange: Exchange, verdict: Verdict | None, message: str) -> Response:
        if verdict:
            exchange.verdicts += (verdict,)
        return self._fail(exchange, 400, error_object(400, message))

    def _fail(self, exchange: Exchange, status: int, error: JSON) -> Response:
        if not exchange.number:
            self._count += 1
            exchange.number = self._count
            self.transcript.add(exchange)
        exchange.status, exchange.error = status, error
        response = error_response(status, error, exchange.number)
        response.blame = exchange.blame
        return response


def _is_a_slip(path: str) -> bool:
    """A path that was meant to be `/v1/messages`, as with a base URL that already ends in `/v1`."""
    return re.fullmatch(r"/*(v\d/+){0,3}messages?/*", path) is not None


def _not_simulated(method: str, path: str) -> Response:
    message = f"stopreason: {method} {path} is not simulated. It serves messages, count_tokens, batches and models."
    return error_response(404, error_object(404, message), path)
