"""Canaries, their expectations and schemas, and their YAML."""
