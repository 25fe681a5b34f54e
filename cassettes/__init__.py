"""Recordings: open them, make them, replay them."""

from stopreason.cassettes.cassette import Cassette, CassetteError, Outcome
from stopreason.cassettes.exchange import Exchange
from stopreason.cassettes.loading import load
from stopreason.cassettes.writing import CassetteWriter

__all__ = ["Cassette", "CassetteError", "CassetteWriter", "Exchange", "Outcome", "load"]
