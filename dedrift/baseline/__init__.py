"""Golden data, warm-up, and cycles laid out against them. No clock, disk or network."""
