"""Giving an agent the weights of another run."""

import os
from typing import Any

from tfrl import snapshots
from tfrl.abilities import TakesNetworks
from tfrl.descriptions import describe, differences
from tfrl.envs.info import env_of
from tfrl.errors import InputError
from tfrl.training.run.contents import actor_in, policy_in
from tfrl.training.run.run_folder import RunFolder, snapshot_at

# Shapes alone may not show these.
_MEANINGS = ("activation", "head", "hidden_sizes", "dueling", "goal_radius", "normalize_inputs")


def take_weights(agent: Any, path: str | os.PathLike[str]) -> None:
    """Those of the policy, and the critics too if `path` has an agent of the same class."""
    folder = RunFolder(path)
    saved = snapshots.load(folder.checkpoint if folder.checkpoint.exists() else snapshot_at(path))
    saved, policy = actor_in(saved), policy_in(saved)
    try:
        if type(policy) is not type(agent.policy):
            ours = type(agent.policy).__name__
            raise InputError(f"it holds a {type(policy).__name__}, and the agent has a {ours}")
        changed = differences(describe(policy), describe(agent.policy))
        if unlike := [each for each in changed if each.split(" ")[0].endswith(_MEANINGS)]:
            raise InputError(f"its policy differs in {unlike[0]}")
        if (built_for := env_of(agent.policy)) is not None:
            built_for.require_suits(policy)
        if isinstance(agent, TakesNetworks):
            agent.take_networks_of(saved if type(saved) is type(agent) else policy)
        else:
            agent.policy.set_params(policy.get_param_values())
    except InputError as error:
        raise InputError(
            f"cannot start from {path}: {error}. Give a run with the same kind of network"
        ) from None
    agent.policy.env_statistics = policy.env_statistics
