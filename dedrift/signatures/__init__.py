"""A record in, named values out. No clock, disk or network."""
