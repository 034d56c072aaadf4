"""Agents for sparse rewards."""
