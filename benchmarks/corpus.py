"""Finds the corpus of recordings: `$STOPREASON_CORPUS`, or `shared/corpus` beside the repository."""

import gzip
import json
import os
from functools import cache
from pathlib import Path

CORPUS = Path(os.environ.get("STOPREASON_CORPUS") or Path(__file__).resolve().parents[2] / "shared" / "corpus")


@cache
def exchanges():
    with gzip.open(CORPUS / "exchanges.jsonl.gz") as lines:
        return [json.loads(line) for line in lines]


def message_exchanges():
    """The first-party `POST /v1/messages` records."""
    return [
        record
        for record in exchanges()
        if (record["platform"], record["method"]) == ("anthropic", "POST")
        and record["path"].partition("?")[0] == "/v1/messages"
    ]
