"""The ways in to the engine: in process, and over a socket. They only carry bytes."""
