"""From cycles to a verdict, in either mode. No clock, disk or network."""
