"""Findings with one cause, from their first page to their end. No clock, disk or network."""
