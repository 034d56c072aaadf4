"""`tfrl export`: finding the encoder in what a user has stored."""

from pathlib import Path
from typing import Any

import gymnasium as gym

import tfrl
from tfrl.errors import InputError, brief
from tfrl.serializable import recipe
from tfrl.storage import exports
from tfrl.training import run_folder


def export(path: Path, kind: str, out: Path) -> None:
    """Write the encoder of a run folder, a snapshot or a `.keras` file."""
    exports.check(kind, out)
    source = run_folder.snapshot_at(path)
    if out.resolve() == source.resolve():
        raise InputError(f"--out would overwrite {source}: give another path")
    if source.suffix == ".keras" and source.is_file():
        import keras

        try:
            encoder = keras.saving.load_model(source)
        except Exception as error:
            raise InputError(f"{source} is not a Keras model ({brief(error)})") from None
    elif len(found := _vaes_in(tfrl.load(source))) == 1:
        encoder = next(iter(found.values())).encoder
    else:
        raise InputError(
            f"{source} holds {len(found) or 'no'} VAEs, and so no single encoder to export: give a "
            "run of vae or pixel_mpc, or a snapshot with one VAE"
        )
    exports.write(encoder, kind, out)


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
