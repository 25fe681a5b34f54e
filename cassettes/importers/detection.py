"""Tells other programs' files apart by their content."""

import re
from io import BytesIO

from stopreason.cassettes import native
from stopreason.cassettes.cassette import Cassette
from stopreason.cassettes.importers import claude_code, debug_log, har, history, httpmock, nock, otel, sse_dump, vcr
from stopreason.cassettes.importers.records import Source, at, scan, value_at
from stopreason.protocol.documents import Allowance, DocumentError, looks_like_json, parse_json, parse_yaml
from stopreason.protocol.jsontext import encode

_YAML_CASSETTE = re.compile(
    r"""^["']?(?:interactions|http_interactions|requests|when|- request)["']?:\s(?! *\d)""", re.MULTILINE
)
_YAML_HISTORY = re.compile(r"^(?:messages:\s+(?:[-#&]|\[\s*\{\s*\w)|log: *\n |- +(?:role|content):\s)", re.MULTILINE)
# What `print("messages:", messages)` gives is valid YAML, with other rules for backslashes.
_PRINTED_HISTORY = re.compile(r"^messages:\s+\[(?:\{'|[A-Z]\w*\()", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")  # a terminal's; JSON, YAML and a `repr` would have it escaped
_UNKNOWN = (
    "not a recording in any known format: a cassette (stopreason, vcrpy or another VCR, nock, httpmock), HAR, "
    "a request body or `messages` array, an SSE dump, a Claude Code transcript, OpenTelemetry spans or a debug log"
)


def read(text: str) -> Cassette:
    if not text or text.isspace():
        raise DocumentError("the file is empty")
    if native.SIGNATURE.match(text[:4096].encode()):  # saved again by an editor
        return native.read(BytesIO(text.encode()))
    text = _COLOUR.sub("", text)
    if looks_like_json(text) and "\ndata:" not in text:
        return _from_values(_json_source(text))
    if _YAML_CASSETTE.search(text):
        return _from_values(_yaml_source(text))
    if debug_log.SIGNATURE.search(text):
        return debug_log.read_text(text)
    if sse_dump.SIGNATURE.search(text):
        return sse_dump.read_text(text)
    has_settings = all(f"\n{name}: " in f"\n{text}" for name in ("max_tokens", "messages"))
    is_yaml = (has_settings or _YAML_HISTORY.search(text)) and not _PRINTED_HISTORY.search(text)
    return _from_values(_yaml_source(text) if is_yaml else scan(text))


def _yaml_source(text: str) -> Source:
    return Source(Allowance(len(text)), parse_yaml(text, any_tag=True))


def _json_source(text: str) -> Source:
    try:
        return Source(Allowance(len(text)), [parse_json(text)])
    except DocumentError as error:
        if text.lstrip().startswith("[") and "Extra data" not in error.cause:
            # One array: its lines are not records.
            return Source(Allowance(len(text)), [value_at(text, text.index("["), 1)[0]])
        source = scan(text)
        if not source.values and not source.broken:
            raise
        return source


def _reformatted_native(source: Source) -> Cassette | None:
    """Our own format, after something like `jq` has spread its lines out."""
    if at(source.items, 0, "stopreason") != "cassette":
        return None
    source.refuse_holes()
    return native.read(map(encode, source.items))


def _from_values(source: Source) -> Cassette:
    readers = (vcr, har, nock, httpmock, otel, debug_log, claude_code, sse_dump, history)
    for reader in (_reformatted_native, *(module.read for module in readers)):
        if cassette := reader(source):
            if cassette.exchanges or not source.broken:
                cassette.notes += source.notes()
                return cassette
            break
    raise source.broken[0] if source.broken else DocumentError(_UNKNOWN)
