"""Scripts as JSON or YAML files. A key is a builder or a method of `Turn`, and its value holds the arguments."""

from stopreason.scripts.files.reading import script_from
from stopreason.scripts.files.storage import load_script, parse_script, resembles_script, save_script
from stopreason.scripts.files.validation import ScriptFileError
from stopreason.scripts.files.writing import document_of

__all__ = [
    "ScriptFileError",
    "document_of",
    "load_script",
    "parse_script",
    "resembles_script",
    "save_script",
    "script_from",
]
