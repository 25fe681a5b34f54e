"""Fuzzes three loops, prints what it finds, and exits 0 if that is as expected."""

import sys

from examples import correct_loop, first_call_only, until_end_turn
from stopreason import AgentBug, call, fuzz, reply
from stopreason.report import print_findings, show


def findings_of(loop, agent):
    show(f"\n=== examples/{loop.__name__.rpartition('.')[2]}.py: {loop.__doc__}\n")
    try:
        show(str(fuzz(agent, seed=0)))
    except AgentBug as bug:
        print_findings(bug.findings, bug.report.summary)
        return bug.findings
    return []


def main():
    endless = findings_of(until_end_turn, lambda: until_end_turn.run("Weather in Paris?"))
    unpaired = findings_of(first_call_only, lambda: first_call_only.run("Weather in Paris?"))
    clean = findings_of(correct_loop, lambda: correct_loop.run("Weather in Paris?"))
    two_calls = (reply(call("get_weather"), call("get_weather")),)
    expected = {
        "the first loop goes on for ever after a refusal": any(
            finding.kind == "runaway" and finding.script.tail[0].stop == "refusal" for finding in endless
        ),
        "the second fails on one reply with two calls": [(finding.kind, finding.script.turns) for finding in unpaired]
        == [("pairing", two_calls)],
        "the third is clean": not clean,
    }
    print()
    for claim, holds in expected.items():
        print(f"{'As expected' if holds else 'NOT as expected'}: {claim}.")
    return 0 if all(expected.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
