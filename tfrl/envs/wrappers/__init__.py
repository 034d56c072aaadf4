"""tfrl's Gymnasium wrappers."""
