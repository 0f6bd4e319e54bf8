"""Asking the agent: `canary run`, `canary try` and `monitor`."""
