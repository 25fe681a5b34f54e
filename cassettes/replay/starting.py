"""Puts a recording behind an engine."""

from typing import Any

from stopreason.cassettes.cassette import Cassette
from stopreason.cassettes.loading import load
from stopreason.cassettes.replay.player import Replay
from stopreason.engine import Engine
from stopreason.fake import FakeClaude
from stopreason.protocol.documents import FilePath


def player_for(cassette: Cassette, **options: Any) -> Replay:
    """`options` are `Replay`'s. On its own, a player sees only the requests that the rules accept."""
    return Replay(cassette, **options)


def prepare(engine: Engine, cassette: Cassette, **options: Any) -> Replay:
    """Makes the engine answer from the recording, also where the real API and today's rules disagree."""
    player = player_for(cassette, **options)
    with engine.lock:
        # Turns or exchanges that were still to come would otherwise be forgotten.
        engine.transcript.verdicts += engine.player.leftovers()
        engine.player, engine.overrule = player, player.overrule
        engine.waive(["model-retired"])
    return player


def start(fake: FakeClaude, recording: FilePath | Cassette, **options: Any) -> Replay:
    return prepare(fake.engine, recording if isinstance(recording, Cassette) else load(recording), **options)
