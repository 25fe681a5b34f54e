"""Opens a recording in any supported format."""

import os

from stopreason.cassettes import native
from stopreason.cassettes.cassette import Cassette, CassetteError
from stopreason.protocol.documents import FilePath, read_text, reading
from stopreason.protocol.jsontext import BadJSON


def load(path: FilePath) -> Cassette:
    """Tells the format by content. Raises `CassetteError` if the file cannot be read or has no Messages exchange."""
    with reading(path, CassetteError):
        text = read_text(path)
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        if native.SIGNATURE.match(text):
            cassette = native.read(text)
        else:
            from stopreason.cassettes.importers import detection

            try:
                cassette = detection.read(text)
            except BadJSON as error:
                raise CassetteError(str(error)) from None
        if not cassette.exchanges:
            raise CassetteError(_nothing_found(cassette))
    cassette.path = os.fspath(path)
    return cassette


def _nothing_found(cassette: Cassette) -> str:
    cause = f"holds no Messages API exchange (read as: {cassette.format})"
    if not cassette.skipped:
        return " ".join([f"{cause}.", *cassette.notes])
    routes = ", ".join(f"{route} ({count})" for route, count in cassette.skipped.most_common(3))
    return f"{cause}, only other traffic: {routes}" + (", and more" if len(cassette.skipped) > 3 else "")
