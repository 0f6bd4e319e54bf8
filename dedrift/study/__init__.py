"""Simulated agents, and the drills and studies that run on them."""
