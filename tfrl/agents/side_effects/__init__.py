"""Agents that avoid side effects."""
