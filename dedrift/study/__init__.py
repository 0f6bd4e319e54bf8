"""The published study, and the simulated agent of `sim` and `demo`."""
