"""tfrl's own tasks."""
