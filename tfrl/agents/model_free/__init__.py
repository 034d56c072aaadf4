"""Agents that learn values or a policy directly."""
