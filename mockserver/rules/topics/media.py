"""Images, documents and search results."""

import re
import string
import struct
from base64 import b64decode
from functools import partial

from stopreason.protocol.jsontext import JSON
from stopreason.rules import features as f
from stopreason.rules.conversation import Conversation
from stopreason.rules.options import Options, on_new_version
from stopreason.rules.table import Hit, Hits, Stage, on_block, on_conversation
from stopreason.usage.media import PAGE_OBJECT, pixels

STAGE = Stage.MEDIA
_IMAGE = "{block}.image.source.base64"
_BASE64 = (string.ascii_letters + string.digits + string.whitespace + "+/=").encode()
_MAGIC = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif", b"RIFF": "image/webp"}
_MAX_BASE64 = 10_485_760
_TO_USER = "Send it in a user message."


def _base64(block: JSON) -> str | None:
    source = block["source"]
    return source["data"] if source["type"] == "base64" else None


def _is_base64(data: str) -> bool:
    return not data.encode().translate(None, _BASE64)


def _decoded(data: str) -> bytes:
    """Line breaks and missing padding are let through: it is not known that the API minds them."""
    try:
        return b64decode(data + "==")
    except ValueError:
        return b""


def _format(data: str) -> str | None:
    opening = _decoded(data.lstrip()[:8])
    return next((name for magic, name in _MAGIC.items() if opening.startswith(magic)), None)


def _longest_side(block: JSON) -> int:
    data = _base64(block)
    try:
        return max(pixels(data)) if data and "\n" not in data[:100] else 0
    except ValueError, struct.error:
        return 0


def _most_media(o: Options) -> int:
    return 100 if o.model.context <= 200_000 else 600


@on_block(
    "image",
    STAGE,
    "image-in-assistant",
    "{path}: 'image' blocks are not permitted within assistant turns",
    "an image is in an assistant message",
    _TO_USER,
    roles=["assistant"],
)
def image_in_assistant(block: JSON, below: str) -> Hits:
    return () if below else [{"path": "{message}.content"}]


@on_block(
    "document",
    STAGE,
    "document-in-assistant",
    None,
    "a document is in an assistant message, which version 2026-10-21 refuses",
    _TO_USER,
    roles=["assistant"],
    applies=on_new_version,
)
def document_in_assistant(block: JSON, below: str) -> Hits:
    return () if below else [{}]


@on_block(
    "search_result",
    STAGE,
    "search-result-in-assistant",
    "{path}: `search_result` blocks can only be in `user` messages",
    "a search result is in an assistant message",
    _TO_USER,
    roles=["assistant"],
)
def search_result_in_assistant(block: JSON, below: str) -> Hits:
    return () if below else [{"path": "{message}"}]


@on_block("image", STAGE, "image-empty", "{path}: image cannot be empty", "an image has no data", "Leave it out.")
def image_empty(block: JSON, below: str) -> Hits:
    if _base64(block) == "":
        yield {"path": _IMAGE}


@on_block(
    "image",
    STAGE,
    "image-base64-invalid",
    "{path}: invalid base64 data",
    "an image's data is not plain base64",
    "Send standard base64, without a `data:` prefix.",
)
def image_base64_invalid(block: JSON, below: str) -> Hits:
    if not _is_base64(_base64(block) or ""):
        yield {"path": _IMAGE}


@on_block(
    "image",
    STAGE,
    "image-too-large",
    f"{{path}}: image exceeds 10 MB maximum: {{n}} bytes > {_MAX_BASE64} bytes",
    "an image is over 10 MB as base64",
    "Scale it down or compress it.",
)
def image_too_large(block: JSON, below: str) -> Hits:
    if (size := len(_base64(block) or "")) > _MAX_BASE64:
        yield {"path": _IMAGE, "n": size}


@on_block(
    "image",
    STAGE,
    "image-media-type-mismatch",
    "{path}: The image was specified using the {declared} media type, but the image appears to be a {actual} image",
    "an image's bytes are not of its declared type",
    "Declare it as {actual}.",
    applies=lambda o: not o.model.retired,  # a recording shows that older models let it through
)
def image_media_type_mismatch(block: JSON, below: str) -> Hits:
    actual, declared = _format(_base64(block) or ""), block["source"].get("media_type")
    if actual and actual != declared and declared in _MAGIC.values():
        yield {"path": _IMAGE, "declared": declared, "actual": actual}


@on_block(
    "image",
    STAGE,
    "image-unreadable",
    "Could not process image",
    "an image's bytes are not JPEG, PNG, GIF or WebP",
    "Send a real image; one pixel is enough for a test.",
    code="media_processing_failed",
)
def image_unreadable(block: JSON, below: str) -> Hits:
    if (data := _base64(block)) and not _format(data) and _is_base64(data):
        yield {"details": {"paths": []}}


def _oversized(path: str, limit: int) -> Hit:
    return {"path": path, "limit": limit, "details": {"paths": [], "max_side_length_pixels": limit}}


@on_block(
    "image",
    STAGE,
    "image-dimensions",
    "{path}: At least one of the image dimensions exceed max allowed size: 8000 pixels",
    "an image has a side of over 8,000 pixels",
    "Scale it down.",
    code="image_dimensions_too_large",
)
def image_dimensions(block: JSON, below: str) -> Hits:
    if _longest_side(block) > 8000:
        yield _oversized(f"{_IMAGE}.data", 8000)


@on_conversation(
    f.MEDIA,
    STAGE,
    "image-dimensions-many",
    "{path}: At least one of the image dimensions exceed max allowed size for many-image requests: 2000 pixels",
    "there are over 20 images, and one has a side of over 2,000 pixels",
    "Scale them down, or drop old images from the history.",
    code="image_dimensions_too_large",
)
def image_dimensions_many(c: Conversation) -> Hits:
    images = [each for each in c.having(f.MEDIA) if each[3]["type"] == "image"]
    for i, j, below, block in images if len(images) > 20 else ():
        if _longest_side(block) > 2000:
            yield _oversized(_IMAGE.format(block=c.path(i, j, below)) + ".data", 2000)


@on_conversation(
    f.MEDIA,
    STAGE,
    "media-too-many",
    "too many images and documents: {images} + {documents} > {limit}",
    "the request has more images and PDFs than the model takes",
    "Drop old ones from the history.",
)
def media_too_many(c: Conversation) -> Hits:
    kinds = [block["type"] for *_, block in c.having(f.MEDIA) if block["source"]["type"] not in ("text", "content")]
    if len(kinds) > _most_media(c.options):
        yield {"images": kinds.count("image"), "documents": kinds.count("document"), "limit": _most_media(c.options)}


@on_block(
    "image document",
    STAGE,
    "media-url-not-https",
    "Only HTTPS URLs are supported.",
    "an image or a document has a URL that is not HTTPS",
    "Use an HTTPS URL, or a `base64` source.",
)
def media_url_not_https(block: JSON, below: str) -> Hits:
    if block["source"]["type"] == "url" and not block["source"]["url"].lower().startswith("https:"):
        yield {}


@on_block(
    "image document",
    STAGE,
    "file-id-malformed",
    "{path}: Invalid file source id",
    "a `file_id` does not begin with `file_`",
    "Use the id that the upload returned.",
)
def file_id_malformed(block: JSON, below: str) -> Hits:
    if block["source"]["type"] == "file" and not block["source"]["file_id"].startswith("file_"):
        yield {"path": f"{{block}}.{block['type']}.source.file.file_id"}


@on_block(
    "document",
    STAGE,
    "pdf-invalid",
    "{path}: The PDF specified was not valid.",
    "a document's bytes are not a PDF",
    "Send a real PDF, or text as a `text` source.",
)
def pdf_invalid(block: JSON, below: str) -> Hits:
    data = _base64(block)
    if data is not None and block["source"]["media_type"] == "application/pdf" and b"%PDF" not in _opening(data):
        yield {"path": "{block}.pdf.source.base64.data"}


def _opening(data: str) -> bytes:
    """A PDF's header may come anywhere in its first 1,024 bytes."""
    return _decoded("".join(data[:1500].split())[:1400])


@on_block(
    "document",
    STAGE,
    "pdf-too-many-pages",
    "{path}: A maximum of {limit} PDF pages may be provided.",
    "a PDF has over {limit} pages",
    "Split it.",
)
def pdf_too_many_pages(block: JSON, below: str) -> Hits:
    raw = _decoded(_base64(block) or "")
    # An edited file keeps its old page objects, so the count that it declares is a ceiling.
    declared = max(map(int, re.findall(rb"/Count\s+(\d{1,9})", raw)), default=None)
    pages = len(PAGE_OBJECT.findall(raw))
    for limit in (100, 600):
        if min(pages, declared or pages) > limit:
            yield {"path": "{block}.pdf.source.base64.data", "limit": limit, "when": partial(_takes_at_most, limit)}


def _takes_at_most(limit: int, o: Options) -> bool:
    return _most_media(o) == limit


def _cites(block: JSON) -> bool:
    return bool((block.get("citations") or {}).get("enabled"))


@on_conversation(
    f.CITABLE,
    STAGE,
    "citations-mixed",
    "{path}: Citations must be either enabled or disabled on all `{type}` blocks. A mixture of enabling and "
    "disabling is not supported at this time.",
    "citations are on for some `{type}` blocks and off for others",
    "Give them all the same `citations`.",
)
def citations_mixed(c: Conversation) -> Hits:
    first: dict[str, bool] = {}
    for i, _, _, block in c.having(f.CITABLE):
        if first.setdefault(block["type"], _cites(block)) != _cites(block):
            yield {"path": f"messages.{c.place(i)[0]}.content", "type": block["type"]}


@on_conversation(
    f.CITABLE,
    Stage.SCHEMAS,
    "output-format-with-citations",
    "Citations cannot be enabled when output format is set. Please disable citations on uploaded document blocks.",
    "the request has an output format and a document with citations",
    "Use one or the other.",
)
def output_format_with_citations(c: Conversation) -> Hits:
    if c.options.output_format and any(b["type"] == "document" and _cites(b) for *_, b in c.having(f.CITABLE)):
        yield {}
