"""Agents that reach goals."""
