"""How objects become bytes, and how bytes reach the disk."""
