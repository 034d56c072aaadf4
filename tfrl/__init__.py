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
    "AUP": "agents.aup",
    "BonusReplay": "agents.parts",
    "CountBonus": "agents.parts",
    "Curriculum": "envs.curriculum",
    "DDPG": "agents.actor_critic",
    "DQN": "agents.dqn",
    "DQNTeam": "agents.team",
    "DiscreteSAC": "agents.actor_critic",
    "DynamicsEnsemble": "models.ensemble",
    "EDL": "agents.edl",
    "ForwardVelocity": "envs.wrappers",
    "GoalDDPG": "agents.goals",
    "GoalDQN": "agents.goal_dqn",
    "GoalPPO": "agents.goals",
    "HDQN": "agents.discrete_hierarchy",
    "HierarchicalDDPG": "agents.goal_hierarchy",
    "HierarchicalPPO": "agents.goal_hierarchy",
    "Hook": "training.hooks",
    "ICEM": "planning.icem",
    "ICM": "agents.parts",
    "ImgWrapperEnv": "envs.frames",
    "LatentPolicy": "policies.latent",
    "MLPDynamics": "models.mlp",
    "MPCAgent": "agents.mpc",
    "MPCController": "policies.mpc",
    "MPPI": "planning.mppi",
    "ModelDQN": "agents.model_dqn",
    "NEC": "agents.nec",
    "NormalizedEnv": "envs.normalized",
    "OptionsDQN": "agents.options_dqn",
    "PPO": "agents.on_policy",
    "PixelMPCAgent": "agents.pixel_mpc",
    "Policy": "policies.base",
    "REINFORCE": "agents.on_policy",
    "RL2Env": "envs.rl2",
    "RND": "agents.parts",
    "RNNDynamics": "models.recurrent",
    "RankedReplay": "agents.parts",
    "Replay": "agents.own_replay",
    "RewardModel": "models.outcomes",
    "SAC": "agents.actor_critic",
    "SNNHRL": "agents.discrete_hierarchy",
    "Sampler": "sampling.sampler",
    "Serializable": "serializable",
    "SetReplay": "agents.parts",
    "SkillSAC": "agents.skills",
    "TerminationModel": "models.outcomes",
    "Trials": "envs.trials",
    "VAE": "models.vae",
    "evaluate": "training.evaluation",
    "load": "snapshots",
    "load_minari": "sampling.datasets",
    "model_report": "models.report",
    "save": "snapshots",
    "save_minari": "sampling.datasets",
    "train": "training.loop",
}
__all__ = list(_EXPORTS)

if TYPE_CHECKING:
    from tfrl.agents.actor_critic import DDPG as DDPG
    from tfrl.agents.actor_critic import SAC as SAC
    from tfrl.agents.actor_critic import DiscreteSAC as DiscreteSAC
    from tfrl.agents.aup import AUP as AUP
    from tfrl.agents.discrete_hierarchy import HDQN as HDQN
    from tfrl.agents.discrete_hierarchy import SNNHRL as SNNHRL
    from tfrl.agents.dqn import DQN as DQN
    from tfrl.agents.edl import EDL as EDL
    from tfrl.agents.goal_dqn import GoalDQN as GoalDQN
    from tfrl.agents.goal_hierarchy import HierarchicalDDPG as HierarchicalDDPG
    from tfrl.agents.goal_hierarchy import HierarchicalPPO as HierarchicalPPO
    from tfrl.agents.goals import GoalDDPG as GoalDDPG
    from tfrl.agents.goals import GoalPPO as GoalPPO
    from tfrl.agents.model_dqn import ModelDQN as ModelDQN
    from tfrl.agents.mpc import MPCAgent as MPCAgent
    from tfrl.agents.nec import NEC as NEC
    from tfrl.agents.on_policy import PPO as PPO
    from tfrl.agents.on_policy import REINFORCE as REINFORCE
    from tfrl.agents.options_dqn import OptionsDQN as OptionsDQN
    from tfrl.agents.own_replay import Replay as Replay
    from tfrl.agents.parts import ICM as ICM
    from tfrl.agents.parts import RND as RND
    from tfrl.agents.parts import BonusReplay as BonusReplay
    from tfrl.agents.parts import CountBonus as CountBonus
    from tfrl.agents.parts import RankedReplay as RankedReplay
    from tfrl.agents.parts import SetReplay as SetReplay
    from tfrl.agents.pixel_mpc import PixelMPCAgent as PixelMPCAgent
    from tfrl.agents.skills import SkillSAC as SkillSAC
    from tfrl.agents.team import DQNTeam as DQNTeam
    from tfrl.envs.curriculum import Curriculum as Curriculum
    from tfrl.envs.frames import ImgWrapperEnv as ImgWrapperEnv
    from tfrl.envs.normalized import NormalizedEnv as NormalizedEnv
    from tfrl.envs.rl2 import RL2Env as RL2Env
    from tfrl.envs.trials import Trials as Trials
    from tfrl.envs.wrappers import ForwardVelocity as ForwardVelocity
    from tfrl.models.ensemble import DynamicsEnsemble as DynamicsEnsemble
    from tfrl.models.mlp import MLPDynamics as MLPDynamics
    from tfrl.models.outcomes import RewardModel as RewardModel
    from tfrl.models.outcomes import TerminationModel as TerminationModel
    from tfrl.models.recurrent import RNNDynamics as RNNDynamics
    from tfrl.models.report import model_report as model_report
    from tfrl.models.vae import VAE as VAE
    from tfrl.planning.icem import ICEM as ICEM
    from tfrl.planning.mppi import MPPI as MPPI
    from tfrl.policies.base import Policy as Policy
    from tfrl.policies.latent import LatentPolicy as LatentPolicy
    from tfrl.policies.mpc import MPCController as MPCController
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
