"""Agents that discover skills."""
