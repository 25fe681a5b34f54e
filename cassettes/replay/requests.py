"""Recorded request bodies as the core's requests, each distinct part parsed once."""

from typing import Any

from stopreason.cassettes.exchange import Exchange
from stopreason.protocol.jsontext import encode
from stopreason.protocol.request import Message, Request, Settings, message_of


class RequestReader:
    """The requests count as having unknown headers, since recorders drop them. Betas that were kept are kept."""

    def __init__(self) -> None:
        self._settings: dict[tuple[bytes, str], Settings] = {}
        self._messages: dict[int, tuple[Any, Message]] = {}  # by the identity of the data, which is kept alive
        self._previous: tuple[list[Any], list[Message]] = ([], [])

    def read(self, exchange: Exchange) -> Request | None:
        if (body := exchange.api_request) is None:
            return None
        listed = body.get("messages")
        messages = self._parse(listed) if type(listed) is list else []
        raw = encode(body | {"messages": []} if type(listed) is list else body)
        key = raw, exchange.request_headers.get("anthropic-beta", "")
        if key not in self._settings:
            self._settings[key] = Settings(raw, False, None, key[1], False)
        return Request(self._settings[key], messages)

    def _parse(self, listed: list[Any]) -> list[Message]:
        before, parsed = self._previous
        extends = 0 < len(before) <= len(listed) and listed[len(before) - 1] is before[-1]
        messages = parsed.copy() if extends and listed[: len(before)] == before else []
        for data in listed[len(messages) :]:
            if id(data) not in self._messages:
                self._messages[id(data)] = data, message_of(data)
            messages.append(self._messages[id(data)][1])
        self._previous = listed, messages
        return messages
