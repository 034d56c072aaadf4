"""Marks for tests that need an optional package."""

import importlib.util

import pytest

needs_safelife = pytest.mark.skipif(
    importlib.util.find_spec("safelife") is None, reason="run make safelife"
)
