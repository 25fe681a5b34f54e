"""One HTML file with everything in it. The script builds the page from data, so no text is ever parsed as markup."""

import json
from base64 import b64encode
from collections.abc import Iterable, Sequence
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from string import Template

from stopreason.checks import Finding
from stopreason.checks.reactions import Reaction
from stopreason.protocol.documents import FilePath
from stopreason.protocol.jsontext import JSON
from stopreason.protocol.redaction import Redactor
from stopreason.report.page.content import page_content
from stopreason.report.publishing import Result
from stopreason.transcript import Transcript

_SCRIPTS = ("elements.js", "findings.js", "chart.js", "timeline.js", "page.js")


def write_page(
    path: FilePath,
    title: str,
    findings: Iterable[Finding] = (),
    transcript: Transcript | None = None,
    reactions: Iterable[Reaction] = (),
    notes: Sequence[str] = (),
    *,
    redactor: Redactor | None = None,
) -> None:
    """Writes one self-contained HTML file, with each finding's conversation and `transcript`. May raise `OSError`."""
    save(path, page_html(page_content(Result(title, tuple(findings), tuple(reactions), transcript, redactor), notes)))


def page_html(content: JSON) -> str:
    """`content` is from `page_content`."""
    style, script = _asset("page.css"), "\n".join(map(_asset, _SCRIPTS))
    # With no `<` in it, nothing can close the element that holds the data, or open a comment.
    data = json.dumps(content, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    hashes = {"style_hash": _hash(style), "script_hash": _hash(script)}
    return Template(_asset("page.html")).substitute(hashes, style=style, script=script, data=data)


def save(path: FilePath, text: str) -> None:
    file = Path(path)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode())


def _asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return f"sha256-{b64encode(sha256(source.encode()).digest()).decode()}"
