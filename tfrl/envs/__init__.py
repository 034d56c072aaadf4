"""Environments, their wrappers, and what tfrl knows of them.

Importing this package registers tfrl's own tasks, so `gym.make("tfrl.envs:tfrl/PointMass-v0")`
finds them. That address is public.
"""

import gymnasium as gym

from tfrl.envs.point_mass import PointMass

# A class rather than a module path, because snapshots keep the entry point.
gym.register("tfrl/PointMass-v0", PointMass, max_episode_steps=50)  # type: ignore[arg-type]
