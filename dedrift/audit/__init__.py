"""`suite audit`: whether a suite is any good, from the answers that are stored."""
