"""The one way in: replies, failures, secrets and values."""
