"""What the benchmarks measure in a point maze."""

import importlib

import pytest
from helpers import ROOT


@pytest.mark.parametrize(
    ("maze_type", "targets", "cells"),
    [
        ("square_a", [(0.2, -0.4)], 1),
        ("square_a", [(1.6, 0.1)], 7),  # Round the wall, and not through it.
        ("square_a", [(2, 0), (0, -4)], 9),  # The three cells before the fork count once.
        ("square_large", [(9, 9)], 23),
    ],
)
def test_the_cells_on_the_shortest_ways(monkeypatch, maze_type, targets, cells):
    monkeypatch.syspath_prepend(ROOT / "benchmarks" / "learning")
    measures = importlib.import_module("goal_measures")
    assert measures.cells_on_ways(measures.maze(maze_type), targets) == cells
