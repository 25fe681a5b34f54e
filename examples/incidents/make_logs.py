"""Writes logs/ by running each old loop against the fake: `python -m examples.incidents.make_logs [FOLDER]`."""

import io
import json
import logging
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from stopreason import FakeClaude, call, pause, refuse, reply, say, thinking, truncated
from stopreason.cassettes import Cassette, Exchange, Outcome

ORIGIN = "Made by examples/incidents/make_logs.py against stopreason's fake, not recorded from the real API."


def record(target, prompts, *turns):
    """Runs `module:function` on each prompt. The cassette gets every exchange, and the exception at the end."""
    cassette, fake = Cassette(origin=ORIGIN), FakeClaude().script(*turns)
    handle = fake.engine.handle

    def handle_and_keep(method, path, headers, body, base=""):
        if len(cassette.exchanges) > len(turns):
            raise SystemExit  # as when someone kills a runaway
        response = handle(method, path, headers, body, base)
        sent = response.body + b"".join(step for step in response.steps or () if isinstance(step, bytes))
        kind = {"content-type": "text/event-stream" if response.streamed else "application/json"}
        cassette.exchanges.append(Exchange.from_http(body, headers, response.status, kind, sent))
        return response

    fake.engine.handle = handle_and_keep
    fake.open()
    try:
        module, function = target.split(":")
        agent = getattr(import_module(f"examples.incidents.{module}"), function)
        with suppress(SystemExit):
            for prompt in prompts:
                agent(prompt)
    except Exception as error:
        cassette.outcome = Outcome(type(error).__name__, str(error))
    finally:
        fake.close()
    return cassette


def as_json(value):
    return json.dumps(value, indent=1) + "\n"


def as_har(cassette):
    entries = [
        {
            "request": {"method": "POST", "url": each.url, "postData": {"text": json.dumps(each.request)}},
            "response": {"status": each.status, "content": {"text": each.body.decode()}},
        }
        for each in cassette.exchanges
    ]
    return as_json({"log": {"version": "1.2", "comment": ORIGIN, "entries": entries}})


def debug_log(*run):
    logger, handler = logging.getLogger("anthropic"), logging.StreamHandler(text := io.StringIO())
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    handler.addFilter(lambda line: not line.exc_info)  # tracebacks hold this machine's paths
    try:
        record(*run)
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
    return text.getvalue()


def read(path):
    return call("read", {"path": path})


def main(folder):
    def write(name, text):
        (folder / name).write_text(text, encoding="utf-8")

    notes = call("write", {"path": "notes.md", "text": "The plan has three parts, which follow in order of cost."})
    orders = [{"order": "A-1088"}, {"order": "A-1094"}]
    lookups = [call("find_order", order) for order in orders]
    refunds = reply("Both arrived damaged, so I will refund them.", *(call("refund", order) for order in orders))
    prompt = "Orders A-1088 and A-1094 arrived broken. Please refund both."
    write("refund.json", as_json(record("refund_agent:run", [prompt], *lookups, refunds).exchanges[-1].request))

    chapters = [read(f"chapter{number}.md") for number in (1, 2, 3)]
    record("trimming:old", ["Summarise the book."], *chapters).save(folder / "trimming.jsonl")
    history = record("reminder:old", ["Update the notes."], read("plan.md"), notes).exchanges[-1].request["messages"]
    write("reminder.json", as_json(history))
    write("kept_call.har", as_har(record("kept_call:old", ["Write the notes.", "Are you done?"], truncated(notes))))
    signed = record("lost_signature:old", ["What is the plan?"], reply(thinking("It is in a file."), read("plan.md")))
    signed.save(folder / "lost_signature.yaml", format="vcrpy")
    write("empty_error.log", debug_log("empty_error:old", ["Read the budget."], read("locked/budget.md")))

    refusals = record("endless_refusal:old", ["Help me with this."], *[refuse()] * 12)
    del refusals.exchanges[12:]
    refusals.outcome = None
    refusals.save(folder / "endless_refusal.jsonl")
    cut = record("cut_call:old", ["Write the notes."], truncated(notes, at=50), say("The notes are written."))
    cut.save(folder / "cut_call.yaml", format="vcrpy")
    write(
        "dropped_pause.har",
        as_har(record("dropped_pause:old", ["Research this."], read("plan.md"), pause("Searching."))),
    )
    half = say("The answer comes in two halves, and this is the second.").cut(clean=True)
    write("cut_stream.sse", record("cut_stream:old", ["Explain."], half).exchanges[0].body.decode())
    record("first_block:old", ["Is 91 prime?"], reply(thinking(), "No.")).save(folder / "first_block.jsonl")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("logs"))
