"""Keeping the store: copies of it, and what may leave it."""
