"""Making recordings: in a test, through a proxy, and in production."""

# Production needs the SDK and not the fake; a test needs the fake, and may have no SDK that takes middleware.
lazy from stopreason.cassettes.recording.middleware import Recorder
lazy from stopreason.cassettes.recording.modes import use_cassette

__all__ = ["Recorder", "use_cassette"]
