"""A strict fake of the Anthropic Messages API, and a test kit for agent loops."""
