"""Agents that fit a model and plan through it."""
