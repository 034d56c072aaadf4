"""The names under which snapshots refer to tfrl's own classes and functions.

A name is part of the file format and stays for good. Its address follows the code when that moves.
"""

import contextlib
import pkgutil
from typing import Any

from tfrl.errors import InputError

ADDRESSES = {
    "AUP": "tfrl.agents.side_effects.aup:AUP",
    "BabyAI": "tfrl.envs.tasks.babyai:BabyAI",
    "Bandit": "tfrl.envs.tasks.bandit:Bandit",
    "Blueprint": "tfrl.envs.blueprint:Blueprint",
    "BonusReplay": "tfrl.replay.kinds:BonusReplay",
    "Bounds": "tfrl.planning.base:Bounds",
    "Chain": "tfrl.envs.tasks.grids:Chain",
    "Chunk": "tfrl.storage.chunks:Chunk",
    "Corridor": "tfrl.envs.tasks.corridor:Corridor",
    "CountBonus": "tfrl.rewards.bonuses:CountBonus",
    "Curriculum": "tfrl.envs.tasks.curriculum:Curriculum",
    "DDPG": "tfrl.agents.model_free.ddpg:DDPG",
    "DQN": "tfrl.agents.model_free.dqn:DQN",
    "DQNTeam": "tfrl.agents.model_free.team:DQNTeam",
    "DiscreteSAC": "tfrl.agents.model_free.discrete_sac:DiscreteSAC",
    "DynamicsEnsemble": "tfrl.models.dynamics.ensemble:DynamicsEnsemble",
    "EDL": "tfrl.agents.skills.edl:EDL",
    "EnvInfo": "tfrl.envs.info:EnvInfo",
    "EnvSource": "tfrl.envs.source:EnvSource",
    "EpisodicPolicy": "tfrl.policies.episodic:EpisodicPolicy",
    "ForwardVelocity": "tfrl.envs.wrappers.velocity:ForwardVelocity",
    "FourRooms": "tfrl.envs.tasks.grids:FourRooms",
    "Fragile": "tfrl.envs.tasks.fragile:Fragile",
    "GoalDDPG": "tfrl.agents.goals.ddpg:GoalDDPG",
    "GoalDQN": "tfrl.agents.exploration.goal_dqn:GoalDQN",
    "GoalPPO": "tfrl.agents.goals.ppo:GoalPPO",
    "Guide": "tfrl.planning.guidance:Guide",
    "HDQN": "tfrl.agents.hierarchy.discrete:HDQN",
    "HierarchicalDDPG": "tfrl.agents.hierarchy.subgoals:HierarchicalDDPG",
    "HierarchicalPPO": "tfrl.agents.hierarchy.subgoals:HierarchicalPPO",
    "HierarchyPolicy": "tfrl.policies.hierarchy:HierarchyPolicy",
    "Hook": "tfrl.training.hooks:Hook",
    "Hover": "tfrl.envs.tasks.hover:Hover",
    "ICEM": "tfrl.planning.icem:ICEM",
    "ICM": "tfrl.rewards.bonuses:ICM",
    "ImgWrapperEnv": "tfrl.envs.wrappers.frames:ImgWrapperEnv",
    "KnownFunction": "tfrl.envs.known.tasks:KnownFunction",
    "Ladder": "tfrl.envs.tasks.curriculum:Ladder",
    "LatentPolicy": "tfrl.policies.latent:LatentPolicy",
    "LearningGuide": "tfrl.planning.guidance:LearningGuide",
    "MLPDynamics": "tfrl.models.dynamics.mlp:MLPDynamics",
    "MPCAgent": "tfrl.agents.model_based.mpc:MPCAgent",
    "MPCController": "tfrl.policies.mpc:MPCController",
    "MPPI": "tfrl.planning.mppi:MPPI",
    "Maze": "tfrl.envs.tasks.grids:Maze",
    "ModelDQN": "tfrl.agents.exploration.model_dqn:ModelDQN",
    "NEC": "tfrl.agents.exploration.nec:NEC",
    "NetworkPolicy": "tfrl.policies.network:NetworkPolicy",
    "NormalizedEnv": "tfrl.envs.wrappers.normalized:NormalizedEnv",
    "Objective": "tfrl.planning.base:Objective",
    "OptionsDQN": "tfrl.agents.exploration.options_dqn:OptionsDQN",
    "OptionsPolicy": "tfrl.policies.options:OptionsPolicy",
    "PPO": "tfrl.agents.model_free.ppo:PPO",
    "PixelMPCAgent": "tfrl.agents.model_based.pixel_mpc:PixelMPCAgent",
    "Planner": "tfrl.planning.base:Planner",
    "PointMass": "tfrl.envs.tasks.point_mass:PointMass",
    "PointMaze": "tfrl.envs.tasks.point_maze:PointMaze",
    "Policy": "tfrl.policies.base:Policy",
    "Prediction": "tfrl.models.dynamics.world_model:Prediction",
    "REINFORCE": "tfrl.agents.model_free.ppo:REINFORCE",
    "RL2Env": "tfrl.envs.wrappers.rl2:RL2Env",
    "RND": "tfrl.rewards.bonuses:RND",
    "RNNDynamics": "tfrl.models.dynamics.recurrent:RNNDynamics",
    "RankedReplay": "tfrl.replay.kinds:RankedReplay",
    "Replay": "tfrl.agents.core.own_replay:Replay",
    "Rescaled": "tfrl.envs.known.tasks:Rescaled",
    "RewardModel": "tfrl.models.outcomes:RewardModel",
    "Room": "tfrl.envs.tasks.grids:Room",
    "Routing": "tfrl.envs.tasks.routing:Routing",
    "SAC": "tfrl.agents.model_free.sac:SAC",
    "SNNHRL": "tfrl.agents.hierarchy.discrete:SNNHRL",
    "SafeLife": "tfrl.envs.tasks.safelife:SafeLife",
    "Sampler": "tfrl.sampling.sampler:Sampler",
    "Serializable": "tfrl.serializable:Serializable",
    "SetReplay": "tfrl.replay.kinds:SetReplay",
    "SizedPlanner": "tfrl.planning.base:SizedPlanner",
    "SkillPolicy": "tfrl.policies.skills:SkillPolicy",
    "SkillSAC": "tfrl.agents.skills.skill_sac:SkillSAC",
    "SlipperyFourRooms": "tfrl.envs.tasks.grids:SlipperyFourRooms",
    "StatefulPlanner": "tfrl.planning.base:StatefulPlanner",
    "TeamPolicy": "tfrl.policies.team:TeamPolicy",
    "TerminationModel": "tfrl.models.outcomes:TerminationModel",
    "Trials": "tfrl.envs.wrappers.trials:Trials",
    "TwoViews": "tfrl.envs.tasks.two_views:TwoViews",
    "Upright": "tfrl.envs.known.tasks:Upright",
    "VAE": "tfrl.models.vae.vae:VAE",
    "Walk": "tfrl.envs.tasks.grids:Walk",
    "WorldModel": "tfrl.models.dynamics.world_model:WorldModel",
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
