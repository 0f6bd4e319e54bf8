"""Other tools' logs as records, one file per format."""
