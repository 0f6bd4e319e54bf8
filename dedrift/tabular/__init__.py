"""Rows and values from CSV and JSON, as people save them."""
