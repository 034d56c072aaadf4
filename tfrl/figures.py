"""Matplotlib figures that need no display and leave pyplot's global state alone."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from tfrl import checks
from tfrl.storage.atomic import replacing


@contextlib.contextmanager
def panels(path: str | os.PathLike[str], count: int = 1) -> Iterator[list[Any]]:
    """Yield axes side by side, then write them in the format that the suffix of `path` names."""
    figure = Figure(figsize=(5.6 * count, 3.8), dpi=110, layout="constrained")
    suffixes = [f".{name}" for name in figure.canvas.get_supported_filetypes()]
    checks.choice(f"the suffix of {path}", Path(path).suffix.lower(), suffixes)
    axes = list(figure.subplots(1, count, squeeze=False)[0])
    for panel in axes:
        panel.grid(alpha=0.3)
    yield axes
    with replacing(path) as partial:
        figure.savefig(partial)
