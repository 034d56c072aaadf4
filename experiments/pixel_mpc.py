"""Control from pixels: collect frames, train a VAE, fit latent dynamics and reward, and plan."""

import dataclasses
from typing import TYPE_CHECKING, Any, Literal

import tfrl
from tfrl import script

if TYPE_CHECKING:
    import gymnasium as gym

DEFAULTS: dict[str, float] = {
    "steps": 5000,
    "channels": 3,
    "latent_dim": 8,
    "keypoints": 16,
    "beta": 0.1,
    "prediction_weight": 0.0,
    "max_shift": 4,
    "horizon": 12,
    "learn_termination": True,
}
# Changes to DEFAULTS by environment.
PRESETS: dict[str, dict[str, float]] = {
    "tfrl/PointMass-v0": {"learn_termination": False},
    # Its speed shows as a fraction of a pixel, and keypoints are too coarse for that.
    "Pendulum-v1": {
        "steps": 10_000,
        "channels": 1,
        "latent_dim": 4,
        "keypoints": 0,
        "beta": 1.0,
        "prediction_weight": 1000.0,
        "max_shift": 0,
        "horizon": 20,
        "learn_termination": False,
    },
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(script.RunSettings):
    """Control an environment from its frames alone, by planning in a VAE's latent space.

    The same command on the same folder resumes the run, and a larger --steps trains on. A setting
    left at None takes a preset for the environment, which config.json records.
    """

    env: str = "tfrl/PointMass-v0"
    """A Gymnasium id, or module:Id. It must render rgb_array frames, or observe pictures."""
    steps: int | None = None
    """The agent's steps in all."""

    img_size: tuple[int, int] = (32, 32)
    """The height and width that frames are resized to."""
    channels: Literal[1, 3] | None = None
    """Grey or colour."""
    time_steps: int = 2
    """The frames that make up a state."""

    latent_dim: int | None = None
    """Numbers in the code of one frame."""
    keypoints: int | None = None
    """Encode the positions of this many features; 0 for a dense encoder."""
    filters: tuple[int, ...] = (16, 32, 32)
    """Channels of the VAE's convolutions."""
    vae_learning_rate: float = 1e-3
    vae_batch_size: int = 16
    beta: float | None = None
    """The weight of the VAE's KL term."""
    prediction_weight: float | None = None
    """How much the code is trained to predict the next codes."""
    reward_weight: float = 10.0
    """How much the code is trained to predict the reward."""
    max_shift: int | None = None
    """The VAE trains on frames that are moved by up to this many pixels."""
    vae_updates: tuple[int, ...] = (1500, 750, 750)
    """Updates of the VAE before the first fit of the models, the second, and so on."""

    random_steps: int = 2000
    """Steps at random before the first fit."""
    refit_steps: int = 1000
    """New steps after which the end of an episode brings a refit."""
    num_models: int = 3
    """Members of the dynamics ensemble."""
    hidden_sizes: tuple[int, ...] = (64, 64)
    """Layer widths of the dynamics, reward and termination models."""
    learning_rate: float = 3e-3
    batch_size: int = 128
    epochs: int = 60
    """The most that one fit of a model may take."""
    learn_termination: bool | None = None
    """Learn where episodes end. A task that only has a time limit can do without."""

    horizon: int | None = None
    """Steps in a plan."""
    n_candidates: int = 100
    """Plans in each iteration of CEM."""
    num_cem_iters: int = 3
    novelty_penalty: float = 0.0
    """The cost of leaving the codes that the model has seen."""

    def name(self) -> str:
        return f"{self.script_name()}-{script.registered_id(self.env)}"

    def pick(self, *names: str) -> dict[str, Any]:
        """Settings that were filled in, as the keyword arguments of the same names."""
        return {name: getattr(self, name) for name in names}


def build_agent(s: Settings, env: "gym.Env") -> "tfrl.PixelMPCAgent":
    """Wire the VAE, the latent models, the controller and the agent together."""
    import numpy as np

    seeds = iter(np.random.SeedSequence(s.seed).generate_state(6).tolist())
    vae = tfrl.VAE(
        lr=s.vae_learning_rate,
        batch_size=s.vae_batch_size,
        seed=next(seeds),
        **s.pick("latent_dim", "img_size", "channels", "beta", "filters", "keypoints"),
    )
    latent = tfrl.LatentPolicy.inner_env(env, vae)
    fitting = s.pick("hidden_sizes", "learning_rate", "batch_size")
    fitting["valid_split_ratio"] = 0.1
    ending = tfrl.TerminationModel(latent, num_models=1, seed=next(seeds), **fitting)
    controller = tfrl.MPCController(
        latent,
        tfrl.DynamicsEnsemble(latent, num_models=s.num_models, seed=next(seeds), **fitting),
        tfrl.RewardModel(latent, num_models=1, seed=next(seeds), **fitting),
        termination_model=ending if s.learn_termination else None,
        use_cem=True,
        percent_elites=0.1,
        seed=next(seeds),
        **s.pick("horizon", "n_candidates", "num_cem_iters", "novelty_penalty"),
    )
    return tfrl.PixelMPCAgent(
        tfrl.LatentPolicy(env, vae, controller),
        seed=next(seeds),
        **s.pick("prediction_weight", "reward_weight", "max_shift"),
        **s.pick("random_steps", "refit_steps", "epochs", "vae_updates"),
    )


def main(settings: Settings) -> None:
    """Train, and leave the encoder and its pictures beside the run's other files."""
    with script.make_env(settings, settings.env, "frames") as inner:
        s = settings.filled(DEFAULTS | PRESETS.get(script.registered_id(settings.env), {}))
        assert s.channels is not None
        env = tfrl.ImgWrapperEnv(inner, img_size=(*s.img_size, s.channels), time_steps=s.time_steps)
        agent = build_agent(s, env)
        script.train(s, agent, env)
    if len(frames := agent.frames(32)):
        script.draw_vae(agent.policy.vae, frames, s.folder)
    script.report_on_model(agent, s.folder, is_trained=agent.policy.vae.step > 0)


if __name__ == "__main__":
    script.run(Settings, main)
