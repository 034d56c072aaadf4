"""Environments, their wrappers, and what tfrl knows of them.

Importing this package registers tfrl's own tasks, so `gym.make("tfrl.envs:tfrl/PointMass-v0")`
finds them. Those addresses are public.
"""

from typing import Any

import gymnasium as gym

from tfrl.envs.tasks import fragile, safelife
from tfrl.envs.tasks.babyai import BabyAI
from tfrl.envs.tasks.bandit import Bandit
from tfrl.envs.tasks.corridor import Corridor
from tfrl.envs.tasks.curriculum import Ladder
from tfrl.envs.tasks.grids import Chain, FourRooms, Maze, Room, SlipperyFourRooms
from tfrl.envs.tasks.hover import Hover
from tfrl.envs.tasks.point_mass import PointMass
from tfrl.envs.tasks.point_maze import PointMaze
from tfrl.envs.tasks.routing import Routing
from tfrl.envs.tasks.two_views import TwoViews

# Classes rather than module paths, because snapshots keep the entry point.
_TASKS: dict[Any, int | None] = {BabyAI: None, Bandit: 1, PointMass: 50, Routing: 20, TwoViews: 1}
_TASKS |= {Corridor: 100, Hover: 100, Ladder: None, PointMaze: 50}
_TASKS |= dict.fromkeys((Chain, FourRooms, Maze, Room, SlipperyFourRooms))  # They keep their own.
for _task, _limit in _TASKS.items():
    gym.register(f"tfrl/{_task.__name__}-v0", _task, max_episode_steps=_limit)
_VARIANTS: dict[str, tuple[Any, int | None, dict[str, str]]] = {
    **{name: (fragile.Fragile, 30, {"layout": name}) for name in fragile.LAYOUTS},
    **{f"SafeLife-{name}": (safelife.SafeLife, None, {"task": name}) for name in safelife.TASKS},
}
for _name, (_task, _limit, _arguments) in _VARIANTS.items():
    gym.register(f"tfrl/{_name}-v0", _task, max_episode_steps=_limit, kwargs=_arguments)
