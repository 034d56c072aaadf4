"""Stepping environments. Nothing here imports TensorFlow."""
