"""The compositions that algorithms are built from."""
