"""Agents side by side, by the interquartile mean over seeds (Agarwal et al. 2021)."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfrl import figures
from tfrl.errors import InputError
from tfrl.training.reports.curves import bootstrapped
from tfrl.training.run.run_folder import RunFolder, write_table

_POINTS = 30


def interquartile_mean(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """The mean without the lowest and the highest quarter, each rounded down."""
    count = values.shape[axis]
    return np.sort(values, axis).take(range(count // 4, count - count // 4), axis).mean(axis)


def summarise(runs: Sequence[Sequence[tuple[float, float]]]) -> tuple[np.ndarray, ...]:
    """Steps on a logarithmic scale that all runs cover, the IQM there, and its 95% interval."""
    start, end = max(run[0][0] for run in runs), min(run[-1][0] for run in runs)
    steps = np.unique(np.geomspace(min(start, end), end, _POINTS).round())
    returns = np.array([_smoothed(run, steps) for run in runs])
    return steps, *bootstrapped(returns, interquartile_mean)


def draw(groups: Mapping[str, Sequence[Path]], title: str, figure: Path, table: Path) -> None:
    """One curve for each named group of run folders, and the same numbers as a CSV file."""
    rows: list[dict[str, Any]] = []
    with figures.panels(figure) as (axes,):
        for agent, folders in groups.items():
            runs = [RunFolder(folder).read_returns() for folder in folders]
            if not all(runs):
                raise InputError(f"a run of {agent} finished no episode: raise --steps")
            steps, middle, low, high = summarise(runs)
            (line,) = axes.plot(steps, middle, label=agent, marker="." if len(steps) < 3 else None)
            axes.fill_between(steps, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
            rows += [
                {"agent": agent, "step": int(step), "iqm": iqm, "low": a, "high": b}
                for step, iqm, a, b in zip(steps, middle, low, high, strict=True)
            ]
        axes.set(xscale="log", xlabel="environment steps", ylabel="return while training")
        axes.set_title(f"{title}: IQM of {len(folders)} seeds, 95% interval", fontsize="medium")
        axes.legend(fontsize="small")
    write_table(table, rows)


def _smoothed(run: Sequence[tuple[float, float]], steps: np.ndarray) -> np.ndarray:
    """Average the episodes between neighbouring `steps`, and interpolate those means."""
    ends, returns = np.transpose(run)
    bins = np.unique(np.searchsorted(steps, ends), return_inverse=True)[1]
    counts = np.bincount(bins)
    return np.interp(steps, np.bincount(bins, ends) / counts, np.bincount(bins, returns) / counts)
