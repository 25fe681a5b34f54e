"""Many tests' pages as one."""

from collections import Counter
from collections.abc import Iterable

from stopreason.protocol.jsontext import JSON


def merged(title: str, pages: Iterable[tuple[str, JSON]]) -> JSON:
    """`pages` pairs a test's id with content from `page_content`. Each fault appears once, with its shortest script."""
    sightings: dict[tuple[tuple[str, ...], int], list[tuple[str, JSON, JSON]]] = {}
    reactions: dict[str, Counter[tuple[str, str]]] = {}
    faultless: list[JSON] = []
    for test, page in sorted(pages, key=lambda pair: pair[0]):
        # Shards of one run are one test function with parameters.
        function = test.partition("[")[0]
        subject = f"{function}: {page['title']}" if page["title"] else function
        alike: Counter[tuple[str, ...]] = Counter()
        for finding in page["findings"]:
            identity = _identity(finding, subject)
            alike[identity] += 1  # what one run told apart stays apart
            sightings.setdefault((identity, alike[identity]), []).append((test, finding, page))
        for row in (row for table in page["reactions"] for row in table["rows"]):
            reactions.setdefault(subject, Counter())[row["reply"], row["outcome"]] += row["runs"]
        of_findings = {finding["conversation"] for finding in page["findings"]}
        faultless += [each | {"title": test} for n, each in enumerate(page["conversations"]) if n not in of_findings]
    findings: list[JSON] = []
    conversations: list[JSON] = []
    places: dict[int, int] = {}  # by identity, as findings can share a conversation
    for seen in sightings.values():
        test, finding, page = min(seen, key=lambda sighting: _length(sighting[1]))
        place = None
        if finding["conversation"] is not None:
            conversation = page["conversations"][finding["conversation"]]
            if (place := places.setdefault(id(conversation), len(conversations))) == len(conversations):
                conversations.append(conversation | {"title": test})
        findings.append(finding | {"conversation": place, "tests": list(dict.fromkeys(test for test, _, _ in seen))})
    tables = [{"title": subject, "rows": _rows(counts)} for subject, counts in reactions.items()]
    return {"title": title, "findings": findings, "conversations": conversations + faultless, "reactions": tables}


def _identity(finding: JSON, subject: str) -> tuple[str, ...]:
    """Not the message, which has counts and ids in it.

    With no line of code to go by, the like faults of two loops may well be two faults. One with no script, such as a
    script that ran out, is its own test's affair.
    """
    is_placed = finding["location"] and finding["script"] is not None
    return finding["kind"], finding["code"], finding["fix"], finding["location"], "" if is_placed else subject


def _rows(counts: Counter[tuple[str, str]]) -> list[JSON]:
    return [{"reply": reply, "outcome": outcome, "runs": runs} for (reply, outcome), runs in counts.items()]


def _length(finding: JSON) -> tuple[bool, int]:
    return finding["script"] is None, len(finding["script"] or "")
