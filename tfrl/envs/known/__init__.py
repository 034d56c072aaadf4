"""Rewards and terminations that a controller need not learn."""
