"""From signatures to findings and incidents. No clock, disk or network."""
