"""From a recorded incident to a verdict on today's code, and to a regression test."""

from stopreason.incidents.api import assert_fixed, replay
from stopreason.incidents.outward import fuzz_outward
from stopreason.incidents.subject import IncidentError
from stopreason.incidents.verdicts import Result

__all__ = ["IncidentError", "Result", "assert_fixed", "fuzz_outward", "replay"]
