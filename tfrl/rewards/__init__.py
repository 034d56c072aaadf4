"""Rewards that an agent gives itself."""
