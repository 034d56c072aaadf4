"""Agents that learn from finished episodes, so that these can be cut up and paid anew first."""

import abc
import copy
import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from tfrl import memory, trees
from tfrl.agents.core.base import ModelFreeAgent
from tfrl.agents.core.off_policy import OffPolicyAgent
from tfrl.agents.core.parts import CURIOSITIES
from tfrl.errors import InputError
from tfrl.learners.ppo import SeparateCriticLearner, Sequences
from tfrl.losses import returns
from tfrl.policies.network import NetworkPolicy
from tfrl.replay.windows import Entries, WindowReplay
from tfrl.types import Episode, PolicyState, Step

COLUMNS = (*Step._fields[:-1], "agent_infos")  # Those of a path that are learned from.


def noted(path: Episode, name: str, owner: Any) -> Any:
    """What `act` noted at each step of `path`."""
    found = path["agent_infos"].get(name)
    if found is None or (isinstance(found, np.ndarray) and found.dtype == object):
        raise InputError(
            f"{type(owner).__name__} learns only from episodes that it has played throughout: give "
            "the sampler the agent itself, and step without random or deterministic"
        )
    return found


class FromEpisodes(ModelFreeAgent):
    """A path may hold several stretches, each up to a step that is terminated or truncated.

    Its `hidden` and `next_hidden` are further inputs of the critic, `_hidden_size` wide.
    """

    def _observe(self, step: Step, rewards: np.ndarray) -> None:
        for path in step.paths:
            self._absorb({name: path[name] for name in COLUMNS}, len(rewards))

    def _absorb(self, path: Episode, copies: int) -> None:
        """Learn from a path of one of `copies` environments."""
        if self._curiosity is not None:
            sides = path["observations"], path["actions"], path["next_observations"]
            path = path | {"bonuses": self._curiosity.observe(*sides)}
        for each in self._relabelled(path, copies):
            obs = self._observations.encode(each["observations"])
            next_obs = self._observations.encode(each["next_observations"])
            if self._hidden_size:
                obs, next_obs = [*obs, each["hidden"]], [*next_obs, each["next_hidden"]]
            self._take(each, obs, each["rewards"] + each.get("bonuses", 0.0), next_obs)

    def _relabelled(self, path: Episode, copies: int) -> list[Episode]:
        return [path]

    @abc.abstractmethod
    def _take(self, path: Episode, obs: Any, rewards: np.ndarray, next_obs: Any) -> None:
        """Keep a path, whose observations are given as the critic's leaves."""


class EpisodeReplay(FromEpisodes, OffPolicyAgent):
    """The off-policy kind. A step with `spans` of k is discounted k times."""

    _takes: ClassVar[tuple[type, ...]] = CURIOSITIES
    _needs_windows = True
    _replay: WindowReplay

    def _take(self, path: Episode, obs: Any, rewards: np.ndarray, next_obs: Any) -> None:
        terminated, nothing = path["terminated"], np.zeros(len(rewards))
        discounts = ~terminated * self._config.discount ** path.get("spans", 1)
        ended, actions = terminated | path["truncated"], self._actions.encode(path["actions"])
        entries = Entries(obs, actions, rewards, next_obs, discounts, ended, nothing, nothing)
        self._replay.extend_stretches(entries)


class EpisodePPO(FromEpisodes):
    """The on-policy kind, with a Beta distribution for bounded actions.

    An episode may span an update, so each step notes the outputs that its action was drawn from.
    """

    _serves = ("Discrete", "bounded", "unbounded")
    _learner: SeparateCriticLearner
    _waiting: list[dict[str, Any]]  # The paths of the coming round.
    _waiting_steps: int

    def initial_state(self, n: int) -> PolicyState:
        return {}

    def act(
        self, obs: Any, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        outputs = self._policy._outputs(self._observations.encode(obs), {})[0]
        drawn = self._policy._choose(outputs, deterministic)
        notes = {} if deterministic else {"drawn": drawn, "outputs": outputs}
        return self._actions.decode(drawn), state, notes

    def require_room_for(self, steps: int) -> None:
        memory.require_batch(min(steps, self._config.rollout_steps), 2, "rollout_steps")
        rows = self._config.epochs * self._config.batch_size  # A short round is padded to this.
        memory.require_batch(rows, self._obs_floats + 2, "batch_size or epochs")

    def update(self) -> dict[str, float]:
        config = self._config
        if self._waiting_steps < config.rollout_steps:
            return {}
        steps, count = trees.joined(self._waiting), self._waiting_steps
        self._waiting, self._waiting_steps = [], 0
        self._adapt(steps["obs"])
        data = trees.row(tuple(self._sequences(steps)), np.s_[:, None])
        # Rounds differ in length. Calls of one shape, with padding, share a compiled program.
        padded = math.ceil(count / config.batch_size) * config.batch_size
        order = np.array([self._rng.permutation(padded) for _ in range(config.epochs)])
        picks = np.arange(config.epochs * config.batch_size, dtype=np.int32)
        reports = []
        for rows in order.reshape(-1, len(picks)):
            batch = Sequences._make(trees.row(data, rows % count))
            batch = batch._replace(weights=(rows < count)[:, None], obs=list(batch.obs))
            reports.append(
                self._learner.update(batch, picks.reshape(config.epochs, -1), self._rate_share())
            )
        return {name: sum(each[name] for each in reports) / len(reports) for name in reports[0]}

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"waiting": copy.deepcopy(self._waiting)}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self._waiting = copy.deepcopy(state["waiting"])
        self._waiting_steps = sum(len(each["rewards"]) for each in self._waiting)

    def _build_policy(self) -> NetworkPolicy:
        actions = self._actions
        self._head = (
            "categorical" if actions.discrete else "beta" if actions.bounded else "gaussian"
        )
        return self._new_policy(self._head)

    def _build(self) -> None:
        config, (builder, x) = self._config, self._critic_features()
        value = builder.tower(x, "value", config.hidden_sizes, config.activation, 1, 1.0)
        networks = self._policy._network, builder.network([value])
        self._learner = SeparateCriticLearner(config, *networks, self._head)
        self._waiting, self._waiting_steps = [], 0

    def _take(self, path: Episode, obs: Any, rewards: np.ndarray, next_obs: Any) -> None:
        ended = path["terminated"] | path["truncated"]
        steps = {name: noted(path, name, self) for name in ("drawn", "outputs")}
        steps |= {"rewards": rewards, "terminated": path["terminated"], "ended": ended}
        self._waiting.append(steps | {"obs": tuple(obs), "last": trees.row(tuple(next_obs), ended)})
        self._waiting_steps += len(rewards)

    def _sequences(self, steps: dict[str, Any]) -> Sequences:
        config, learner, ended = self._config, self._learner, steps["ended"]
        values = learner.values(steps["obs"])
        next_values = np.roll(values, -1)
        next_values[ended] = learner.values(steps["last"])
        factors = (config.discount, config.gae_lambda)
        gains = returns.advantages(
            steps["rewards"], values, next_values, steps["terminated"], ended, *factors
        )
        standard = (gains - gains.mean()) / (gains.std() + 1e-8)
        log_probs = learner.log_probs(steps["outputs"], steps["drawn"])
        return Sequences(
            steps["drawn"], log_probs, standard, gains + values, ended, ended, steps["obs"]
        )
