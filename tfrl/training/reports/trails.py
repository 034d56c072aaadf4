"""A picture of where a run's episodes went, and where they ended."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import gymnasium as gym
import numpy as np
from matplotlib.collections import LineCollection

from tfrl import figures
from tfrl.envs.source import EnvSource
from tfrl.sampling.sampler import Sampler
from tfrl.training.hooks import RunHook
from tfrl.training.run.run_folder import RunFolder
from tfrl.types import Episode, Step

_PATHS, _ENDS = 50, 2000
_SKILL_COLOURS = {"cmap": "tab10", "clim": (-0.5, 9.5)}


def trail(path: Episode) -> np.ndarray | None:
    """`[T, 2]` places of a path, and a third column with its skills, or with -1.

    A place is a grid's cell, or the first two entries of the achieved goal or of the observation.
    """
    obs, cells = path["next_observations"], path["env_infos"].get("cell")
    points = obs.get("achieved_goal") if isinstance(obs, dict) else obs
    if isinstance(cells, np.ndarray) and cells.shape[1:] == (2,):
        points = cells[:, ::-1] * [1, -1]
    if not isinstance(points, np.ndarray):
        return None
    found = np.zeros((len(points), 3), np.float32)
    points = points.reshape(len(points), -1)[:, :2]
    found[:, : points.shape[1]], found[:, 2] = points, path["agent_infos"].get("skill", -1)
    return found


@runtime_checkable
class HasWalls(Protocol):
    """A task whose walls are drawn beneath the trails."""

    def wall_lines(self) -> np.ndarray:
        """`[K, 2, 2]`: the two ends of each."""


def walls_of(env: gym.Env) -> np.ndarray:
    """The task's lines, if it has any."""
    return env.unwrapped.wall_lines() if isinstance(env.unwrapped, HasWalls) else np.zeros(0)


def draw_trails(axes: Any, walls: np.ndarray, trails: Sequence[np.ndarray]) -> None:
    """By skill where there is one, and otherwise by the step within the episode."""
    lines = np.concatenate([np.stack([each[:-1], each[1:]], axis=1) for each in trails])
    by_skill, ages = trails[-1][-1, 2] >= 0, [np.arange(1, len(each)) for each in trails]
    shades = lines[:, 1, 2] % 10 if by_skill else np.concatenate(ages)
    style: Any = _SKILL_COLOURS if by_skill else {"cmap": "viridis"}
    drawn = LineCollection(list(lines[..., :2]), array=shades, linewidth=0.8, alpha=0.7, **style)
    _frame(axes, walls, axes.add_collection(drawn), None if by_skill else "step of the episode")


def draw_ends(axes: Any, walls: np.ndarray, ends: np.ndarray) -> None:
    """Rows of a `trail`, and the run's step in a fourth column. By skill, or else by that step."""
    x, y, skills, steps = ends.T
    if skills[-1] >= 0:
        fading = 0.03 + 0.9 * (steps / steps.max()) ** 3
        drawn = axes.scatter(x, y, 9, skills % 10, alpha=fading, linewidths=0, **_SKILL_COLOURS)
    else:
        drawn = axes.scatter(x, y, 9, steps, cmap="plasma", linewidths=0)
    _frame(axes, walls, drawn, None if skills[-1] >= 0 else "step of the run")


def _frame(axes: Any, walls: np.ndarray, drawn: Any, legend: str | None) -> None:
    if len(walls):
        axes.add_collection(LineCollection(list(walls), color="0.2", linewidth=1.5))
        axes.set_aspect("equal")
    axes.autoscale()
    axes.grid(False)
    if legend:
        axes.figure.colorbar(drawn, ax=axes, label=legend)


class Trails(RunHook):
    """Keeps the latest paths, and the ends of evenly spaced episodes of the whole run."""

    name = "trails"

    def __init__(self, source: EnvSource) -> None:
        self._walls = walls_of(source.inspected())
        self._paths: list[np.ndarray] = []
        self._ends: list[list[float]] = []
        self._episodes, self._stride = 0, 1

    def after(self, step: Step, sampler: Sampler) -> Mapping[str, float]:
        for found in map(trail, step.paths):
            if found is None:
                continue
            self._paths = [*self._paths[1 - _PATHS :], found]
            if self._episodes % self._stride == 0:
                self._ends.append([*found[-1].tolist(), sampler.total_timesteps_sampled])
            if len(self._ends) > _ENDS:
                self._ends, self._stride = self._ends[::2], 2 * self._stride
            self._episodes += 1
        return {}

    def write(self, folder: RunFolder) -> None:
        if self._paths:
            with figures.panels(folder.trails, 2) as (left, right):
                draw_trails(left, self._walls, self._paths)
                draw_ends(right, self._walls, np.array(self._ends))
                left.set_title("the latest episodes")
                right.set_title("where episodes ended")

    def get_state(self) -> dict[str, Any]:
        counts = self._episodes, self._stride
        return {"paths": list(self._paths), "ends": np.array(self._ends), "counts": counts}

    def set_state(self, state: Mapping[str, Any]) -> None:
        self._paths, self._ends = list(state["paths"]), state["ends"].tolist()
        self._episodes, self._stride = state["counts"]
