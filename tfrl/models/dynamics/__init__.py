"""Models of what happens next."""
