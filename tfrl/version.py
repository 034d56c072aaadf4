"""The version of tfrl."""

__version__ = "0.1.0"
