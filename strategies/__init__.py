"""Hypothesis strategies, and the search that drives them."""
