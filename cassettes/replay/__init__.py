"""Recordings as replies, as transcripts and as findings."""

from stopreason.cassettes.replay.comparison import ABSENT, Comparison, Difference, first_difference
from stopreason.cassettes.replay.player import Replay
from stopreason.cassettes.replay.starting import player_for, prepare, start
from stopreason.cassettes.replay.tools import RecordedToolError, RecordedTools
from stopreason.cassettes.replay.transcripts import Transcriber, findings_of, judged, transcript_of
from stopreason.cassettes.replay.turns import script_of

__all__ = [
    "ABSENT",
    "Comparison",
    "Difference",
    "RecordedToolError",
    "RecordedTools",
    "Replay",
    "Transcriber",
    "findings_of",
    "first_difference",
    "judged",
    "player_for",
    "prepare",
    "script_of",
    "start",
    "transcript_of",
]
