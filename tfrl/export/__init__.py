"""Policies and encoders in formats that open without tfrl."""
