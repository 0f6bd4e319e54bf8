"""The vocabulary: config, suite, record and verdict."""
