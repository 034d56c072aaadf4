"""Named algorithms."""
