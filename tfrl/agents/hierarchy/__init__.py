"""Agents with two levels."""
