"""Bedrock, Vertex and Foundry: their paths, and their requests in first-party form."""

import re
from urllib.parse import unquote

from msgspec import Struct

from stopreason.protocol.jsontext import JSON

_BEDROCK = re.compile(r"/model/(?P<model>.+)/(?P<action>invoke|invoke-with-response-stream|count-tokens)/?\Z")
_VERTEX = re.compile(r"/publishers/anthropic/models/(?P<model>[^/:]+):(?P<action>rawPredict|streamRawPredict)/?\Z")
_MODEL_TRIMMINGS = re.compile(r"^.*anthropic\.|-v\d+(?:[:-]\d+)*(?::\d+k)?(?=@|$)|@(?:latest|default)$")


class CloudRoute(Struct, frozen=True):
    platform: str  # "bedrock" or "vertex"
    model: str  # as the platform spells it
    stream: bool
    counts_tokens: bool

    @property
    def names_claude(self) -> bool:
        return self.platform == "vertex" or "anthropic" in self.model

    def first_party(self, body: JSON) -> JSON:
        """The body without the platform's own fields, and with what it keeps in the path."""
        fields = {name: value for name, value in body.items() if not name.startswith("anthropic_")}
        model = _MODEL_TRIMMINGS.sub("", str(fields.pop("model", self.model))).replace("@", "-")
        return {"model": model, **fields, **({"stream": True} if self.stream else {})}


def cloud_route(url_or_path: str) -> CloudRoute | None:
    path = unquote(url_or_path.partition("?")[0])
    found = _BEDROCK.search(path) or _VERTEX.search(path)
    if found is None:
        return None
    platform, action = "bedrock" if found.re is _BEDROCK else "vertex", found["action"]
    return CloudRoute(platform, found["model"], "stream" in action, "count-tokens" in (action, found["model"]))
