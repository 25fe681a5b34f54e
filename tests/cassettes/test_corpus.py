"""Other projects' files, against the exchanges that were taken from them by other means."""

import csv
import json
from collections import defaultdict

import pytest

from stopreason.cassettes import CassetteError, load
from tests.shared import CORPUS, exchanges, needs_corpus

pytestmark = needs_corpus


def manifest(*, logs):
    with open(CORPUS / "files" / "MANIFEST.tsv", newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return [row for row in rows if row["file"].startswith(("claude-code/", "sse/")) == logs]


def is_messages_call(record):
    is_other_endpoint = record["platform"] == "anthropic" and record["path"].partition("?")[0] != "/v1/messages"
    return record["method"] == "POST" and not is_other_endpoint and "prompt" not in (record["request"] or {})


def without_metadata(request):
    """The corpus masks session ids in the files, but not in the exchanges."""
    return {name: value for name, value in request.items() if name != "metadata"}


def as_recorded(exchange):
    reply = exchange.body.decode() if exchange.streamed else json.loads(exchange.body)
    return without_metadata(exchange.request), exchange.status, reply


def test_every_cassette_gives_its_recorded_exchanges_in_order_or_says_that_it_has_none():
    recorded = defaultdict(list)
    for record in sorted(filter(is_messages_call, exchanges()), key=lambda record: record["index"]):
        request = without_metadata(record["request"])
        recorded[record["source"], record["file"]].append((request, record["status"], record["response"]))
    compared = 0
    for row in manifest(logs=False):
        expected = recorded[row["repo"], row["original_path"]]
        try:
            cassette = load(CORPUS / "files" / row["file"])
        except CassetteError as error:
            assert not expected, row["file"]
            assert "holds no Messages API exchange" in str(error)
            continue
        assert expected, row["file"]
        loaded = iter(map(as_recorded, cassette.exchanges))  # the corpus leaves out duplicates
        assert all(each in loaded for each in expected), row["file"]
        assert all(bool(each.message) != bool(each.error) for each in cassette.exchanges), row["file"]
        compared += len(expected)
    assert compared > 100


def test_every_transcript_and_dump_gives_each_of_its_replies():
    for row in manifest(logs=True):
        path = CORPUS / "files" / row["file"]
        replies = {each.message["id"] for each in load(path).exchanges if each.message}
        lines = path.read_text(encoding="utf-8").split("\n")
        marked = [line.removeprefix("data: ") for line in lines if '"assistant"' in line and '"model"' in line]
        messages = [json.loads(line)["message"] for line in marked]
        assert replies == {each["id"] for each in messages if each.get("model", "<synthetic>") != "<synthetic>"}


@pytest.mark.parametrize("logs", [False, True])
def test_conversion_loses_nothing(tmp_path, logs):
    for row in manifest(logs=logs):
        try:
            cassette = load(CORPUS / "files" / row["file"])
        except CassetteError:
            continue
        cassette.save(tmp_path / "copy.jsonl")
        copy = load(tmp_path / "copy.jsonl")
        assert [(each.request, each.status, each.body) for each in copy.exchanges] == [
            (each.request, each.status, each.body) for each in cassette.exchanges
        ], row["file"]
        assert (copy.notes, copy.skipped) == (cassette.notes, cassette.skipped)
