"""Model-based and model-free reinforcement learning on TensorFlow 2 and Keras 3.

The names in `__all__` are the public interface; the modules behind them are private. They load on
first use, so that `--help` and environment workers never import TensorFlow.
"""

import importlib
import os
import sys
from typing import TYPE_CHECKING, Any

from tfrl.version import __version__ as __version__

if "keras" not in sys.modules:  # Keras reads this once, and prefers it to its keras.json.
    os.environ["KERAS_BACKEND"] = "tensorflow"

_EXPORTS = {
    "AUP": "agents.side_effects.aup",
    "BonusReplay": "replay.kinds",
    "Bounds": "planning.base",
    "CountBonus": "rewards.bonuses",
    "Curriculum": "envs.tasks.curriculum",
    "DDPG": "agents.model_free.ddpg",
    "DQN": "agents.model_free.dqn",
    "DQNTeam": "agents.model_free.team",
    "DiscreteSAC": "agents.model_free.discrete_sac",
    "DynamicsEnsemble": "models.dynamics.ensemble",
    "EDL": "agents.skills.edl",
    "ForwardVelocity": "envs.wrappers.velocity",
    "GoalDDPG": "agents.goals.ddpg",
    "GoalDQN": "agents.exploration.goal_dqn",
    "GoalPPO": "agents.goals.ppo",
    "Guide": "planning.guidance",
    "HDQN": "agents.hierarchy.discrete",
    "HierarchicalDDPG": "agents.hierarchy.subgoals",
    "HierarchicalPPO": "agents.hierarchy.subgoals",
    "Hook": "training.hooks",
    "ICEM": "planning.icem",
    "ICM": "rewards.bonuses",
    "ImgWrapperEnv": "envs.wrappers.frames",
    "LatentPolicy": "policies.latent",
    "LearningGuide": "planning.guidance",
    "MLPDynamics": "models.dynamics.mlp",
    "MPCAgent": "agents.model_based.mpc",
    "MPCController": "policies.mpc",
    "MPPI": "planning.mppi",
    "ModelDQN": "agents.exploration.model_dqn",
    "NEC": "agents.exploration.nec",
    "NormalizedEnv": "envs.wrappers.normalized",
    "Objective": "planning.base",
    "OptionsDQN": "agents.exploration.options_dqn",
    "PPO": "agents.model_free.ppo",
    "PixelMPCAgent": "agents.model_based.pixel_mpc",
    "Planner": "planning.base",
    "Policy": "policies.base",
    "Prediction": "models.dynamics.world_model",
    "REINFORCE": "agents.model_free.ppo",
    "RL2Env": "envs.wrappers.rl2",
    "RND": "rewards.bonuses",
    "RNNDynamics": "models.dynamics.recurrent",
    "RankedReplay": "replay.kinds",
    "Replay": "agents.core.own_replay",
    "RewardModel": "models.outcomes",
    "SAC": "agents.model_free.sac",
    "SNNHRL": "agents.hierarchy.discrete",
    "Sampler": "sampling.sampler",
    "Serializable": "serializable",
    "SetReplay": "replay.kinds",
    "SizedPlanner": "planning.base",
    "SkillSAC": "agents.skills.skill_sac",
    "StatefulPlanner": "planning.base",
    "TerminationModel": "models.outcomes",
    "Trials": "envs.wrappers.trials",
    "VAE": "models.vae.vae",
    "WorldModel": "models.dynamics.world_model",
    "evaluate": "training.evaluation",
    "load": "snapshots",
    "load_minari": "sampling.datasets",
    "model_report": "models.dynamics.report",
    "save": "snapshots",
    "save_minari": "sampling.datasets",
    "train": "training.loop",
}
__all__ = list(_EXPORTS)

if TYPE_CHECKING:
    from tfrl.agents.core.own_replay import Replay as Replay
    from tfrl.agents.exploration.goal_dqn import GoalDQN as GoalDQN
    from tfrl.agents.exploration.model_dqn import ModelDQN as ModelDQN
    from tfrl.agents.exploration.nec import NEC as NEC
    from tfrl.agents.exploration.options_dqn import OptionsDQN as OptionsDQN
    from tfrl.agents.goals.ddpg import GoalDDPG as GoalDDPG
    from tfrl.agents.goals.ppo import GoalPPO as GoalPPO
    from tfrl.agents.hierarchy.discrete import HDQN as HDQN
    from tfrl.agents.hierarchy.discrete import SNNHRL as SNNHRL
    from tfrl.agents.hierarchy.subgoals import HierarchicalDDPG as HierarchicalDDPG
    from tfrl.agents.hierarchy.subgoals import HierarchicalPPO as HierarchicalPPO
    from tfrl.agents.model_based.mpc import MPCAgent as MPCAgent
    from tfrl.agents.model_based.pixel_mpc import PixelMPCAgent as PixelMPCAgent
    from tfrl.agents.model_free.ddpg import DDPG as DDPG
    from tfrl.agents.model_free.discrete_sac import DiscreteSAC as DiscreteSAC
    from tfrl.agents.model_free.dqn import DQN as DQN
    from tfrl.agents.model_free.ppo import PPO as PPO
    from tfrl.agents.model_free.ppo import REINFORCE as REINFORCE
    from tfrl.agents.model_free.sac import SAC as SAC
    from tfrl.agents.model_free.team import DQNTeam as DQNTeam
    from tfrl.agents.side_effects.aup import AUP as AUP
    from tfrl.agents.skills.edl import EDL as EDL
    from tfrl.agents.skills.skill_sac import SkillSAC as SkillSAC
    from tfrl.envs.tasks.curriculum import Curriculum as Curriculum
    from tfrl.envs.wrappers.frames import ImgWrapperEnv as ImgWrapperEnv
    from tfrl.envs.wrappers.normalized import NormalizedEnv as NormalizedEnv
    from tfrl.envs.wrappers.rl2 import RL2Env as RL2Env
    from tfrl.envs.wrappers.trials import Trials as Trials
    from tfrl.envs.wrappers.velocity import ForwardVelocity as ForwardVelocity
    from tfrl.models.dynamics.ensemble import DynamicsEnsemble as DynamicsEnsemble
    from tfrl.models.dynamics.mlp import MLPDynamics as MLPDynamics
    from tfrl.models.dynamics.recurrent import RNNDynamics as RNNDynamics
    from tfrl.models.dynamics.report import model_report as model_report
    from tfrl.models.dynamics.world_model import Prediction as Prediction
    from tfrl.models.dynamics.world_model import WorldModel as WorldModel
    from tfrl.models.outcomes import RewardModel as RewardModel
    from tfrl.models.outcomes import TerminationModel as TerminationModel
    from tfrl.models.vae.vae import VAE as VAE
    from tfrl.planning.base import Bounds as Bounds
    from tfrl.planning.base import Objective as Objective
    from tfrl.planning.base import Planner as Planner
    from tfrl.planning.base import SizedPlanner as SizedPlanner
    from tfrl.planning.base import StatefulPlanner as StatefulPlanner
    from tfrl.planning.guidance import Guide as Guide
    from tfrl.planning.guidance import LearningGuide as LearningGuide
    from tfrl.planning.icem import ICEM as ICEM
    from tfrl.planning.mppi import MPPI as MPPI
    from tfrl.policies.base import Policy as Policy
    from tfrl.policies.latent import LatentPolicy as LatentPolicy
    from tfrl.policies.mpc import MPCController as MPCController
    from tfrl.replay.kinds import BonusReplay as BonusReplay
    from tfrl.replay.kinds import RankedReplay as RankedReplay
    from tfrl.replay.kinds import SetReplay as SetReplay
    from tfrl.rewards.bonuses import ICM as ICM
    from tfrl.rewards.bonuses import RND as RND
    from tfrl.rewards.bonuses import CountBonus as CountBonus
    from tfrl.sampling.datasets import load_minari as load_minari
    from tfrl.sampling.datasets import save_minari as save_minari
    from tfrl.sampling.sampler import Sampler as Sampler
    from tfrl.serializable import Serializable as Serializable
    from tfrl.snapshots import load as load
    from tfrl.snapshots import save as save
    from tfrl.training.evaluation import evaluate as evaluate
    from tfrl.training.hooks import Hook as Hook
    from tfrl.training.loop import train as train


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'tfrl' has no attribute {name!r}")
    return getattr(importlib.import_module(f"tfrl.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
