"""Whether we refuse what the real API refused in the recordings, and nothing else."""

from benchmarks.corpus import message_exchanges
from stopreason.protocol.request import request_of
from stopreason.rules import Policy, first_violation

# Recorders drop headers, so a missing one proves nothing. Where a request got a 200, it had the beta that it needed.
WAIVED = {"model-retired", "auth-missing", "version-missing"}
NEEDS_BETA = {"field-needs-beta", "output-format-deprecated", "thinking-budget-not-below-max"}
POLICIES = {200: Policy(WAIVED | NEEDS_BETA), 400: Policy(WAIVED)}
# Recorded 400s that are no test of the rules, by a piece of their message.
SET_ASIDE = {
    "all messages must have non-empty content": "the wording has changed since",
    "Schema is too complex": "depends on the size of the compiled grammar, whose limit is not public",
    "compiled grammar is too large": "depends on the size of the compiled grammar, whose limit is not public",
    "credit balance": "depends on the account",
}


def judged(status):
    for record in message_exchanges():
        if record["status"] == status and isinstance(record["request"], dict):
            headers = {name.lower(): value for name, value in record["request_headers"].items()}
            if not headers.get("anthropic-version", "")[:1].isdigit():  # masked
                headers.pop("anthropic-version", None)
            yield record, first_violation(request_of(record["request"], headers), POLICIES[status])


def where(record):
    return f"{record['source']} {record['file']} #{record['index']}"


def wrongly_refused():
    """How many requests got a 200; those that we refuse; and refused ones that were not stored as they were sent."""
    total, refused, suspect = 0, [], []
    for record, found in judged(200):
        total += 1
        if found:
            (suspect if record["suspect"] else refused).append(f"{where(record)}: {found.rule}")
    return total, refused, suspect


def answered_alike():
    """How many recorded 400s get the same status and message; those that don't; and those set aside."""
    alike, different, aside = 0, [], []
    for record, found in judged(400):
        message = record["response"]["error"]["message"]
        reason = next((why for piece, why in SET_ASIDE.items() if piece in message), None)
        if found and (found.status, found.message) == (400, message):
            alike += 1
        elif reason or record["suspect"]:
            aside.append(f"{where(record)}: set aside ({reason or 'not stored as it was sent'}): {message}")
        else:
            different.append(f"{where(record)}: {message} We say: {found.message if found else 200}")
    return alike, different, aside


def measure():
    total, refused, suspect = wrongly_refused()
    alike, different, aside = answered_alike()
    compared = alike + len(different)
    return [
        (
            "recorded requests that got 200 and that we refuse (retired models are served)",
            f"{len(refused)} of {total}, and {len(suspect)} that were not stored as sent",
            refused + [f"{line} (not stored as it was sent)" for line in suspect],
        ),
        (
            "recorded 400s given the same status and message",
            f"{alike / max(compared, 1):.0%} ({alike} of {compared}; {len(aside)} more set aside)",
            different + aside,
        ),
    ]
