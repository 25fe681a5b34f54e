"""The API's error types and envelope."""

from stopreason.protocol.jsontext import JSON

# status: (error type, a typical message)
ERRORS = {
    400: ("invalid_request_error", "Invalid request"),
    401: ("authentication_error", "invalid x-api-key"),
    402: ("billing_error", "Your credit balance is too low to access the Anthropic API."),
    403: ("permission_error", "Your API key does not have permission to use the specified resource."),
    404: ("not_found_error", "Not found"),
    408: ("timeout_error", "Request timed out"),
    409: ("conflict_error", "Conflict"),
    413: ("request_too_large", "Request exceeds the maximum allowed size of 32 MB"),
    429: ("rate_limit_error", "This request would exceed your organization's rate limit."),
    500: ("api_error", "Internal server error"),
    504: ("timeout_error", "Request timed out"),
    529: ("overloaded_error", "Overloaded"),
}


def error_object(status: int, message: str | None = None, kind: str | None = None, details: JSON | None = None) -> JSON:
    """The `error` member of an error body or of an `error` event."""
    usual_kind, usual_message = ERRORS.get(status) or ERRORS[500 if status >= 500 else 400]
    error: JSON = {"type": kind or usual_kind, "message": usual_message if message is None else message}
    if details:
        error["details"] = details
    return error


def error_body(status: int, error: JSON, request_id: str) -> JSON:
    # A 413 comes from the edge, before a request id exists.
    return {"error": error} if status == 413 else {"type": "error", "error": error, "request_id": request_id}


def is_retryable(status: int) -> bool:
    return status in (408, 409, 429) or status >= 500
