"""`tfrl export`: finding the network in what a user has stored."""

from pathlib import Path

import gymnasium as gym

import tfrl
from tfrl.errors import InputError
from tfrl.export import checked, formats, marks
from tfrl.export.policy import Exportable, HasNetworks, of_network, of_policy
from tfrl.models import backbones
from tfrl.serializable import recipe
from tfrl.training.run import run_folder
from tfrl.training.run.contents import actor_in, policy_in


def export(path: Path, kind: str, out: Path, network: str | None = None) -> None:
    """Write the policy or the encoder of a run folder or a snapshot, or a `.keras` file.

    Args:
        network: in place of those, the name of one of the agent's `networks`.
    """
    formats.require(kind, out)
    source, target = run_folder.snapshot_at(path), out.resolve()
    if target == source.resolve():
        raise InputError(f"--out would overwrite {source}: give another path")
    run = run_folder.RunFolder(target.parent)
    if run.checkpoint.exists() and target in vars(run).values():
        raise InputError(f"{out} belongs to the run in that folder: give another path")
    marks.require_replaceable(kind, out)
    if network is None or network == "policy":
        _export_of(source).write(kind, out)
    else:
        whole = run_folder.RunFolder(path).checkpoint  # Only that has the critics.
        _network_of(whole if whole.exists() else source, network).write(kind, out)


def _network_of(source: Path, name: str) -> checked.Export:
    saved = None if source.suffix == ".keras" else tfrl.load(source)
    owner, policy = actor_in(saved), policy_in(saved)
    if not (isinstance(owner, HasNetworks) and isinstance(policy, Exportable)):
        raise InputError(f"{source} holds no model-free agent or policy: leave --network out")
    if name not in owner.networks:
        fix = ", or the run's folder for a critic" * (owner is policy)
        raise InputError(f"{source} has no network {name!r}: give {', '.join(owner.networks)}{fix}")
    return of_network(owner, name, policy)


def _export_of(source: Path) -> checked.Export:
    if source.suffix == ".keras" and source.is_file():
        return checked.of_model(backbones.from_file(source))
    saved = tfrl.load(source)
    if isinstance(policy := policy_in(saved), Exportable):
        return of_policy(policy)
    if len(found := _vaes_in(saved)) != 1:
        raise InputError(
            f"{source} holds {len(found) or 'no'} VAEs and no policy network, and so nothing "
            "single to export: give a run of vae, of pixel_mpc or of a model-free agent"
        )
    (vae,) = found.values()
    white = vae.white_level or 255
    return checked.of_model(vae.encoder, lambda inputs: [vae.encode(inputs[0] / white)], white)


def _vaes_in(saved: object) -> dict[int, "tfrl.VAE"]:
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
