"""A run's folder: saving it, and taking it up again."""
