"""Calling the agent under test."""
