"""A logged history can have a result whose call the client dropped. The replay needs that call back."""

from dataclasses import replace

from stopreason.cassettes import Exchange
from stopreason.cassettes.importers.rebuilding import set_reply
from stopreason.cassettes.replay.conversations import Entry
from stopreason.cassettes.replay.diagnosis import Diagnosis, diagnose, first_prompt
from stopreason.cassettes.replay.progress import answered_calls
from stopreason.protocol.content import text_of
from stopreason.protocol.jsontext import JSON
from stopreason.scripts.inputs import sample_input


def orphaned(diagnosis: Diagnosis) -> Entry | None:
    """The exchange whose request answers calls that are in no reply, where the reply before it may have had them."""
    violation = diagnosis.violation
    if violation is None or violation.rule != "tool-result-unexpected":
        return None
    lost = set(violation.ids).difference(*(entry.calls for entry in diagnosis.entries))
    for entry in diagnosis.thread:
        if entry.seen.request and lost & answered_calls(entry.seen.request):
            parent = entry.parent
            return None if parent and (parent.calls or parent.recorded.exact_reply) else entry
    return None


def with_lost_calls(diagnosis: Diagnosis, entry: Entry, offered: dict[str, JSON]) -> Diagnosis | None:
    """The recording as it would be with the calls that `entry` answers. None if there is no tool to call."""
    said = entry.parent.seen.content if entry.parent else []
    like = _likely_call(diagnosis, offered, text_of(said))
    if like is None or entry.seen.request is None:
        return None
    if entry.parent:
        exchange = replace(entry.parent.recorded)
    else:
        opening = [{"role": "user", "content": prompt}] if (prompt := first_prompt(entry)) else []
        exchange = Exchange({"messages": opening} if opening else None, exact_request=False)
    set_reply(exchange, [*said, *(like | {"id": each} for each in sorted(answered_calls(entry.seen.request)))], "lost")
    exchanges = list(diagnosis.cassette.exchanges)
    at = (entry.parent or entry).number - 1
    exchanges[at : at + bool(entry.parent)] = [exchange]
    guess = f"The history has lost the call that a result answers. It was played as a call to `{like['name']}`."
    mended = diagnose(
        replace(diagnosis.cassette, exchanges=exchanges, notes=[*diagnosis.cassette.notes, guess]), diagnosis.waived
    )
    # Every request that was rebuilt from this history has the fault, but it was the logged one that failed.
    faulty = [each for each in mended.thread if each.seen.violation]
    point = next((each for each in faulty if each.recorded.exact_request), faulty[-1])
    return replace(mended, point=point, symptom=diagnosis.symptom, has_lost_turns=True)


def _likely_call(diagnosis: Diagnosis, offered: dict[str, JSON], said: str) -> JSON | None:
    """One that the model did make, or else one to the tool that its words name, or to the first."""
    for entry in diagnosis.thread:
        for block in entry.seen.content:
            if block.get("type") == "tool_use":
                return block
    name = next((name for name in offered if name in said), next(iter(offered), None))
    return None if name is None else {"type": "tool_use", "name": name, "input": sample_input(offered[name])}
