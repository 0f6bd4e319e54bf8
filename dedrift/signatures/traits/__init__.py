"""Traits: a few general rules that turn any answer into named facts, each of which is yes or no."""
