"""A DQN that explores by looking ahead through a learned model."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from tfrl import schedules
from tfrl.agents.core.base import Leaves
from tfrl.agents.exploration.settings import ModelDQNSettings
from tfrl.agents.model_free.dqn import DQN, DQNLearner
from tfrl.device import Compiled
from tfrl.envs.spaces import space_name
from tfrl.errors import InputError
from tfrl.images.sheets import Album
from tfrl.learners.base import Metrics
from tfrl.learners.replay import means
from tfrl.losses import value
from tfrl.networks.fast.flat import Network
from tfrl.networks.transition import transition_head
from tfrl.planning import lookahead
from tfrl.policies.network import NetworkPolicy
from tfrl.replay.buffer import Batch
from tfrl.replay.kinds import BonusReplay, RankedReplay
from tfrl.replay.windows import WindowReplay
from tfrl.rewards.bonuses import BONUSES, CountBonus
from tfrl.rewards.counts import Counts
from tfrl.types import PolicyState

_MOST_SEQUENCES = 4096
_SHOWN = 8  # Transitions in a picture.


class ModelDQNLearner(DQNLearner):
    """The one extra of a batch is the observation a single step after each of its own.

    Args:
        policy: gives values and features.
        scale: gives the factors that bring an observation to unit size.
    """

    _config: ModelDQNSettings

    def __init__(
        self,
        config: ModelDQNSettings,
        policy: Network,
        head: Network,
        scale: Callable[[], tf.Tensor | float],
    ) -> None:
        super().__init__(config, policy)
        self._add("transition", head)
        self._scale = scale

    def _step(self, batch: Batch, *extras: tf.Tensor) -> tuple[Metrics, tf.Tensor]:
        share, next_values = self._config.model_loss, self.value_of(batch.next_obs)
        with self._training("policy", "transition") as minimise:
            values, features = self.networks["policy"](batch.obs, training=True)
            q = value.chosen(values, batch.actions)
            errors = value.td_errors(q, batch.rewards, batch.discounts, next_values)
            action = tf.one_hot(batch.actions, values.shape[1])
            (predicted,) = self.networks["transition"]([*batch.obs, features, action], True)
            missed = (predicted - tf.cast(extras[0], tf.float32)) * self._scale()
            loss, model_loss = self._loss(batch, errors), tf.reduce_mean(tf.square(missed))
            minimise((1 - share) * loss + share * model_loss)
        self._move_target()
        return means(loss=loss, q=q, model_loss=model_loss), errors


class ModelDQN(DQN):
    """Explores by the action sequence whose predicted return and optimism are highest.

    Its policy is plainly greedy. The observation must be one Box.

    Args:
        backbone: encodes pictures: a Keras model, a `VAE`, or a `.keras` file. It is copied.
        bonus: by default `CountBonus(beta=0, optimism=0.1)`. An `ICM` or an `RND` is added to that.
        replay: a `RankedReplay` or a `BonusReplay`.
    """

    settings_type = ModelDQNSettings
    _takes = (*BONUSES, RankedReplay, BonusReplay)
    _default_bonus = CountBonus(beta=0.0, optimism=0.1)
    _needs_windows = True
    _config: ModelDQNSettings
    _counts: Counts
    replay: WindowReplay

    def initial_state(self, n: int) -> PolicyState:
        """`plan` holds the actions that are yet to be played, and then -1."""
        return super().initial_state(n) | {"plan": np.full((n, self._config.lookahead_depth), -1)}

    def predict(self, obs: Any, actions: ArrayLike) -> np.ndarray:
        """The observations that the model expects after a batch of observations and actions."""
        (leaf,), indices = self._observations.encode(obs), self._actions.encode(actions)
        if len(leaf) != len(indices):
            raise InputError("give one action for each observation")
        return self._predictor(leaf, indices)[0]

    def update(self) -> dict[str, float]:
        if schedules.is_due(self._config.model_save_image, self._updated_at, self._steps):
            self._album.add(f"step-{self._steps:09d}", self._strips())
        return super().update()

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"album": self._album.get_state()}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self._album.set_state(state["album"])

    def _build_policy(self) -> NetworkPolicy:
        space, config = self.env_info.observation_space, self._config
        if not isinstance(space, gym.spaces.Box):
            raise InputError(
                f"ModelDQN predicts one Box, and cannot serve {space_name(space)}: wrap the "
                "environment in gymnasium.wrappers.FlattenObservation"
            )
        if config.lookahead_depth > np.emath.logn(max(self._actions.size, 2), _MOST_SEQUENCES + 1):
            raise InputError(
                f"{self._actions.size} actions make more than {_MOST_SEQUENCES} sequences of "
                f"{config.lookahead_depth}: lower lookahead_depth"
            )
        return self._new_policy("greedy", dueling=config.dueling, features=True)

    def _build_learner(self) -> ModelDQNLearner:
        network, (leaf,) = self._policy.network, self._observations.leaves
        convolves = leaf.axes == (0, 1, 2) and not network.suits_loops
        sizes = (network.model.outputs[1].shape[1], self._actions.size)
        standardiser = self._policy.standardiser
        self._head = transition_head(leaf, standardiser, *sizes, convolves, self._rng)
        self._planner, self._predictor = (
            Compiled(self._expanded).packed,
            Compiled(self._predicted).packed,
        )
        self._album = Album()
        return ModelDQNLearner(self._config, network, self._head, lambda: standardiser.scale(leaf))

    def _extras(self, batches: Batch, places: np.ndarray) -> list[np.ndarray]:
        return self.replay.successors(places)

    def _explore(self, leaves: Leaves, state: PolicyState) -> tuple[np.ndarray, PolicyState]:
        plan = state["plan"]
        if (spent := plan[:, :1] < 0).any():
            plan = np.where(spent, self._plan(leaves[0]), plan)
        actions, state = self._dither(leaves, plan[:, 0], state)
        rest = np.full_like(plan, -1)
        if self._config.lookahead_plan:  # A random action leaves the path that the plan assumed.
            rest[actions == plan[:, 0], :-1] = plan[actions == plan[:, 0], 1:]
        return actions, state | {"plan": rest}

    def _plan(self, obs: np.ndarray) -> np.ndarray:
        config, (returns, *predicted) = self._config, self._planner(obs)
        depth, actions = config.lookahead_depth, self._actions.size
        if not self._counts.config.optimism:
            return lookahead.best_plans(returns, [None] * depth, actions, config.discount)
        found = [self._counts.of_each_action([each]) for each in (obs, *predicted)]
        counts, doubted = lookahead.reconciled(found)
        first, optimism = depth - 1 if config.only_leaf else 0, self._counts.optimism_at
        bonuses = [optimism(each) if t >= first else None for t, each in enumerate(counts)]
        plans = lookahead.best_plans(returns, bonuses, actions, config.discount)
        return lookahead.cut_short(plans, doubted, actions)

    def _expanded(self, obs: tf.Tensor) -> list[tf.Tensor]:
        config, network = self._config, self._policy.network
        tree = (config.lookahead_depth, config.discount)
        return lookahead.expand(obs, lambda each: network([each]), self._after, *tree)

    def _predicted(self, obs: tf.Tensor, actions: tf.Tensor) -> list[tf.Tensor]:
        features = self._policy.network([obs])[1]
        return [self._after(obs, features, tf.one_hot(actions, self._actions.size))]

    def _after(self, *inputs: tf.Tensor) -> tf.Tensor:
        space: Any = self.env_info.observation_space
        with np.errstate(over="ignore"):
            bounds = space.low.astype(np.float32), space.high.astype(np.float32)
        return tf.clip_by_value(self._head(inputs)[0], *bounds)

    def _strips(self) -> list[np.ndarray]:
        """Rows of present, predicted and true observations, from all over the replay."""
        places = np.linspace(0, len(self.replay) - 1, _SHOWN).astype(int)
        obs = self.replay.observations("obs", places)
        predicted = self._predictor(*obs, self.replay.column("actions", places))
        return list(
            map(self._counts.symbols.pictures, (obs, predicted, self.replay.successors(places)))
        )

    def draw_pictures_into(self, folder: Path) -> None:
        super().draw_pictures_into(folder)
        latest = {"latest": self._strips()} if len(self.replay) else {}
        self._album.write(folder / "transition_model", latest)
