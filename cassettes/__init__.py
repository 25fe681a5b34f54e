"""Recordings: open them, make them, replay them."""
