"""Incidents of agent loops, each with its old code, its fix and a log."""
