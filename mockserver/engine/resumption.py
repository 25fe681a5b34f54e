"""Resumption: a reply stops with its unfinished block set apart, and the next one opens with that block again."""

from stopreason.engine.draft import Draft, payload
from stopreason.engine.sent import Recent
from stopreason.protocol.content import CALLS
from stopreason.protocol.ids import make_id
from stopreason.protocol.jsontext import JSON
from stopreason.protocol.request import Settings

_RESUMABLE = ("max_tokens", "server_timeout", "pause_turn", "refusal")


class Resumptions:
    def __init__(self) -> None:
        self._unfinished: Recent[tuple[JSON, str]] = Recent()  # by token: the block, and what was produced of it

    def suspend(self, message: JSON, draft: Draft) -> None:
        message["incomplete_content"] = []
        if draft.stop not in _RESUMABLE:
            return
        token = make_id("resume", message["id"])
        if draft.unfinished:
            block = draft.content.pop()
            message["incomplete_content"] = [_incomplete(block, draft.partial_json)]
            if draft.stop != "refusal":  # another model starts the block afresh
                self._unfinished[token] = (
                    block,
                    (draft.partial_json if block["type"] in CALLS else payload(block)) or "",
                )
            draft.partial_json = None
        resumption = {"type": "available_on_other_model" if draft.stop == "refusal" else "available", "token": token}
        message["stop_details"] = {"type": draft.stop, "resumption": resumption} | (message["stop_details"] or {})

    def resume(self, draft: Draft, settings: Settings) -> str | None:
        """Makes the draft open with the unfinished block. Returns why it cannot, if so."""
        found = self._unfinished.get(str(settings.field("resumption", "token")))
        if found is None:
            return None
        block, shown = found
        kind = block["type"]
        first = draft.content[0] if draft.content and draft.content[0]["type"] == kind else None
        goes_on = first is not None and (payload(first) or "").startswith(shown)
        if kind in CALLS:
            if first is None or not goes_on or first.get("name") != block.get("name"):
                return f"a resumed reply opens with the call that was cut, {block.get('name')} {shown}"
            draft.content[0] = first | {"id": block["id"]}
        elif first is None:
            draft.content.insert(0, block)
        elif not goes_on:
            draft.content[0] = first | {kind: shown + first[kind]}
        draft.replayed = len(shown)
        return None


def _incomplete(block: JSON, partial_json: str | None) -> JSON:
    shown = {"tool_use_id" if key == "id" else key: value for key, value in block.items()}
    shown.pop("signature", None)
    if block["type"] in CALLS:
        del shown["input"]
        shown["partial_json"] = partial_json or ""
    return shown | {"type": f"incomplete_{block['type']}"}
