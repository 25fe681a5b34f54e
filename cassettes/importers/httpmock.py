"""Recordings of httpmock, the Rust library: one YAML document for each call."""

from typing import Any

from msgspec import Struct

from stopreason.cassettes.cassette import Cassette
from stopreason.cassettes.importers.bodies import Encoded
from stopreason.cassettes.importers.records import Source
from stopreason.cassettes.importers.traffic import Traffic, header_map


class _Part(Struct, kw_only=True):
    header: Any = None
    body: Any = None
    json_body: Any = None
    body_base64: str | None = None
    body_encoding: str | None = None

    @property
    def payload(self) -> Any:
        if self.body_base64 or self.body_encoding == "base64":
            return Encoded([self.body_base64 or self.body])
        return self.body or self.json_body


class _When(_Part):
    path: str
    method: str | None = None
    host: str | None = None
    query_param: Any = None


class _Then(_Part):
    status: int = 200


class _Mock(Struct):
    when: _When
    then: _Then


def read(source: Source) -> Cassette | None:
    if not any(type(item.get("when")) is dict for item in source.objects):
        return None
    traffic = Traffic("httpmock", source.allowance)
    for mock in traffic.entries(source.items, _Mock):
        query = "&".join(f"{name}={value}" for name, value in header_map(mock.when.query_param).items())
        traffic.add(
            mock.when.method or "POST",
            (f"https://{mock.when.host}" if mock.when.host else "") + mock.when.path + (query and f"?{query}"),
            request_headers=mock.when.header,
            request_body=mock.when.payload,
            status=mock.then.status,
            response_headers=mock.then.header,
            response_body=mock.then.payload,
        )
    return traffic.cassette
