"""Script files as text, and on disk."""

import json
import os
import re
from collections import Counter
from contextlib import suppress
from typing import Any

lazy import yaml

from stopreason.protocol import documents
from stopreason.protocol.documents import DocumentError, FilePath
from stopreason.protocol.jsontext import JSON
from stopreason.scripts.files.reading import script_from
from stopreason.scripts.files.validation import Mistake, Path, ScriptFileError, likely, validate
from stopreason.scripts.files.writing import document_of
from stopreason.scripts.script import Script

_OWN_KEYS = ("turns", "then")
_OWN_KEY = re.compile(r"""(?:\A\s*\{|^)[ \t]{0,4}["']?(?:turns|then)["']?[ \t]*:""", re.MULTILINE)


def load_script(path: FilePath) -> Script:
    """The script in a JSON or YAML file. Raises `ScriptFileError`, which names the place of a mistake."""
    with documents.reading(path, ScriptFileError):
        return parse_script(documents.read_text(path))


def parse_script(text: str) -> Script:
    """Raises `DocumentError`."""
    document = documents.parse(text)
    if documents.looks_like_json(text):
        json.loads(text, object_pairs_hook=_refuse_repeats)
    try:
        return script_from(document)
    except Mistake as mistake:
        line = _line_of(text, mistake.path)
        raise ScriptFileError(mistake.cause, f"line {line}, {mistake.place}" if line else mistake.place) from None


def resembles_script(text: str) -> bool:
    """Whether the text is meant as a script, mistakes and all, and not as a recording."""
    if len(text) > documents.MEGABYTE and not re.search(r'"(?:turns|then)"\s*:|^(?:turns|then):', text, re.MULTILINE):
        return False
    try:
        document = documents.parse(text)
    except DocumentError:
        return _OWN_KEY.search(text) is not None
    if type(document) is not dict:
        return False
    return not document.keys().isdisjoint(_OWN_KEYS) or any(likely(key, _OWN_KEYS) for key in list(document)[:3])


def save_script(script: Script, path: FilePath) -> None:
    """Writes YAML to a `.yaml` or `.yml` file, and otherwise JSON. A script with a Python function is refused."""
    document = document_of(script)
    validate(document)  # so that no file is written that would not load
    if os.fspath(path).lower().endswith((".yaml", ".yml")):
        text = _yaml(document)
    else:
        text = json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
    raw = text.encode()
    with open(path, "wb") as file:
        file.write(raw)


def _yaml(document: JSON) -> str:
    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: Any) -> bool:
            return True

        def represent_str(self, data: str) -> yaml.ScalarNode:
            # Only plain words go unquoted, so that every version of YAML reads the same text.
            return self.represent_scalar("tag:yaml.org,2002:str", data, None if plain.fullmatch(data) else '"')

    plain = re.compile(r"[^\W\d][\w .?!'/-]*")
    Dumper.add_representer(str, Dumper.represent_str)
    return yaml.dump(document, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=120)


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
    if len(pairs) > len(dict(pairs)):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ScriptFileError(f"an object has the key {key!r} twice; several parts go in a list under `reply`")


def _line_of(text: str, path: Path) -> int | None:
    line = None
    # JSON is YAML too, once its tabs are gone. A place under a merge key is given as the mapping's own.
    with suppress(yaml.YAMLError, LookupError, RecursionError):
        node: Any = yaml.compose(text.replace("\t", " "), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        for step in path:
            if isinstance(step, int):
                marked = node = node.value[step]
            else:
                marked, node = {key.value: (key, value) for key, value in node.value}[step]
            line = marked.start_mark.line + 1
    return line
