"""Curves, logs and films."""
