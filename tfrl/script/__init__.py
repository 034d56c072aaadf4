"""What an experiment script needs: common flags, making the environment, and running.

The names in `__all__` are public. They load on first use, so that `--help` answers at once.
"""

import importlib
from typing import TYPE_CHECKING, Any

_EXPORTS = {
    "AUPSettings": "agents.side_effects.settings",
    "DDPGSettings": "agents.model_free.settings",
    "DQNSettings": "agents.model_free.settings",
    "DiscreteSACSettings": "agents.model_free.settings",
    "EDLSettings": "agents.skills.settings",
    "GoalDDPGSettings": "agents.goals.settings",
    "GoalDQNSettings": "agents.exploration.settings",
    "GoalPPOSettings": "agents.goals.settings",
    "HDQNSettings": "agents.hierarchy.settings",
    "HierarchicalDDPGSettings": "agents.hierarchy.settings",
    "HierarchicalPPOSettings": "agents.hierarchy.settings",
    "InputError": "errors",
    "ModelDQNSettings": "agents.exploration.settings",
    "ModelFreeRun": "script.flags",
    "NECSettings": "agents.exploration.settings",
    "OptionsDQNSettings": "agents.exploration.settings",
    "PPOSettings": "agents.model_free.settings",
    "PictureSource": "images.store",
    "Promotion": "training.curricula",
    "REINFORCESettings": "agents.model_free.settings",
    "RunSettings": "script.flags",
    "SACSettings": "agents.model_free.settings",
    "SNNHRLSettings": "agents.hierarchy.settings",
    "ScriptSettings": "script.flags",
    "SkillSACSettings": "agents.skills.settings",
    "SoftSettings": "agents.model_free.settings",
    "SparseDQNSettings": "agents.exploration.settings",
    "TeamSettings": "agents.model_free.settings",
    "choice": "checks",
    "chosen": "script.commands",
    "draw_comparison": "script.comparing",
    "draw_vae": "images.sheets",
    "flag_value": "script.commands",
    "integers": "checks",
    "is_known": "script.environments",
    "make_env": "script.environments",
    "make_maze": "script.environments",
    "mpc_preset": "script.presets",
    "registered_id": "envs.make",
    "report_on_model": "script.running",
    "run": "script.commands",
    "stored_flags": "script.stored",
    "train": "script.running",
    "train_all": "script.comparing",
    "train_vae": "training.run.vae_run",
    "upright_reward": "script.environments",
    "within": "checks",
}
__all__ = list(_EXPORTS)

if TYPE_CHECKING:
    from tfrl.agents.exploration.settings import GoalDQNSettings as GoalDQNSettings
    from tfrl.agents.exploration.settings import ModelDQNSettings as ModelDQNSettings
    from tfrl.agents.exploration.settings import NECSettings as NECSettings
    from tfrl.agents.exploration.settings import OptionsDQNSettings as OptionsDQNSettings
    from tfrl.agents.exploration.settings import SparseDQNSettings as SparseDQNSettings
    from tfrl.agents.goals.settings import GoalDDPGSettings as GoalDDPGSettings
    from tfrl.agents.goals.settings import GoalPPOSettings as GoalPPOSettings
    from tfrl.agents.hierarchy.settings import HDQNSettings as HDQNSettings
    from tfrl.agents.hierarchy.settings import HierarchicalDDPGSettings as HierarchicalDDPGSettings
    from tfrl.agents.hierarchy.settings import HierarchicalPPOSettings as HierarchicalPPOSettings
    from tfrl.agents.hierarchy.settings import SNNHRLSettings as SNNHRLSettings
    from tfrl.agents.model_free.settings import DDPGSettings as DDPGSettings
    from tfrl.agents.model_free.settings import DiscreteSACSettings as DiscreteSACSettings
    from tfrl.agents.model_free.settings import DQNSettings as DQNSettings
    from tfrl.agents.model_free.settings import PPOSettings as PPOSettings
    from tfrl.agents.model_free.settings import REINFORCESettings as REINFORCESettings
    from tfrl.agents.model_free.settings import SACSettings as SACSettings
    from tfrl.agents.model_free.settings import SoftSettings as SoftSettings
    from tfrl.agents.model_free.settings import TeamSettings as TeamSettings
    from tfrl.agents.side_effects.settings import AUPSettings as AUPSettings
    from tfrl.agents.skills.settings import EDLSettings as EDLSettings
    from tfrl.agents.skills.settings import SkillSACSettings as SkillSACSettings
    from tfrl.checks import choice as choice
    from tfrl.checks import integers as integers
    from tfrl.checks import within as within
    from tfrl.envs.make import registered_id as registered_id
    from tfrl.errors import InputError as InputError
    from tfrl.images.sheets import draw_vae as draw_vae
    from tfrl.images.store import PictureSource as PictureSource
    from tfrl.script.commands import chosen as chosen
    from tfrl.script.commands import flag_value as flag_value
    from tfrl.script.commands import run as run
    from tfrl.script.comparing import draw_comparison as draw_comparison
    from tfrl.script.comparing import train_all as train_all
    from tfrl.script.environments import is_known as is_known
    from tfrl.script.environments import make_env as make_env
    from tfrl.script.environments import make_maze as make_maze
    from tfrl.script.environments import upright_reward as upright_reward
    from tfrl.script.flags import ModelFreeRun as ModelFreeRun
    from tfrl.script.flags import RunSettings as RunSettings
    from tfrl.script.flags import ScriptSettings as ScriptSettings
    from tfrl.script.presets import mpc_preset as mpc_preset
    from tfrl.script.running import report_on_model as report_on_model
    from tfrl.script.running import train as train
    from tfrl.script.stored import stored_flags as stored_flags
    from tfrl.training.curricula import Promotion as Promotion
    from tfrl.training.run.vae_run import train_vae as train_vae


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'tfrl.script' has no attribute {name!r}")
    return getattr(importlib.import_module(f"tfrl.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
