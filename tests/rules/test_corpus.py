from anthropic.types.beta import BetaMessage

from benchmarks.conformance.refusals import POLICIES, answered_alike, judged, wrongly_refused
from stopreason.protocol import seals
from stopreason.rules import lint
from tests.rules.build import HI, assistant, result, user
from tests.shared import exchanges, needs_corpus

pytestmark = needs_corpus


def test_no_request_that_got_a_200_is_refused():
    accepted, refused, _ = wrongly_refused()
    assert accepted > 1000
    assert refused == []


def test_recorded_400s_get_the_same_answer():
    alike, different, _ = answered_alike()
    assert alike / (alike + len(different)) >= 0.95, different


def test_recorded_signatures_have_a_real_shape():
    replies = [each["response"] for each in exchanges() if not each["suspect"] and isinstance(each["response"], dict)]
    blocks = [block for reply in replies for block in reply.get("content") or () if isinstance(block, dict)]
    signatures = [block["signature"] for block in blocks if "REDACTED" not in block.get("signature", "REDACTED")]
    assert len(signatures) > 20
    assert all(map(seals.has_real_shape, signatures))


def test_a_correct_loop_can_send_every_recorded_reply_back():
    tried = 0
    for record, refusal in judged(200):
        reply = record["response"]
        if refusal or record["suspect"] or not isinstance(reply, dict) or "REDACTED" in str(reply["content"]):
            continue
        if not any(block.get("text", "x").strip() for block in reply["content"]):
            continue
        results = [result(block["id"]) for block in reply["content"] if block["type"] == "tool_use"]
        after = [] if reply["stop_reason"] == "pause_turn" else [user(*results) if results else HI]
        blocks = BetaMessage.construct(**reply).content
        for content in (blocks, [block.model_dump() for block in blocks]):
            body = {**record["request"], "messages": [*record["request"]["messages"], assistant(*content), *after]}
            if reply.get("container"):
                body["container"] = reply["container"]["id"]
            assert lint(body, ignore=POLICIES[200].ignore) == [], record["file"]
        tried += 1
    assert tried > 500
