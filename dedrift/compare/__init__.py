"""`compare`: two sets of cycles against each other, as a gate."""
