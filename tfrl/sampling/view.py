"""What a sampler's policy and paths get to see: encoded frames, and values before normalising."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrl import trees
from tfrl.abilities import KeepsStatistics
from tfrl.envs import raw
from tfrl.envs.info import EnvInfo, env_of
from tfrl.envs.wrappers import frames
from tfrl.errors import InputError
from tfrl.sampling.slots import Outcome, Sight
from tfrl.types import Agent


class View:
    """Turns what the copies of an environment return into the columns of a path.

    Attributes:
        has_statistics: whether the copies keep running statistics, which they should share.
    """

    def __init__(self, info: EnvInfo, vae: Any) -> None:
        self._info, self._vae = info, vae
        self._raw_rewards, self._raw_obs = raw.hides_rewards(info), raw.hides_observations(info)
        self.has_statistics = raw.shares_statistics(info)
        if vae is not None and self._raw_obs:
            raise InputError("a VAE takes frames as they are: leave normalize_obs off")
        if vae is not None:
            codes = frames.code_space(vae, info.observation_space)
            self._info = info.clone(observation_space=codes)
        self.forget()

    def forget(self) -> None:
        """Drop the codes that were kept from the last step."""
        self._codes: Any = None
        self._coded_at = -1

    def require_suits(self, policy: Any) -> None:
        """Refuse a policy that was built for other observations or actions."""
        built_for = env_of(policy)
        if (
            self._vae is not None
            and built_for
            and frames.shows_pictures(built_for.observation_space)
        ):
            raise InputError(
                "this policy takes frames, which would be encoded twice: leave out vae"
            )
        self._info.require_suits(policy)

    def observations(self, sights: Sequence[Sight]) -> Sequence[Any]:
        """The `observations` of the coming step, one for each copy."""
        if self._vae is None:
            return [sight.obs for sight in sights]
        if self._codes is None or self._coded_at != self._vae.step:
            self._encode([sight.obs for sight in sights])
        return self._codes

    def for_policy(self, policy: Any, sights: Sequence[Sight]) -> Any:
        """The batch that `policy` acts on."""
        if self._raw_obs and _takes_raw(policy):
            return trees.stack([sight.raw for sight in sights])
        return trees.stack(self.observations(sights))

    def columns(
        self, sights: Sequence[Sight], outcomes: Sequence[Outcome | None]
    ) -> dict[int, dict[str, Any]]:
        """The observations and rewards of each copy that took a step."""
        before = self.observations(sights)
        codes = None
        if self._vae is not None:
            pairs = zip(sights, outcomes, strict=True)
            codes = self._encode([s.obs if o is None else o.next_obs for s, o in pairs])
        rows = {}
        for index, outcome in enumerate(outcomes):
            if outcome is None:
                continue
            after = outcome.next_obs if codes is None else codes[index]
            row = rows[index] = {"observations": before[index], "next_observations": after}
            row["rewards"] = outcome.reward
            if self._raw_rewards:
                row["raw_rewards"] = outcome.info["raw_reward"]
            if self._raw_obs:
                row["raw_observations"] = sights[index].raw
                row["raw_next_observations"] = outcome.info["raw_observation"]
            if outcome.terminated or outcome.truncated:
                self.forget()  # That copy shows the start of a new episode now.
        return rows

    def _encode(self, stacks: Sequence[np.ndarray]) -> Any:
        """Always all copies at once, so that a frame's code does not depend on which are active."""
        self._codes, self._coded_at = self._vae.encode(np.stack(stacks)), self._vae.step
        return self._codes


def kept_statistics(policy: object) -> raw.Statistics:
    """Those that a `Policy`, or the policy of an agent, was last used with."""
    return list(keeper.env_statistics) if (keeper := _keeper(policy)) is not None else []


def keep_statistics(policy: object, values: raw.Statistics) -> None:
    """Give it those of `values` that its observations depend on."""
    if (keeper := _keeper(policy)) is not None:
        is_raw = keeper.takes_raw_observations
        keeper.env_statistics = raw.of_gymnasium(values) if is_raw else values


def _takes_raw(policy: object) -> bool:
    return (keeper := _keeper(policy)) is not None and keeper.takes_raw_observations


def _keeper(policy: object) -> KeepsStatistics | None:
    actor = policy.policy if isinstance(policy, Agent) else policy
    return actor if isinstance(actor, KeepsStatistics) else None
