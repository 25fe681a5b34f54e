"""Requests in Bedrock's and Vertex's form, and responses in Bedrock's framing."""

import base64
import struct
import zlib
from collections.abc import Mapping

from stopreason.protocol.clouds import CloudRoute
from stopreason.protocol.jsontext import JSON, BadJSON, decode, encode
from stopreason.protocol.response import Response, Step
from stopreason.protocol.sse import events

# Each platform keeps its own list of models, with its own names and retirement dates.
PLATFORM_RULES = frozenset({"model-retired", "model-unknown"})

_AWS_ERRORS = {
    400: "ValidationException",
    401: "UnrecognizedClientException",
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    408: "ModelTimeoutException",
    413: "ValidationException",
    429: "ThrottlingException",
    503: "ServiceUnavailableException",
    529: "ServiceUnavailableException",
}
_AWS_STREAM_ERRORS = {"rate_limit_error": "throttlingException", "overloaded_error": "serviceUnavailableException"}


def translate(route: CloudRoute, headers: Mapping[str, str], body: bytes) -> tuple[dict[str, str], bytes]:
    """The headers and body that the first-party API would have got. A body that is not an object is left as it is."""
    translated = {**headers, "anthropic-version": "2023-06-01"}
    try:
        fields = decode(body)
        if route.counts_tokens and route.platform == "bedrock":
            fields = decode(base64.b64decode(fields["input"]["invokeModel"]["body"]))
            fields.pop("max_tokens", None)
        betas = [*fields.get("anthropic_beta", ()), *filter(None, [headers.get("anthropic-beta")])]
        translated["anthropic-beta"] = ",".join(betas)
    except BadJSON, ValueError, LookupError, TypeError, AttributeError:
        return translated, body
    # The older versions are named for the platform, such as `vertex-2023-10-16`.
    if str(version := fields.get("anthropic_version"))[:1].isdigit():
        translated["anthropic-version"] = str(version)
    return translated, encode(route.first_party(fields))


def in_bedrock_framing(route: CloudRoute, response: Response) -> Response:
    kept = [(b"x-amzn-requestid", value) for name, value in response.headers if name == b"request-id"]
    kept += [header for header in response.headers if header[0].startswith(b"retry-after")]
    response.headers = [(b"content-type", b"application/json"), *kept]
    if response.streamed:
        response.headers[0] = (b"content-type", b"application/vnd.amazon.eventstream")
        response.steps = _event_stream([response.body] if response.steps is None else response.steps)
    elif response.status != 200:
        kind = _AWS_ERRORS.get(response.status, "InternalServerException")
        response.headers.append((b"x-amzn-errortype", kind.encode()))
        response.body = encode({"message": decode(response.body)["error"]["message"]})
        if response.steps and isinstance(response.steps[-1], bytes):
            response.steps = [*(step for step in response.steps if not isinstance(step, bytes)), response.body]
    elif route.counts_tokens:
        response.body = encode({"inputTokens": decode(response.body)["input_tokens"]})
    return response


def _event_stream(steps: list[Step]) -> list[Step]:
    out: list[Step] = []
    pending = b""
    for step in steps:
        if isinstance(step, bytes):
            whole, separator, pending = (pending + step).rpartition(b"\n\n")
            step = b"".join(_aws_message(event) for event in events(whole + separator) if event["type"] != "ping")
        out.append(step)
    return out


def _aws_message(event: JSON) -> bytes:
    if event["type"] == "error":
        kind = _AWS_STREAM_ERRORS.get(event["error"]["type"], "internalServerException")
        names, payload = {":message-type": "exception", ":exception-type": kind}, {"message": event["error"]["message"]}
    else:
        names = {":message-type": "event", ":event-type": "chunk"}
        payload = {"bytes": base64.b64encode(encode(event)).decode()}
    headers = b"".join(
        struct.pack(f">B{len(name)}sBH", len(name), name.encode(), 7, len(value)) + value.encode()  # 7: a string
        for name, value in (names | {":content-type": "application/json"}).items()
    )
    data = encode(payload)
    prelude = struct.pack(">II", 16 + len(headers) + len(data), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + data
    return message + struct.pack(">I", zlib.crc32(message))
