"""The names under which snapshots refer to tfrl's own classes and functions.

A name is part of the file format and stays for good. Its address follows the code when that moves.
"""

import contextlib
import pkgutil
from typing import Any

from tfrl.errors import InputError

ADDRESSES = {
    "AUP": "tfrl.agents.aup:AUP",
    "BabyAI": "tfrl.envs.babyai:BabyAI",
    "Bandit": "tfrl.envs.bandit:Bandit",
    "Blueprint": "tfrl.envs.blueprint:Blueprint",
    "BonusReplay": "tfrl.agents.parts:BonusReplay",
    "Chain": "tfrl.envs.grids:Chain",
    "Chunk": "tfrl.storage.chunks:Chunk",
    "Corridor": "tfrl.envs.corridor:Corridor",
    "CountBonus": "tfrl.agents.parts:CountBonus",
    "Curriculum": "tfrl.envs.curriculum:Curriculum",
    "DDPG": "tfrl.agents.actor_critic:DDPG",
    "DQN": "tfrl.agents.dqn:DQN",
    "DQNTeam": "tfrl.agents.team:DQNTeam",
    "DiscreteSAC": "tfrl.agents.actor_critic:DiscreteSAC",
    "DynamicsEnsemble": "tfrl.models.ensemble:DynamicsEnsemble",
    "EDL": "tfrl.agents.edl:EDL",
    "EnvInfo": "tfrl.envs.info:EnvInfo",
    "EnvSource": "tfrl.envs.source:EnvSource",
    "EpisodicPolicy": "tfrl.policies.episodic:EpisodicPolicy",
    "ForwardVelocity": "tfrl.envs.wrappers:ForwardVelocity",
    "FourRooms": "tfrl.envs.grids:FourRooms",
    "Fragile": "tfrl.envs.fragile:Fragile",
    "GoalDDPG": "tfrl.agents.goals:GoalDDPG",
    "GoalDQN": "tfrl.agents.goal_dqn:GoalDQN",
    "GoalPPO": "tfrl.agents.goals:GoalPPO",
    "HDQN": "tfrl.agents.discrete_hierarchy:HDQN",
    "HierarchicalDDPG": "tfrl.agents.goal_hierarchy:HierarchicalDDPG",
    "HierarchicalPPO": "tfrl.agents.goal_hierarchy:HierarchicalPPO",
    "HierarchyPolicy": "tfrl.policies.hierarchy:HierarchyPolicy",
    "Hook": "tfrl.training.hooks:Hook",
    "Hover": "tfrl.envs.hover:Hover",
    "ICEM": "tfrl.planning.icem:ICEM",
    "ICM": "tfrl.agents.parts:ICM",
    "ImgWrapperEnv": "tfrl.envs.frames:ImgWrapperEnv",
    "KnownFunction": "tfrl.envs.tasks:KnownFunction",
    "Ladder": "tfrl.envs.curriculum:Ladder",
    "LatentPolicy": "tfrl.policies.latent:LatentPolicy",
    "MLPDynamics": "tfrl.models.mlp:MLPDynamics",
    "MPCAgent": "tfrl.agents.mpc:MPCAgent",
    "MPCController": "tfrl.policies.mpc:MPCController",
    "MPPI": "tfrl.planning.mppi:MPPI",
    "Maze": "tfrl.envs.grids:Maze",
    "ModelDQN": "tfrl.agents.model_dqn:ModelDQN",
    "NEC": "tfrl.agents.nec:NEC",
    "NetworkPolicy": "tfrl.policies.network:NetworkPolicy",
    "NormalizedEnv": "tfrl.envs.normalized:NormalizedEnv",
    "OptionsDQN": "tfrl.agents.options_dqn:OptionsDQN",
    "OptionsPolicy": "tfrl.policies.options:OptionsPolicy",
    "PPO": "tfrl.agents.on_policy:PPO",
    "PixelMPCAgent": "tfrl.agents.pixel_mpc:PixelMPCAgent",
    "PointMass": "tfrl.envs.point_mass:PointMass",
    "PointMaze": "tfrl.envs.point_maze:PointMaze",
    "Policy": "tfrl.policies.base:Policy",
    "REINFORCE": "tfrl.agents.on_policy:REINFORCE",
    "RL2Env": "tfrl.envs.rl2:RL2Env",
    "RND": "tfrl.agents.parts:RND",
    "RNNDynamics": "tfrl.models.recurrent:RNNDynamics",
    "RankedReplay": "tfrl.agents.parts:RankedReplay",
    "Replay": "tfrl.agents.own_replay:Replay",
    "Rescaled": "tfrl.envs.tasks:Rescaled",
    "RewardModel": "tfrl.models.outcomes:RewardModel",
    "Room": "tfrl.envs.grids:Room",
    "Routing": "tfrl.envs.routing:Routing",
    "SAC": "tfrl.agents.actor_critic:SAC",
    "SNNHRL": "tfrl.agents.discrete_hierarchy:SNNHRL",
    "SafeLife": "tfrl.envs.safelife:SafeLife",
    "Sampler": "tfrl.sampling.sampler:Sampler",
    "Serializable": "tfrl.serializable:Serializable",
    "SetReplay": "tfrl.agents.parts:SetReplay",
    "SkillPolicy": "tfrl.policies.skills:SkillPolicy",
    "SkillSAC": "tfrl.agents.skills:SkillSAC",
    "SlipperyFourRooms": "tfrl.envs.grids:SlipperyFourRooms",
    "TeamPolicy": "tfrl.policies.team:TeamPolicy",
    "TerminationModel": "tfrl.models.outcomes:TerminationModel",
    "Trials": "tfrl.envs.trials:Trials",
    "TwoViews": "tfrl.envs.two_views:TwoViews",
    "Upright": "tfrl.envs.tasks:Upright",
    "VAE": "tfrl.models.vae:VAE",
    "Walk": "tfrl.envs.grids:Walk",
    "blank_simulator": "tfrl.storage.simulators:rebuild",
    "chunk_file": "tfrl.storage.chunks:read",
    "env_of_id": "tfrl.envs.make:made_again",
    "keras_model": "tfrl.storage.keras_models:rebuild_model",
    "keras_subclass": "tfrl.storage.keras_models:rebuild_subclass",
    "mujoco_env": "tfrl.storage.environments:rebuild_mujoco",
    "set_attributes": "tfrl.storage.environments:set_attributes",
    "tf_function": "tfrl.storage.keras_models:rebuild_function",
    "user_code": "tfrl.storage.codec:rebuild_user_code",
}
_NAMES = {address: name for name, address in ADDRESSES.items()}


def name_of(definition: Any) -> str | None:
    """The registered name of a class or function, or `Class.method`, if it has one."""
    head, dot, method = definition.__qualname__.partition(".")
    name = _NAMES.get(f"{definition.__module__}:{head}")
    # A user's wrapper may carry the names of what it wraps.
    with contextlib.suppress(AttributeError, ValueError):
        if name and lookup(name + dot + method) is definition:
            return name + dot + method
    return None


def lookup(name: str) -> Any:
    """The class or function that is registered as `name`."""
    head, dot, method = name.partition(".")
    if head not in ADDRESSES:
        raise InputError(f"it holds a {name}, which this tfrl does not know: upgrade tfrl")
    return pkgutil.resolve_name(ADDRESSES[head] + dot + method)
