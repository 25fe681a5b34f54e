"""`make conformance`: how closely the fake follows a corpus of recordings."""

import sys

from benchmarks.conformance import caching, refusals, replies, tokens
from benchmarks.corpus import CORPUS

if not CORPUS.is_dir():
    sys.exit("there is no corpus: set STOPREASON_CORPUS to a folder that holds exchanges.jsonl.gz")
for part in (refusals, replies, tokens, caching):
    for name, figure, exceptions in part.measure():
        print(f"{name}: {figure}", *(f"    {exception}" for exception in exceptions), sep="\n", flush=True)
