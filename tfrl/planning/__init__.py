"""Optimisers of action sequences. They see an objective and bounds, nothing else."""
