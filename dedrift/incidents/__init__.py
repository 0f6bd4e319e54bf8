"""From findings to incidents, acknowledgements and a verdict. No clock, disk or network."""
