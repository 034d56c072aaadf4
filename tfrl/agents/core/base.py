"""What model-free agents share: settings, a policy, a learner, counters and saving."""

import abc
import contextlib
import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from types import UnionType
from typing import Any, ClassVar, Self, TypeVar

import gymnasium as gym
import keras
import numpy as np

from tfrl import checks, memory, schedules
from tfrl.agents.core.curiosity import Curiosity
from tfrl.agents.core.settings import AgentSettings, Checked, spelled_out
from tfrl.envs import raw
from tfrl.envs.info import EnvInfo
from tfrl.envs.observations import Leaf
from tfrl.envs.spaces import UnitActions, space_name
from tfrl.errors import InputError
from tfrl.learners.base import Learner
from tfrl.models import backbones
from tfrl.networks.builder import Builder
from tfrl.networks.fast.flat import Network
from tfrl.policies.network import NetworkPolicy
from tfrl.replay.kinds import ReplayKind
from tfrl.rewards.bonuses import CURIOSITIES, Bonus, CountBonus
from tfrl.serializable import Serializable
from tfrl.types import Episode, PolicyState, Step

_LARGEST = 1e38  # Of float32.
_SCORED_EPISODES = 100
Kind = TypeVar("Kind")
Leaves = list[np.ndarray]
COLUMNS = (*Step._fields[:-1], "agent_infos")  # Those of a path that are learned from.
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


def noted(path: Episode, name: str, owner: object) -> Any:
    """What `act` noted at each step of `path`."""
    found = path["agent_infos"].get(name)
    if found is None or (isinstance(found, np.ndarray) and found.dtype == object):
        raise InputError(
            f"{type(owner).__name__} learns only from episodes that it has played throughout: give "
            "the sampler the agent itself, and step without random or deterministic"
        )
    return found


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

    settings_type: ClassVar[type[Checked]]
    _config: Checked

    def __init_subclass__(cls) -> None:
        if "settings_type" in vars(cls):
            pairs = (f"{f.name}={f.default!r}" for f in dataclasses.fields(cls.settings_type))
            cls.__doc__ = "\n        ".join([f"{cls.__doc__}\n\n    Settings:", *pairs])

    def _configure(self, settings: Mapping[str, object], env: gym.Env | EnvInfo) -> dict[str, Any]:
        """Set `_config`. Returns all settings, so that no snapshot depends on a later default."""
        given = self.settings_type.of(type(self).__name__, settings)
        given = given.completed(type(self).__name__, env)
        self._config = given.resolved()
        return dataclasses.asdict(given)

    def set_params(self, values: Mapping[str, np.ndarray]) -> None:
        """Assign the weights, and start the targets from them."""
        super().set_params(values)
        self.reset_targets()

    def __setstate__(self, record: Mapping[str, Any]) -> None:
        super().__setstate__(record)
        if "standardize" not in record["init_args"].get("settings", {}):
            # Its state keeps that off. Left out here, it resumes under either value of the setting.
            self._init_args.get("settings", {}).pop("standardize", None)

    def clone(self, **overrides: object) -> Self:
        twin = super().clone(**spelled_out(overrides))
        if overrides:
            with contextlib.suppress(InputError):  # Weights that no longer fit start afresh.
                twin.take_networks_of(self)
            twin.reset_targets()
        return twin

    @property
    @abc.abstractmethod
    def networks(self) -> dict[str, keras.Model]:
        """Keras models that give its present outputs, from the environment's own values.

        `policy` gives the deterministic action, `q` a value for each action, and `critic` that of
        an observation and any action. They follow the training, and are only to be read.
        """

    @abc.abstractmethod
    def act(
        self, obs: Any, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        """Actions, which explore unless `deterministic`; the next state; and notes on the step."""

    @abc.abstractmethod
    def update(self) -> dict[str, float]:
        """Learn, if that is due, and return metrics to log."""

    @abc.abstractmethod
    def take_networks_of(self, other: object) -> None:
        """Copy the networks of a policy or an agent of this class, whichever parts are frozen."""

    @abc.abstractmethod
    def reset_targets(self) -> None:
        """Make each target equal to its network."""

    def require_room_for(self, steps: int) -> None:
        """Refuse a run of `steps` steps that would outgrow the memory."""

    def _argument_params(self) -> dict[str, Any]:
        return {}  # A given model only lends its architecture and first values.


class ModelFreeAgent(OwnerOfNetworks):
    """A subclass names its settings and the actions that it serves, and builds its parts.

    As a member of another agent, it is handed finished paths by `absorb`, and time by `count`.

    Attributes:
        standardiser: that of its networks' inputs.
        learner: holds its networks and optimisers, and makes the updates.
    """

    _serves: ClassVar[tuple[str, ...]]
    _takes: ClassVar[tuple[type, ...]] = CURIOSITIES  # The classes of its `bonus` and `replay`.
    _default_bonus: ClassVar[CountBonus | None] = None
    _own_networks: ClassVar[tuple[str, ...]] = ()  # Those that a user may give.
    _hidden_size = 0  # The width of an input that only its critic has.
    _config: AgentSettings
    learner: Learner

    def __init__(
        self,
        env: gym.Env | EnvInfo,
        *,
        backbone: object = None,
        model: object = None,
        bonus: Bonus | None = None,
        replay: ReplayKind | None = None,
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        given = {name: _taken_network(name, settings) for name in self._own_networks}
        settings, env = self._configure(settings, env), EnvInfo.of(env)
        self._actions = UnitActions(env.action_space)
        require_served(type(self).__name__, self._actions, self._serves)
        self._require_taken(bonus=(bonus, Bonus), replay=(replay, ReplayKind))
        bonus = bonus or self._default_bonus
        self._bonus = bonus if isinstance(bonus, CountBonus) else self._default_bonus
        self._replay_kind = replay
        self.env_info, self._rng = env, checks.generator(seed)
        self._steps = self._episodes = 0
        self._scores: list[float] = []
        with backbones.seeded(None if seed is None else int(seed)):
            backbone = backbones.own_copy("backbone", backbone)
            self._model = model = backbones.own_copy("model", model)
            self._own = {name: backbones.own_copy(name, each) for name, each in given.items()}
            settings |= {k: v for k, v in self._own.items() if v is not None or k not in settings}
            self.quick_init(locals())
            frozen = self._config.freeze_backbone
            self._backbone = backbones.frozen(backbone) if frozen else backbone
            self._policy = self._build_policy()
            self._observations = self._policy.coder
            self.standardiser = self._policy.standardiser
            self.standardiser.switch(self._config.standardize)
            self._curiosity: Curiosity | None = None
            if isinstance(bonus, CURIOSITIES):
                spaces = env.observation_space, self._taken_actions
                self._curiosity = Curiosity(bonus, *spaces, self._rng, self._config.standardize)
            self._build()

    @property
    def policy(self) -> NetworkPolicy:
        return self._policy

    @property
    def networks(self) -> dict[str, keras.Model]:
        if (critic := self.learner.networks.get("critic")) is None:
            return self._policy.networks
        return self._policy.networks | {"critic": critic.view("critic", self._critic_model)}

    def policy_snapshot(self) -> NetworkPolicy:
        """A copy of the policy."""
        return self._policy.clone()

    def observe(self, step: Step) -> None:
        self._observe(step, checked_rewards(step))
        self.count(step)

    def _observe(self, step: Step, rewards: np.ndarray) -> None:
        if self._curiosity is not None:
            sides = step.observations, step.actions, step.next_observations
            rewards += self._curiosity.observe(*sides)
        self._store(step, rewards)

    def absorb(self, path: Episode, copies: int) -> None:
        """Learn from a finished path of one of `copies` environments, in place of its steps.

        It may hold several stretches, each up to a step that is terminated or truncated. Its
        `hidden` and `next_hidden` are further inputs of the critic.
        """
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

    def count(self, step: Step) -> None:
        """Move the schedules on."""
        self._steps += len(step.rewards)
        if step.paths:
            self.count_episodes(step.paths)

    def count_episodes(self, paths: list[Episode]) -> None:
        """Move those on that go by episodes and scores."""
        self._episodes += len(paths)
        for path in paths if self._config.winning_score else ():
            total = float(raw.steady(path)["rewards"].sum())
            self._scores = [*self._scores, total][-_SCORED_EPISODES:]

    def get_params(self) -> dict[str, Any]:
        statistics = {f"policy/{name}": x for name, x in self.standardiser.params.items()}
        return self.learner.params | statistics

    def set_params(self, values: Mapping[str, np.ndarray]) -> None:
        with self.standardiser.taking(values):
            super().set_params(values)

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {
            "policy": self._policy.get_state() | {"params": None},
            "learner": self.learner.get_state(),
            "rng": self._rng.bit_generator.state,
            "steps": self._steps,
            "episodes": self._episodes,
            "scores": list(self._scores),
            **({"curiosity": self._curiosity.get_state()} if self._curiosity else {}),
        }

    def set_state(self, state: Mapping[str, Any]) -> None:
        with self.standardiser.taking(state["params"]):
            super().set_state(state)
        self._policy.set_state(state["policy"] | {"params": self._policy.get_param_values()})
        self.learner.set_state(state["learner"])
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

    def _take(self, path: Episode, obs: Leaves, rewards: np.ndarray, next_obs: Leaves) -> None:
        """Keep a path, whose observations are given as the critic's leaves."""
        raise NotImplementedError

    @property
    def _taken_actions(self) -> UnitActions:
        """Those of the steps that it observes."""
        return self._actions

    @property
    def _obs_floats(self) -> int:
        """The room that an observation takes, counted in floats."""
        leaves = self._observations.leaves
        return sum(math.prod(x.shape) * np.dtype(x.dtype).itemsize for x in leaves) // memory.FLOAT

    def _critic_leaves(self) -> list[Leaf]:
        hidden = _hidden_leaf(self._hidden_size)
        return [*self._observations.leaves, *[hidden] * bool(self._hidden_size)]

    def _critic_features(self) -> tuple[Builder, keras.KerasTensor]:
        """The start of a critic: an encoding of the observation, which is not the policy's."""
        builder = Builder(self._critic_leaves(), self._rng, self.standardiser)
        return builder, builder.features(self._backbone, self._config.cameras, self._policy.frame)

    def _critic_model(self) -> keras.Model:
        """The lowest of the critic's towers, on the environment's own actions."""
        inner = self.standardiser.in_stock_layers(self.learner.networks["critic"].as_keras())
        inputs = [keras.Input(x.shape[1:], name=x.name, dtype="float32") for x in inner.inputs]
        shown, actions = list(inputs), self._actions
        if len(inputs) > len(self._critic_leaves()):
            inputs[-1] = keras.Input(actions.space.shape, name="action", dtype="float32")
            offsets = keras.ops.reshape(inputs[-1], (-1, actions.size)) - actions.centre
            shown[-1] = offsets / np.where(actions.radius > 0, actions.radius, np.float32(1))
        towers = keras.tree.flatten(inner(shown if shown[1:] else shown[0]))
        lowest = functools.reduce(keras.ops.minimum, towers)
        return keras.Model(inputs if inputs[1:] else inputs[0], lowest, name="critic")

    def _adapt(self, obs: Sequence[np.ndarray]) -> None:
        """Take observations into the statistics, just before learning from them."""
        if self._config.standardize:
            self.standardiser.add(obs)

    def _new_policy(self, head: str, **options: Any) -> NetworkPolicy:
        if "model" not in options:
            self._refuse_model()
        config = self._config
        if any(self._own.values()) and (
            self._backbone is not None or config.cameras > 1 or options.get("memory_size")
        ):
            raise InputError(
                "an actor or a critic of your own reads the observation itself, so it cannot have "
                "a backbone, cameras or a memory_size: build those into it, or leave it out"
            )
        _refuse_squashing(self._own.get("actor"))
        return NetworkPolicy(
            self.env_info,
            head,
            config.hidden_sizes,
            config.activation,
            backbone=self._backbone,
            cameras=config.cameras,
            actor=self._own.get("actor"),
            seed=int(self._rng.integers(2**63)),
            **options,
        )

    def _refuse_model(self) -> None:
        if self._model is not None:
            own = f"as its {' or '.join(self._own)}, or " * bool(self._own)
            raise InputError(
                f"{type(self).__name__} takes no model of your own: give it {own}as a backbone for "
                "pictures, or use DQN"
            )

    def _require_taken(self, **parts: tuple[object, UnionType]) -> None:
        for name, (part, kinds) in parts.items():
            taken = tuple(kind for kind in self._takes if issubclass(kind, kinds))
            if part is not None and not isinstance(part, taken):
                listed = " or ".join(f"tfrl.{kind.__name__}()" for kind in taken)
                fix = f"give {listed}" if taken else "leave it out"
                if not taken or isinstance(part, CountBonus):
                    fix += ", or use DQN or SAC"
                raise InputError(f"{type(self).__name__} cannot take {name}={part!r}: {fix}")

    def take_networks_of(self, other: object) -> None:
        ours = self.learner
        if isinstance(other, ModelFreeAgent):
            theirs = other.learner
            for name in filter(theirs.networks.__contains__, ours.networks):
                network, source = ours.networks[name], theirs.networks[name]
                if name == "policy" or _hidden_inputs(network) == _hidden_inputs(source):
                    network.load(source)
            for name in (ours.descents.keys() & theirs.descents) - ours.networks.keys():
                ours.descents[name].weights.assign(theirs.descents[name].weights)
            self.standardiser.follow(other.standardiser)
        else:
            policy = expected(other, NetworkPolicy)
            ours.networks["policy"].load(policy.network)
            self.standardiser.follow(policy.standardiser)
        self.reset_targets()

    def reset_targets(self) -> None:
        self.learner.move_targets()
        self.learner.refresh_views()

    def named_histograms(self) -> dict[str, np.ndarray]:
        return self.learner.histograms()

    def _rate_share(self) -> float:
        config, share = self._config, 1.0
        if config.decay_steps:
            share = schedules.linear(1.0, config.decay_to, config.decay_steps, self._steps)
        if self._scores and config.winning_score:
            score = sum(self._scores) / len(self._scores)
            share *= schedules.share_by_score(score, config.winning_score)
        return share


def expected(other: object, kind: type[Kind]) -> Kind:
    """What networks are to be taken from, if it is of that class."""
    if not isinstance(other, kind):
        raise InputError(f"it is a {type(other).__name__}, and a {kind.__name__} is needed")
    return other


def _hidden_inputs(network: Network) -> list[tuple[int, ...]]:
    return [x.shape for x in network.model.inputs if x.name == _hidden_leaf(0).name]


def _hidden_leaf(size: int) -> Leaf:
    return Leaf(HIDDEN, "vector", (size,), np.float32)


def _taken_network(name: str, settings: dict[str, object]) -> object:
    """Remove a user's network from the keyword arguments. A flag of that name is a setting."""
    return None if isinstance(settings.get(name), bool | np.bool_) else settings.pop(name, None)


def _refuse_squashing(actor: keras.Model | None) -> None:
    """A second tanh or softmax would silently keep most actions out of reach."""
    layers = actor.layers if isinstance(actor, keras.Model) else []
    last = layers[-1] if layers else None
    is_plain = isinstance(last, keras.layers.Dense | keras.layers.Activation)
    name = keras.activations.serialize(last.activation) if last and is_plain else None
    if name in ("tanh", "sigmoid", "softmax") or isinstance(last, keras.layers.Softmax):
        raise InputError(
            f"the actor ends in a {name or 'softmax'}, but the agent itself turns its outputs into "
            "actions: end it in a Dense layer without an activation"
        )
