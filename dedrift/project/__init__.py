"""A project on disk: its config, its store, and the cycles that arrive in it."""
