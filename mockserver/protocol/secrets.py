"""What a secret looks like, where requests carry them, and what only resembles one. `redaction` acts on these.

Patterns are kept as text, for `re` to compile on first use: all of them together would slow the server's start.
"""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

# A shorter credential is a dummy such as "test", and removing it everywhere would wreck the text.
MIN_SECRET_LENGTH = 8

KEPT_HEADERS = (
    r"(?i)content-type|anthropic-(?:version|beta|ratelimit-[a-z0-9-]+)|request-id|retry-after(?:-ms)?|x-should-retry"
    r"|x-stainless-retry-count"
)
_CREDENTIAL_HEADER = r"(?i)auth(?!or(?!i[sz]))|(?<!idempotency)[-_]key|apikey|token(?!s)|secret|password|cookie"
# A recorder's own mask, or what a program sends for want of a key. These words stand in ordinary text too.
_NO_CREDENTIAL = r"(?i)\W*(?:redacted|filtered|placeholder|undefined|anthropic)\W*"
URL_CREDENTIALS = (
    r"(?i)[?&][\w.-]{0,40}(?:key|token|secret|password|auth|sig|signature|credential)=(?P<secret>[^&#\s]+)"
)

# Not in the middle of a word, though it may follow an escape such as `\n` in text that is itself JSON.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_TOKEN = r"(?P<secret>(?=[\w.~+/-]{0,200}\d)[\w.~+/-]{16,}=*)"
_ASSIGNED = r"""\\?["']?[ \t]{0,8}[:=][ \t]{0,8}\\?["']?""" + _TOKEN

# (lower-case text that every match holds, pattern). Looking for the hint is many times faster than the pattern.
_SHAPES = [
    ("sk-", r"sk-ant-[\w-]{8,}"),
    ("sk-", _START + r"sk-(?=[\w-]{0,200}[0-9A-Z])[\w-]{20,}"),
    ("k_live_", r"[sr]k_live_[A-Za-z0-9]{16,}"),
    ("k_test_", r"[sr]k_test_[A-Za-z0-9]{16,}"),
    *((f"gh{kind}_", rf"gh{kind}_[A-Za-z0-9]{{30,}}") for kind in "pousr"),
    ("github_pat_", r"github_pat_\w{22,}"),
    ("glpat-", r"glpat-[\w-]{20,}"),
    ("xox", r"xox[abeprs]-[A-Za-z0-9-]{10,}"),
    ("akia", _START + r"AKIA[A-Z0-9]{16}(?![A-Za-z0-9])"),
    ("asia", _START + r"ASIA[A-Z0-9]{16}(?![A-Za-z0-9])"),
    ("aiza", _START + r"AIza[\w-]{35}(?![A-Za-z0-9])"),
    ("ya29.", r"ya29\.[\w.-]{20,}"),
    ("hf_", _START + r"hf_[A-Za-z0-9]{30,}"),
    ("npm_", _START + r"npm_[A-Za-z0-9]{36,}"),
    ("pypi-ag", r"pypi-Ag[\w-]{50,}"),
    (".eyj", r"(?:(?<![\w-])|(?<=\\[nrt]))eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]*"),
    (
        "private key",
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?=[^.]{0,200}?[A-Za-z0-9+/]{24})"
        r"(?:[\w\s+/=\\:,]|-(?!----))*+(?:-----END [A-Z ]+-----)?",
    ),
    ("bearer ", r"(?i:bearer) " + _TOKEN),
    (
        "authorization",
        r"""(?i:authorization[\\"']*:[\\"' ]*(?:basic|bearer|token)) (?P<secret>[\w.~+/-]{8,}=*)""",
    ),
    ("authorization", r"""authorization_token\\?["']: ?\\?["'](?P<secret>[^"'\\\s]+)"""),
    ("://", r"://[^\s/:@\"']{0,100}:(?!\d+[?#,])(?P<secret>[^\s/@\"']{1,200})@"),
    ("key", r"(?i:api[_-]?key|secret(?:_access)?_key)" + _ASSIGNED),
    ("_token", r"(?:_TOKEN|(?i:(?:auth|access|refresh|session|api|bearer)_token))" + _ASSIGNED),
    ("secret", r"(?i:secret)" + _ASSIGNED),
    ("password=", r"""PASSWORD=\\?["']?(?P<secret>[^\s"'\\$<{\[][^\s"'\\]{3,})"""),
]

_SECRET_FIELDS = frozenset(
    {"authorization", "x-api-key", "api_key", "api-key", "apikey", "access_token", "refresh_token", "client_secret"}
)
_HINTS = tuple({hint for hint, _ in _SHAPES})  # each secret field's name holds one too

# One word, or a scheme and one word. An `authorization` that is a plain word, such as "approved", is ordinary data.
_ONE_TOKEN = r"(?:(?i:basic|bearer|digest|token|key|apikey) )?\S+"

_SEALED_FIELDS = frozenset({"signature", "encrypted_content", "encrypted_index", "encrypted_stdout"})
_BASE64 = r"[A-Za-z0-9+/\r\n]*+=*\s*"
_ID = r"(?:msg|req|toolu|srvtoolu|mcptoolu|container|file|call)_[A-Za-z0-9_]+|claude-[a-z0-9.@-]+"
_VERSIONED_TYPE = r"[a-z_0-9]+_20\d{6}"


def shapes_for(text: str) -> list[re.Pattern[str]]:
    """The patterns that could match in this text."""
    lowered = text.lower()
    return [re.compile(pattern, re.ASCII) for hint, pattern in _SHAPES if hint in lowered]


def may_hold_secret(text: str) -> bool:
    return len(text) >= MIN_SECRET_LENGTH and any(map(text.lower().__contains__, _HINTS))


def is_secret_field(field: str, text: str) -> bool:
    if field == "authorization_token":
        return bool(text)
    if len(text) < MIN_SECRET_LENGTH or field.lower() not in _SECRET_FIELDS:
        return False
    return re.fullmatch(_ONE_TOKEN, text.strip()) is not None and not (field == "authorization" and text.isalpha())


def is_opaque(field: str, text: str) -> bool:
    """Signatures, base64 files, ids, model names and tool types, in which a pattern could only match by chance."""
    if field == "type":
        return re.fullmatch(_VERSIONED_TYPE, text) is not None
    if field in _SEALED_FIELDS or (field == "data" and len(text) >= 64):
        return re.fullmatch(_BASE64, text) is not None
    return field.endswith(("id", "model", "container")) and re.fullmatch(_ID, text) is not None


def credentials(headers: Mapping[str, str], request: Any = None, url: str = "") -> frozenset[str]:
    """The credentials that a request carries, whatever their shape: in headers, in the URL and for MCP servers."""
    found = set()
    for name, value in headers.items():
        if not re.search(_CREDENTIAL_HEADER, name):
            continue
        if "cookie" in name.lower():
            found |= set(re.findall(r"=([^;\s]{20,})(?:;|$)", value))  # shorter ones are settings
        elif value.startswith("AWS4-"):
            found |= set(re.findall(r"Credential=([^/]+)", value))  # the rest is good for this one request
        elif value.lower().startswith(("bearer ", "basic ")):
            found.add(value.partition(" ")[2].strip())
        else:
            found |= {value.strip(), value.strip().rpartition(" ")[2]}  # with and without a scheme
    if "?" in url or "@" in url:
        in_url = re.findall(URL_CREDENTIALS, url) + re.findall(r"//[^/:@]*:([^/@]+)@", url)
        found |= {*in_url, *map(unquote, in_url)}
    servers = request.get("mcp_servers") if isinstance(request, dict) else None
    for server in servers if isinstance(servers, list) else ():
        if isinstance(server, dict) and isinstance(token := server.get("authorization_token"), str):
            found.add(token)
    return frozenset(
        each for each in found if len(each) >= MIN_SECRET_LENGTH and not re.fullmatch(_NO_CREDENTIAL, each)
    )
