"""The commands that judge or decide: `check`, `status`, `baseline` and `incident`."""
