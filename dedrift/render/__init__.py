"""Results as lines for a terminal, and in machine formats."""
