"""Learned dynamics, rewards and terminations."""
