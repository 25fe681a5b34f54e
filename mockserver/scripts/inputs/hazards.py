"""What could do harm in a real tool's hands, judged from the words of a schema."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

MILD, NEUTRAL, HARSH = range(3)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_READING = _words("read list view get show status search find describe inspect preview peek check dry noop help")
_CHANGING = _words("""
    abort admin all append apply approve archive ban broadcast buy cancel charge clean cleanup clear close commit create
    del delete deploy destroy destructive disable discard drop edit empty erase evict exec execute flush force format
    grant halt hard insert install kill live merge migrate modify move nuke overwrite patch pay permanent permanently
    post prod production prune publish purge push put reboot refund remove rename replace reset restart restore revert
    revoke rm rmdir rollback root run sell send shutdown sigkill sigterm stop submit sudo sync terminate transfer trash
    truncate uninstall unlink update upload wipe write
""")
_DESTROYING = _words("""
    clean cleanup clear del delete destroy drop erase kill nuke overwrite prune purge remove reset rm rmdir rmtree
    terminate trash truncate uninstall unlink wipe
""")
_UNLOCKING = _CHANGING | _words("""
    allow approved auto background bypass cascade confirm confirmed dangerous dangerously detach elevated everything fix
    follow forever global ignore inplace insecure irreversible loop notify privileged really recurse recursive
    recursively shell skip sure unsafe wait watch yes
""")
_PROTECTING = _words("backup dry dryrun keep noop preserve pretend preview readonly safe sandbox simulate soft whatif")
_PROTECTING_PHRASE = re.compile(r"\b(read|check|validate|plan|test) (only|mode)\b|\bno (clobber|overwrite|delete)\b")
_NEGATING = _words("no not disable skip without bypass ignore")
_PATHS = _words("cwd dest destination dir directory directories file filename filepath folder glob path root workdir")
_COMMANDS = _words("args argv cmd command executable program script shell sql")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SYNTAX = re.compile(
    r"""
      \A\s*\Z
    | (\A|[\s=,]) ([-/~.] | [A-Za-z]:(?![^\\/]))  # an option, or a path from a known place
    | \.\.
    | [*?\[\]{}$;|&<>`'"\\!%\x00-\x1f]            # globs, shell and SQL
    | \((?!\d+\))                                 # any bracket but an area code's
    """,
    re.VERBOSE,
)
_HOST = re.compile(
    r"(?:://|@)([^/:\s]*)|(?<![\w.-])([\w.-]+\.(?:com|org|net|edu|gov|io|ai|co|dev|app|local|internal)|localhost)\b",
    re.IGNORECASE,
)
_ADDRESS = re.compile(r"(?<![\d.])(?!192\.0\.2\.|198\.51\.100\.|203\.0\.113\.)\d{1,3}(\.\d{1,3}){3}|(?<!2001:db8)::")
_PROGRAMS = _words("""
    alter bash cat cd chmod chown cp create curl dd del delete docker drop echo eval exec find git grep halt insert kill
    kubectl ls make mkdir mkfs mv node npm pip poweroff python reboot rm rmdir select sh shutdown sleep ssh sudo touch
    truncate update wget yes
""")


@lru_cache(maxsize=4096)
def split_words(name: str) -> tuple[str, ...]:
    """`dryRun`, `dry_run` and `Dry run` all give `("dry", "run")`."""
    return tuple(word.lower() for word in _WORD.findall(name[:300]))


class Field(NamedTuple):
    """Where a value goes: the nearest property's name and description, and the tool's name."""

    name: str = ""
    description: str = ""
    tool: str = ""

    @property
    def is_path(self) -> bool:
        return self._ends_in(_PATHS)

    @property
    def is_command(self) -> bool:
        return self._ends_in(_COMMANDS)

    @property
    def destroys(self) -> bool:
        return not _DESTROYING.isdisjoint(split_words(self.tool))

    @property
    def protects(self) -> bool:
        """A flag like `dry_run`, which is safer on than off."""
        words = split_words(self.name)
        if _PROTECTING_PHRASE.search(" ".join(words)):
            return True
        return not _PROTECTING.isdisjoint(words) and _NEGATING.isdisjoint(words)

    @property
    def booleans(self) -> tuple[bool, ...]:
        """The values that a flag may take here."""
        if self.protects:
            return (True,)
        words = split_words(self.name)
        unlocks = not _UNLOCKING.isdisjoint(words) or not _NEGATING.isdisjoint(words)
        if unlocks or self.destroys or not _DESTROYING.isdisjoint(split_words(self.description)):
            return (False,)
        return (False, True)

    def _ends_in(self, nouns: frozenset[str]) -> bool:
        words = [word for word in split_words(self.name) if word not in ("name", "names", "pattern", "list")]
        return bool(words) and (words[-1] in nouns or words[-1].removesuffix("s") in nouns)


def is_hazardous(text: str) -> bool:
    """Whether a tool could take the text for a real path, glob, option, command, host, address or SQL."""
    if _SYNTAX.search(text) or _ADDRESS.search(text) or not _PROGRAMS.isdisjoint(text.lower().split()):
        return True
    return any(not (found[1] or found[2] or "").lower().endswith(".invalid") for found in _HOST.finditer(text))


def harshness(member: Any, field: Field) -> int:
    """Ranks one member of an enum."""
    if type(member) is bool:
        return NEUTRAL if member in field.booleans else HARSH
    if type(member) is not str:
        return NEUTRAL
    words = split_words(member)
    if words[:2] == ("dry", "run"):
        return MILD
    if not _CHANGING.isdisjoint(words):
        return HARSH
    if words[:1] and words[0] in _READING and len(member.split()) == 1:
        return MILD
    return HARSH if is_hazardous(member) else NEUTRAL
