"""What model-free agents share: settings, a policy, a learner, counters and saving."""

import abc
import contextlib
import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np

from tfrl import checks, memory, schedules
from tfrl.agents.core.curiosity import Curiosity
from tfrl.agents.core.parts import CURIOSITIES, Bonus, CountBonus, ReplayKind
from tfrl.agents.core.settings import Checked
from tfrl.envs import raw
from tfrl.envs.info import EnvInfo
from tfrl.envs.observations import Leaf
from tfrl.envs.spaces import UnitActions, space_name
from tfrl.errors import InputError
from tfrl.learners.base import Learner
from tfrl.models import backbones
from tfrl.networks.builder import Builder
from tfrl.policies.network import NetworkPolicy
from tfrl.serializable import Serializable
from tfrl.types import Episode, Step

_LARGEST = 1e38  # Of float32.
_SCORED_EPISODES = 100
HIDDEN = ("hidden ",)  # The path of the input that only a critic has.
_AGENTS_FOR = {
    "Discrete": "DQN, DiscreteSAC, PPO or REINFORCE",
    "bounded": "SAC, DDPG, PPO or REINFORCE",
    "unbounded": "PPO or REINFORCE with a gaussian distribution",
}


def checked_rewards(step: Step) -> np.ndarray:
    """A copy of the step's rewards, if they are finite."""
    rewards = np.array(step.rewards, np.float64)
    if not sum(map(abs, rewards.tolist())) < _LARGEST:
        checks.batch("the environment's reward", rewards, ())
    return rewards


def require_served(name: str, actions: UnitActions, served: tuple[str, ...]) -> None:
    """Refuse actions that are not of a kind in `served`."""
    kind = "Discrete" if actions.discrete else "bounded" if actions.bounded else "unbounded"
    if kind not in served:
        raise InputError(
            f"{name} cannot serve the {'unbounded ' * (kind == 'unbounded')}actions "
            f"{space_name(actions.space)}: use {_AGENTS_FOR[kind]}"
        )


class OwnerOfNetworks(Serializable, abc.ABC):
    """Keeps targets in step when weights come from outside. Its help lists its settings."""

    _settings_type: ClassVar[type[Checked]]

    def __init_subclass__(cls) -> None:
        if "_settings_type" in vars(cls):
            pairs = (f"{f.name}={f.default!r}" for f in dataclasses.fields(cls._settings_type))
            cls.__doc__ = "\n        ".join([f"{cls.__doc__}\n\n    Settings:", *pairs])

    def _configure(self, settings: Mapping[str, Any], env: Any) -> dict[str, Any]:
        """Set `_config`. Returns all settings, so that no snapshot depends on a later default."""
        given = self._settings_type.of(type(self).__name__, settings)
        given = given.completed(type(self).__name__, env)
        self._config: Any = given.resolved()
        return dataclasses.asdict(given)

    def set_params(self, values: Mapping[str, Any]) -> None:
        """Assign the weights, and start the targets from them."""
        super().set_params(values)
        self._copy_to_targets()

    def clone(self, **overrides: Any) -> Self:
        twin = super().clone(**overrides)
        if overrides:
            with contextlib.suppress(InputError):  # Weights that no longer fit start afresh.
                twin.take_networks_of(self)
            twin._copy_to_targets()
        return twin

    @abc.abstractmethod
    def take_networks_of(self, other: Any) -> None:
        """Copy the networks of a policy or an agent of this class, whichever parts are frozen."""

    @abc.abstractmethod
    def _copy_to_targets(self) -> None:
        """Make each target equal to its network."""

    def require_room_for(self, steps: int) -> None:
        """Refuse a run of `steps` steps that would outgrow the memory."""

    def _argument_params(self) -> dict[str, Any]:
        return {}  # A given model only lends its architecture and first values.


class ModelFreeAgent(OwnerOfNetworks):
    """A subclass names its settings and the actions that it serves, and builds its parts."""

    _serves: ClassVar[tuple[str, ...]]
    _takes: ClassVar[tuple[type, ...]] = CURIOSITIES  # The classes of its `bonus` and `replay`.
    _default_bonus: ClassVar[CountBonus | None] = None
    _hidden_size = 0  # The width of an input that only its critic has.
    _learner: Learner

    def __init__(
        self,
        env: gym.Env | EnvInfo,
        *,
        backbone: Any = None,
        model: Any = None,
        bonus: Bonus | None = None,
        replay: ReplayKind | None = None,
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        settings, env = self._configure(settings, env), EnvInfo.of(env)
        self._actions = UnitActions(env.action_space)
        require_served(type(self).__name__, self._actions, self._serves)
        self._require_taken(bonus=(bonus, Bonus), replay=(replay, ReplayKind))
        bonus = bonus or self._default_bonus
        self._bonus: Any = self._default_bonus if isinstance(bonus, CURIOSITIES) else bonus
        self._replay_kind = replay
        self.env_info, self._rng = env, checks.generator(seed)
        self._steps = self._episodes = 0
        self._scores: list[float] = []
        with backbones.seeded(None if seed is None else int(seed)):
            backbone = backbones.own_copy("backbone", backbone)
            self._model = model = backbones.own_copy("model", model)
            self.quick_init(locals())
            frozen = self._config.freeze_backbone
            self._backbone = backbones.frozen(backbone) if frozen else backbone
            self._policy = self._build_policy()
            self._observations = self._policy._observations
            self._standardiser = self._policy.standardiser
            self._standardiser.switch(self._config.standardize)
            self._curiosity = None
            if isinstance(bonus, CURIOSITIES):
                actions = getattr(self, "_singles", self._actions)  # Not the options among them.
                space, standardize = env.observation_space, self._config.standardize
                self._curiosity = Curiosity(bonus, space, actions, self._rng, standardize)
            self._build()

    @property
    def policy(self) -> NetworkPolicy:
        return self._policy

    def policy_snapshot(self) -> NetworkPolicy:
        """A copy of the policy."""
        return self._policy.clone()

    def observe(self, step: Step) -> None:
        self._observe(step, checked_rewards(step))
        self._count(step)

    def _observe(self, step: Step, rewards: np.ndarray) -> None:
        if self._curiosity is not None:
            sides = step.observations, step.actions, step.next_observations
            rewards += self._curiosity.observe(*sides)
        self._store(step, rewards)

    def _count(self, step: Step) -> None:
        """Move the schedules on."""
        self._steps += len(step.rewards)
        if step.paths:
            self._count_episodes(step.paths)

    def _count_episodes(self, paths: list[Episode]) -> None:
        self._episodes += len(paths)
        for path in paths if self._config.winning_score else ():
            total = float(raw.steady(path)["rewards"].sum())
            self._scores = [*self._scores, total][-_SCORED_EPISODES:]

    def get_params(self) -> dict[str, Any]:
        statistics = {f"policy/{name}": x for name, x in self._standardiser.params.items()}
        return self._learner.params | statistics

    def set_params(self, values: Mapping[str, Any]) -> None:
        with self._standardiser.taking(values):
            super().set_params(values)

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {
            "policy": self._policy.get_state() | {"params": None},
            "learner": self._learner.get_state(),
            "rng": self._rng.bit_generator.state,
            "steps": self._steps,
            "episodes": self._episodes,
            "scores": list(self._scores),
            **({"curiosity": self._curiosity.get_state()} if self._curiosity else {}),
        }

    def set_state(self, state: Mapping[str, Any]) -> None:
        with self._standardiser.taking(state["params"]):
            super().set_state(state)
        self._policy.set_state(state["policy"] | {"params": self._policy.get_param_values()})
        self._learner.set_state(state["learner"])
        self._rng.bit_generator.state = state["rng"]
        self._steps, self._episodes = state["steps"], state["episodes"]
        self._scores = list(state["scores"])
        if self._curiosity:
            self._curiosity.set_state(state["curiosity"])

    @abc.abstractmethod
    def _build_policy(self) -> NetworkPolicy:
        """Usually by `_new_policy`."""

    @abc.abstractmethod
    def _build(self) -> None:
        """Make `_learner`, and the store for experience."""

    def _store(self, step: Step, rewards: np.ndarray) -> None:
        """Keep a step."""
        raise NotImplementedError

    @property
    def _obs_floats(self) -> int:
        """The room that an observation takes, counted in floats."""
        leaves = self._observations.leaves
        return sum(math.prod(x.shape) * np.dtype(x.dtype).itemsize for x in leaves) // memory.FLOAT

    def _critic_leaves(self) -> list[Leaf]:
        hidden = Leaf(HIDDEN, "vector", (self._hidden_size,), np.float32)
        return [*self._observations.leaves, *[hidden] * bool(self._hidden_size)]

    def _critic_features(self) -> tuple[Builder, Any]:
        """The start of a critic: an encoding of the observation, which is not the policy's."""
        builder = Builder(self._critic_leaves(), self._rng, self._standardiser)
        return builder, builder.features(self._backbone, self._config.cameras, self._policy._frame)

    def _adapt(self, obs: Sequence[np.ndarray]) -> None:
        """Take observations into the statistics, just before learning from them."""
        if self._config.standardize:
            self._standardiser.add(obs)

    def _new_policy(self, head: str, **options: Any) -> NetworkPolicy:
        if "model" not in options:
            self._refuse_model()
        config = self._config
        return NetworkPolicy(
            self.env_info,
            head,
            config.hidden_sizes,
            config.activation,
            backbone=self._backbone,
            cameras=config.cameras,
            seed=int(self._rng.integers(2**63)),
            **options,
        )

    def _refuse_model(self) -> None:
        if self._model is not None:
            raise InputError(
                f"{type(self).__name__} takes no model of your own: give it as a backbone for "
                "pictures, or use DQN"
            )

    def _require_taken(self, **parts: tuple[Any, Any]) -> None:
        for name, (part, kinds) in parts.items():
            taken = tuple(kind for kind in self._takes if issubclass(kind, kinds))
            if part is not None and not isinstance(part, taken):
                listed = " or ".join(f"tfrl.{kind.__name__}()" for kind in taken)
                fix = f"give {listed}" if taken else "leave it out"
                if not taken or isinstance(part, CountBonus):
                    fix += ", or use DQN or SAC"
                raise InputError(f"{type(self).__name__} cannot take {name}={part!r}: {fix}")

    def take_networks_of(self, other: Any) -> None:
        networks = self._learner.networks
        if isinstance(other, NetworkPolicy):
            networks["policy"].load(other._network)
            self._standardiser.follow(other.standardiser)
        else:
            for name in filter(other._learner.networks.__contains__, networks):
                if name == "policy" or self._hidden_size == other._hidden_size:
                    networks[name].load(other._learner.networks[name])
            for name in (self._learner.descents.keys() & other._learner.descents) - networks.keys():
                self._learner.descents[name].weights.assign(other._learner.descents[name].weights)
            self._standardiser.follow(other._standardiser)
        self._copy_to_targets()

    def _copy_to_targets(self) -> None:
        self._learner.move_targets()

    def named_histograms(self) -> dict[str, np.ndarray]:
        return self._learner.histograms()

    def _rate_share(self) -> float:
        config, share = self._config, 1.0
        if config.decay_steps:
            share = schedules.linear(1.0, config.decay_to, config.decay_steps, self._steps)
        if self._scores:
            score = sum(self._scores) / len(self._scores)
            share *= schedules.share_by_score(score, config.winning_score)
        return share
