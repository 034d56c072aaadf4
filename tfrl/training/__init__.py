"""The training loop, the run folder and evaluation. They know no algorithm."""
