"""Learning curves, with the seeds of one configuration grouped."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfrl import figures
from tfrl.descriptions import differences
from tfrl.training.run.run_folder import FACTS, RunFolder

_RESAMPLES = 2000
_POINTS, _BINS = 200, 50
Curve = list[tuple[float, float]]


def plot(run_dirs: Sequence[str | os.PathLike[str]], out: str | os.PathLike[str]) -> None:
    """Draw the curves of these runs, grouped and labelled by their settings."""
    plot_groups(group([RunFolder(path) for path in run_dirs]), out)


def plot_groups(groups: dict[str, list[RunFolder]], out: str | os.PathLike[str]) -> None:
    """Draw return, and any side effects, against environment steps: a line for each group."""
    returns, damage = (
        {label: [run.read_returns(column) for run in runs] for label, runs in groups.items()}
        for column in ("return", "side_effects")
    )
    shown = {"episode return": returns}
    if any(map(any, damage.values())):  # Such runs have too many episodes to draw each.
        shown |= {"side effects": damage}
        shown = {
            name: {label: list(map(_binned, runs)) for label, runs in curves.items()}
            for name, curves in shown.items()
        }
    with figures.panels(out, len(shown)) as panels:
        for axes, (name, curves) in zip(panels, shown.items(), strict=True):
            _draw(axes, curves)
            axes.set(xlabel="environment steps", ylabel=name)
        if panels[0].lines:
            panels[0].legend(fontsize="small")


def _draw(axes: Any, curves: dict[str, list[Curve]]) -> None:
    for index, (label, runs) in enumerate(curves.items()):
        runs, colour = [run for run in runs if run], f"C{index}"
        if len(runs) == 1:
            axes.plot(*np.transpose(runs[0]), color=colour, marker=".", label=label)
        elif runs:
            steps, mean, low, high = summarise(runs)
            axes.plot(steps, mean, color=colour, label=f"{label} ({len(runs)} runs, 95% interval)")
            axes.fill_between(steps, low, high, color=colour, alpha=0.2, linewidth=0)


def _binned(run: Curve) -> Curve:
    """The means of the episodes that ended in each of `_BINS` stretches."""
    if len(run) <= _BINS:
        return run
    points = np.array(run)
    bins = np.ceil(points[:, 0] * _BINS / points[-1, 0])
    return [tuple(points[bins == index].mean(axis=0)) for index in np.unique(bins)]


def group(runs: Sequence[RunFolder]) -> dict[str, list[RunFolder]]:
    """Runs that differ only in seed and length, under a label that tells the groups apart."""
    configs: list[dict[str, Any]] = []
    members: list[list[RunFolder]] = []
    for run in runs:
        config = _without_seeds(run.read_config()) or {"folder": str(run.path)}
        index = next((i for i, other in enumerate(configs) if _is_alike(config, other)), None)
        if index is None:
            configs.append(config)
            members.append([run])
        else:
            members[index].append(run)
    labelled: dict[str, list[RunFolder]] = {}
    for config, own in zip(configs, members, strict=True):
        others = [other for other in configs if other is not config]
        names = [n for n in config if n not in ("env", "parts")]
        names = [n for n in names if any(other.get(n) != config[n] for other in others)]
        shared = [n for n in names if all(n in other for other in others)]
        if all(any(other[n] != config[n] for n in shared) for other in others):
            names = shared  # Enough to tell it apart.
        special = [f"{name}={config[name]}" for name in names]
        label = " ".join([config.get("env") or "", *special[:3]]).strip()
        labelled[f"{label} ({own[0].path})" if not label or label in labelled else label] = own
    return labelled


def summarise(runs: Sequence[Sequence[tuple[float, float]]]) -> tuple[np.ndarray, ...]:
    """Steps up to the end of the shortest run; the mean; and its bootstrap interval over runs."""
    start, end = min(run[0][0] for run in runs), min(run[-1][0] for run in runs)
    steps = np.linspace(start, end, _POINTS)
    returns = np.array([np.interp(steps, *np.transpose(run)) for run in runs])
    return steps, *bootstrapped(returns, np.mean)


def bootstrapped(returns: np.ndarray, statistic: Callable[..., Any]) -> tuple[np.ndarray, ...]:
    """A statistic over the runs in `[runs, steps]`, and the two ends of its 95% interval."""
    picks = np.random.default_rng(0).integers(len(returns), size=(_RESAMPLES, len(returns)))
    low, high = np.percentile(statistic(returns[picks], axis=1), [2.5, 97.5], axis=0)
    return statistic(returns, axis=0), low, high


def _without_seeds(config: dict[str, Any]) -> dict[str, Any]:
    ignored = ("seed", "steps", "n_parallel", "eval_every", "eval_episodes", *FACTS)
    kept = {name: v for name, v in config.items() if name not in ignored and v is not None}
    return {name: _without_seeds(v) if isinstance(v, dict) else v for name, v in kept.items()}


def _is_alike(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """The same flags, and parts that agree wherever both describe them."""
    flags = one.keys() - {"script"} == other.keys() - {"script"}
    return flags and not differences(one, other) and _classes(one) == _classes(other)


def _classes(config: object) -> list[str]:
    """Those of its parts. An argument that one run lacks may be a whole part."""
    if not isinstance(config, dict):
        return []
    inner = [name for value in config.values() for name in _classes(value)]
    return sorted([config["class"], *inner] if "class" in config else inner)
