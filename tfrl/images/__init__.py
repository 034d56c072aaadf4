"""Pictures: resizing them, reading them from disk, and showing them."""
