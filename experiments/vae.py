"""Train a VAE on an environment's frames or on your pictures, and save its encoder for reuse."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import tfrl
from tfrl import script

if TYPE_CHECKING:
    import numpy as np

DEFAULT_ENV = "Pendulum-v1"
DEFAULT_SHAPE = (64, 64, 3)
# With keypoints, the codes of these tasks are nearly linear in their true positions.
KEYPOINTS = {"Pendulum-v1": 16, "tfrl/PointMass-v0": 16}
LARGEST_KEPT_SIDE = 128  # An array of larger pictures is resized to DEFAULT_SHAPE.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(script.ScriptSettings):
    """Train a VAE, and write its encoder, reconstructions, samples and latent traversals.

    The same command on the same folder resumes the run, and a larger --steps trains on.
    """

    env: str | None = None
    """A Gymnasium id, or module:Id, to play at random. Default: Pendulum-v1."""
    images: Path | None = None
    """In place of --env: a folder of pictures, or a .npy or .npz file."""
    steps: int = 2000
    """Updates in all. With --env, one environment step comes before each."""

    img_size: tuple[int, int] | None = None
    """The height and width that pictures are stretched to. Default: 64 64, or a small array's."""
    channels: int | None = None
    """1 for grey, 3 for colour. Default: 3, or an array's own."""
    time_steps: int = 1
    """With --env, the frames that are stacked into one picture."""
    max_path_length: int = 20
    """With --env, the steps after which it is reset. Short episodes give varied frames."""

    latent_dim: int = 16
    lr: float = 1e-3
    batch_size: int = 32
    likelihood: Literal["bernoulli", "continuous_bernoulli", "gaussian"] = "bernoulli"
    beta: float = 1.0
    """The weight of the KL term."""
    free_bits: float = 0.0
    """Nats that each latent may hold at no cost."""
    filters: tuple[int, ...] = (32, 32, 64, 64)
    """Channels of the convolutions. Each halves the picture."""
    keypoints: int | None = None
    """If not 0, encode the positions of this many features. That suits small objects on a plain
    background. Default: 16 for Pendulum-v1 and tfrl/PointMass-v0, otherwise 0."""

    def name(self) -> str:
        if self.images is not None:
            return f"{self.script_name()}-{self.images.resolve().stem}"
        return f"{self.script_name()}-{script.registered_id(self.env or DEFAULT_ENV)}"


def frames(sampler: "tfrl.Sampler") -> "Iterator[np.ndarray]":
    """What random actions bring into view."""
    while True:
        yield sampler.step(random=True).observations[0]


def main(s: Settings) -> None:
    """Open the pictures or the environment, and train."""
    script.integers(0, seed=s.seed)
    script.integers(1, steps=s.steps)
    script.integers(0, keep_every=s.keep_every)
    if s.images is not None and (s.env or s.env_kwargs or s.action_repeat or s.time_steps != 1):
        raise script.InputError(
            "--env, its flags and --time-steps do not go with --images: give one source"
        )
    with contextlib.ExitStack() as stack:
        source: script.PictureSource | Iterator[np.ndarray]
        if s.images is None:
            inner = stack.enter_context(script.make_env(s, s.env or DEFAULT_ENV, "frames"))
            name = script.registered_id(s.env or DEFAULT_ENV)
            defaults = {"env": DEFAULT_ENV, "img_size": DEFAULT_SHAPE[:2], "channels": 3}
            s = s.filled(defaults | {"keypoints": KEYPOINTS.get(name, 0)})
            assert s.img_size is not None and s.channels is not None
            env = tfrl.ImgWrapperEnv(
                inner, None, True, (*s.img_size, s.channels), None, s.time_steps
            )
            sampler = tfrl.Sampler(env, None, 1, s.max_path_length, seed=s.seed)
            source = frames(stack.enter_context(sampler))
        else:
            if s.folder.resolve() == s.images.resolve():
                raise script.InputError(
                    "the run would train on its own pictures: give another --run-dir"
                )
            source = script.PictureSource(s.images)
            shape = source.shape or DEFAULT_SHAPE
            size = shape[:2] if max(shape[:2]) <= LARGEST_KEPT_SIDE else DEFAULT_SHAPE[:2]
            s = s.filled({"img_size": tuple(size), "channels": shape[2], "keypoints": 0})

        assert s.img_size is not None and s.channels is not None
        names = ("lr", "batch_size", "likelihood", "beta", "free_bits", "filters", "keypoints")
        options = {name: getattr(s, name) for name in (*names, "seed")}
        vae = tfrl.VAE(s.latent_dim, s.img_size, s.channels * s.time_steps, **options)
        recorded = {"script": s.script_name()} | s.recorded()
        del recorded["steps"]
        script.train_vae(vae, source, s.steps, s.folder, recorded)
    print(f"Saved the run. Look at {s.folder}/reconstructions.png, and reuse encoder.keras")


if __name__ == "__main__":
    script.run(Settings, main)
