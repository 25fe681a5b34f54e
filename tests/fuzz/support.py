"""What the fuzzer's tests share."""

import pytest

from stopreason import AgentBug, fuzz


def findings_of(agent, **options):
    with pytest.raises(AgentBug) as failure:
        fuzz(agent, **{"seed": 0, "examples": 0} | options)
    return failure.value.findings


def kinds_of(agent, **options):
    return [finding.kind for finding in findings_of(agent, **options)]


def run_pasted(finding, **names):
    """Runs a finding's test, as pasted into a module that has these names."""
    exec(finding.test, names)
    next(test for name, test in names.items() if name.startswith("test_"))()
