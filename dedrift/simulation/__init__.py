"""Simulated agents and the studies that run on them."""
