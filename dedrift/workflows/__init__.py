"""What each command does: open the store, call the analysis, commit."""
