"""Training scripts. `tfrl train NAME` runs the `main` of the module `NAME`."""
