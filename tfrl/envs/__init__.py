"""Building and describing environments, and the rewards of known tasks."""
