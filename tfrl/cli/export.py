"""`tfrl export`: finding the network in what a user has stored."""

import warnings
from pathlib import Path
from typing import Any

import gymnasium as gym

import tfrl
from tfrl.envs import raw
from tfrl.errors import InputError
from tfrl.serializable import recipe
from tfrl.storage import exports
from tfrl.training import run_folder
from tfrl.training.contents import policy_in


def export(path: Path, kind: str, out: Path) -> None:
    """Write the policy or the encoder of a run folder or a snapshot, or a `.keras` file."""
    exports.check(kind, out)
    source = run_folder.snapshot_at(path)
    if out.resolve() == source.resolve():
        raise InputError(f"--out would overwrite {source}: give another path")
    if source.suffix == ".keras" and source.is_file():
        from tfrl.models import backbones

        exports.write(backbones.from_file(source), kind, out)
    else:
        exports.write(_network_in(source), kind, out)


def _network_in(source: Path) -> Any:
    saved = tfrl.load(source)
    if hasattr(policy := policy_in(saved), "_exported"):
        rescales = isinstance(policy._env.action_space, gym.spaces.Box)
        if raw.hides_observations(policy._env) or (rescales and raw.settings(policy._env)):
            warnings.warn(
                "the export leaves NormalizedEnv out: map its Box actions from that wrapper's "
                "range to the environment's, and standardise observations as it did",
                stacklevel=1,
            )
        return policy._exported()
    if len(found := _vaes_in(saved)) != 1:
        raise InputError(
            f"{source} holds {len(found) or 'no'} VAEs and no policy network, and so nothing "
            "single to export: give a run of vae, of pixel_mpc or of a model-free agent"
        )
    return next(iter(found.values())).encoder


def _vaes_in(saved: Any) -> dict[int, Any]:
    """By identity, through containers, constructor arguments and wrappers."""
    if isinstance(saved, tfrl.VAE):
        return {id(saved): saved}
    if isinstance(saved, tfrl.Serializable):
        saved = recipe(saved)
    elif isinstance(saved, gym.Wrapper):
        saved = [vars(saved).get("vae"), saved.env]
    if isinstance(saved, dict):
        saved = list(saved.values())
    parts = saved if isinstance(saved, list | tuple) else ()
    return {key: vae for part in parts for key, vae in _vaes_in(part).items()}
