"""Keras building blocks."""
