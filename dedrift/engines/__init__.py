"""The two ways to test tables against the baseline. No clock, disk or network."""
