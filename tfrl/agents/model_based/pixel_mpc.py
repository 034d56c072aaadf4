"""Model-based control from pixels: learn a code, learn its dynamics, and plan in it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tfrl import checks
from tfrl.agents.model_based.mpc import MPCAgent
from tfrl.envs.spaces import ActionCoder
from tfrl.errors import InputError
from tfrl.images import pixels
from tfrl.models.dynamics.base import Dynamics
from tfrl.models.vae.predictive import PredictiveTrainer
from tfrl.policies.latent import LatentPolicy
from tfrl.policies.mpc import MPCController
from tfrl.replay.films import Films
from tfrl.types import Episode


class PixelMPCAgent(MPCAgent):
    """An `MPCAgent` that keeps frames, and trains the VAE on them before its first fits.

    Training voids the old codes, so the models are then refitted to new codes of all the frames.

    Args:
        policy: a `LatentPolicy` around an `MPCController` that has tfrl dynamics and reward models.
        vae_updates: before the first fit, the second, and so on. After those the VAE is frozen,
            because a good policy shows it too few kinds of frames.
        prediction_weight: in the VAE's loss, of the error in predicting the next codes.
        reward_weight: the same for the reward. With both at 0, the VAE only reconstructs.
        max_shift: train on frames that are moved by up to this many pixels, so that the VAE cannot
            learn by heart where the things that stand still in an episode have been.
    """

    def __init__(
        self,
        policy: LatentPolicy,
        *,
        random_steps: int = 2000,
        refit_steps: int = 1000,
        epochs: int = 60,
        vae_updates: Sequence[int] = (1500, 750, 750),
        prediction_weight: float = 0.0,
        reward_weight: float = 10.0,
        max_shift: int = 0,
        seed: int | None = None,
    ) -> None:
        vae_updates = checks.layer_sizes(vae_updates, "vae_updates")
        self.quick_init(locals())
        checks.integers(0, max_shift=max_shift)
        checks.within("prediction_weight", prediction_weight, 0, ends="[)")
        checks.within("reward_weight", reward_weight, 0, ends="[)")
        super().__init__(
            policy,  # type: ignore[arg-type]
            random_steps=random_steps,
            refit_steps=refit_steps,
            epochs=epochs,
            seed=seed,
        )
        self._vae_updates = vae_updates
        self._films = Films()
        self._trainer = PredictiveTrainer(
            policy.vae,
            ActionCoder(policy.env_info.action_space),
            policy.history,
            float(prediction_weight),
            float(reward_weight),
            max_shift,
            self._rng,
        )

    def frames(self, count: int) -> np.ndarray:
        """Up to `count` of the frames that the VAE has trained on, evenly spaced."""
        seen = [frame for film in self._films.episodes for frame in film["frames"]]
        return np.array(seen[:: max(1, len(seen) // count)][:count])

    def policy_snapshot(self) -> LatentPolicy:
        """The policy, with a VAE of its own, and without data or optimisers."""
        vae = self.policy.vae.clone()
        vae.set_state(vae.get_state() | {"optimizer": []})
        return self.policy.clone(vae=vae, inner=super().policy_snapshot())

    def get_state(self) -> dict[str, Any]:
        own = {"films": list(self._films.episodes), "trainer": self._trainer.get_state()}
        return super().get_state() | own

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self._films.episodes = list(state["films"])
        self._trainer.set_state(state["trainer"])

    def _controller_of(self, policy: object) -> MPCController:
        inner = policy.inner if isinstance(policy, LatentPolicy) else None
        if not (
            isinstance(inner, MPCController)
            and isinstance(inner.dynamics_model, Dynamics)
            and inner.reward_model is not None
        ):
            raise InputError(
                "policy must be a tfrl.LatentPolicy around a tfrl.MPCController with a tfrl "
                "dynamics model and a reward_model, since no formula can read the codes"
            )
        if inner.guide is not None:
            raise InputError("a guide cannot learn from codes that change: leave it out")
        return inner

    def _kept(self, obs: ArrayLike) -> np.ndarray:
        """The stacks as bytes."""
        stacks = pixels.batch("the environment's observation", obs, self.policy.stack_shape)[0]
        return pixels.to_bytes(stacks)

    def _take(self, paths: list[Episode]) -> None:
        for path in paths:
            stacks = np.concatenate([path["observations"][:1], path["next_observations"]])
            film = {"frames": self._kept(stacks)[..., : self.policy.vae.channels].copy()}
            film |= {name: path[name] for name in ("actions", "rewards", "terminated")}
            if self._fits < len(self._vae_updates):
                self._films.episodes.append(film)
            self._pending.append(self._encoded(film))

    def _refit(self, paths: list[Episode]) -> dict[str, float]:
        if self._fits >= len(self._vae_updates):
            return super()._refit(paths)
        losses = self._trainer.train(self._films, self._vae_updates[self._fits])
        for model in filter(None, [*self._models().values(), self._controller.learned_termination]):
            model.forget_data()
        metrics = super()._refit([self._encoded(film) for film in self._films.episodes])
        return metrics | {f"vae/{name}": value for name, value in losses.items()}

    def _encoded(self, film: Episode) -> Episode:
        states = self.policy.states_of(film["frames"])
        rest = {name: column for name, column in film.items() if name != "frames"}
        return {"observations": states[:-1], "next_observations": states[1:], **rest}
