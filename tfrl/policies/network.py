"""The policy of model-free agents: a network and a head."""

import contextlib
import functools
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from tfrl.device import Compiled
from tfrl.envs.info import EnvInfo
from tfrl.envs.observations import ObservationCoder
from tfrl.envs.spaces import UnitActions
from tfrl.errors import InputError
from tfrl.networks.builder import Builder, join
from tfrl.networks.fast import plain
from tfrl.networks.goal_frame import GoalFrame
from tfrl.networks.standardiser import Standardiser
from tfrl.policies.base import Policy
from tfrl.policies.heads import HEADS, Values
from tfrl.types import PolicyState

_SMALL_GAIN = 0.01  # A new policy is all but uniform, or in the middle of the range.


class NetworkPolicy(Policy):
    """Agents build this, and their settings say what the arguments mean.

    The network takes the leaves of an observation and any memory. It gives the head's outputs, then
    a state's value if there is a `critic`, then the last hidden layer if `features` is set, then
    the new memory if there is one. With a `goal_radius`, it reads the leaves through a `GoalFrame`.

    With the `greedy` head, `info` holds `q_values`.

    Attributes:
        coder, unit_actions: turn observations into leaves, and actions into the network's form.
        standardiser: through which it, and any critic of its agent, reads vectors. A `model` reads
            them raw. Acting leaves the statistics as they are.
    """

    def __init__(
        self,
        env: EnvInfo,
        head: str,
        hidden_sizes: Sequence[int],
        activation: str,
        *,
        backbone: keras.Model | None = None,
        cameras: int = 1,
        model: keras.Model | None = None,
        actor: keras.Model | None = None,
        dueling: bool = False,
        critic: keras.Model | bool = False,
        memory_size: int = 0,
        features: bool = False,
        goal_radius: float | None = None,
        seed: int | None = None,
    ) -> None:
        self.quick_init(locals())
        super().__init__(seed)
        self.env_info, self._head, self._memory_size = env, HEADS[head], memory_size
        self._is_greedy, self._has_critic = head == "greedy", critic is not False
        self.coder = ObservationCoder(env.observation_space)
        self.unit_actions = UnitActions(env.action_space)
        size, leaves = self._output_size(), self.coder.leaves
        self.frame = None if goal_radius is None else GoalFrame(leaves, goal_radius)
        self.standardiser = Standardiser(leaves if model is None else [], bool(self.frame))

        builder, own = Builder(leaves, self.rng, self.standardiser), actor or model
        x = builder.features(backbone, cameras, self.frame) if not own or critic is True else None
        memory = [builder.remember(x, memory_size)] if memory_size else []
        x = join([x, *memory])
        if own:
            outputs = [
                builder.own_policy("model" if model else "actor", own, size, self._head.meaning)
            ]
        else:
            gain = 1.0 if self._is_greedy else _SMALL_GAIN
            last = builder.trunk(x, "policy", hidden_sizes, activation)
            first = builder.dense(last, size + dueling, f"policy_{len(hidden_sizes)}", gain=gain)
            outputs = [_duel(ops, first) if dueling else first]
        if critic is True:
            outputs.append(builder.tower(x, "value", hidden_sizes, activation, 1, 1.0))
        elif critic:
            outputs += builder.own_critic(critic, 1, 1, lambda: critic)
        self.network = builder.network([*outputs, *([last] if features else []), *memory])
        self._compiled = Compiled(lambda *inputs: self.network(inputs)).packed

        layers = plain.tower_names("policy", len(hidden_sizes))
        self.last_layer = layers[-1]
        tower = layers, activation, functools.partial(_duel, np) if dueling else None
        self._mirror = plain.Mirror(self.network, leaves, self.standardiser, self.frame, *tower)
        self.network.is_mirrored = self._mirror.is_plausible

    @functools.cached_property
    def acts_in_numpy(self) -> bool:
        """Whether its network is so plain that a copy in NumPy stands in for it."""
        return self._mirror.is_faithful()

    @property
    def networks(self) -> dict[str, keras.Model]:
        """`policy`, and those of `q`, `logits` and `critic` that its network holds."""
        places = {self._head.name: 0} if self._head.name else {}
        places |= {"critic": 1} if self._has_critic else {}
        found = {"policy": self.network.view("policy", self.exported_network)}
        return found | {name: self._output_view(name, index) for name, index in places.items()}

    def get_params(self) -> dict[str, Any]:
        return self.network.params | self.standardiser.params

    def set_params(self, values: Mapping[str, np.ndarray]) -> None:
        with self.standardiser.taking(values):
            super().set_params(values)
        self.network.refresh_views()

    def set_state(self, state: Mapping[str, Any]) -> None:
        with self.standardiser.taking(state["params"]):
            super().set_state(state)
        self.network.refresh_views()

    def clone(self, **overrides: object) -> Self:
        twin = super().clone(**overrides)
        if overrides and not self.standardiser.is_on:
            twin.standardiser.switch(False)
            with contextlib.suppress(InputError):  # Weights that no longer fit start afresh.
                twin.set_params(self.get_param_values())
        return twin

    def initial_state(self, n: int) -> PolicyState:
        return {"memory": np.zeros((n, self._memory_size), np.float32)} if self._memory_size else {}

    def act(
        self, obs: Any, state: PolicyState, *, deterministic: bool = False
    ) -> tuple[np.ndarray, PolicyState, dict[str, np.ndarray]]:
        outputs, state = self.outputs(self.coder.encode(obs), state)
        actions = self.unit_actions.decode(self.choose(outputs, deterministic))
        return actions, state, {"q_values": outputs} if self._is_greedy else {}

    def _argument_params(self) -> dict[str, Any]:
        return {}  # A given model only lends its architecture and first values.

    def _output_size(self) -> int:
        return self._head.width * self.unit_actions.size

    def outputs(
        self, leaves: list[np.ndarray], state: PolicyState
    ) -> tuple[np.ndarray, PolicyState]:
        """What the head reads, and the next state."""
        if self.acts_in_numpy:
            return self._mirror(leaves), state
        if not self._memory_size:
            return self._compiled(*leaves)[0], state
        outputs = self._compiled(*leaves, state["memory"])
        return outputs[0], {"memory": outputs[-1]}

    def _output_view(self, name: str, index: int) -> keras.Model:
        def build() -> keras.Model:
            model = self.standardiser.in_stock_layers(self.network.as_keras())
            return keras.Model(model.input, model.outputs[index], name=name)

        return self.network.view(name, build)

    def choose(self, outputs: np.ndarray, deterministic: bool) -> np.ndarray:
        """The unit actions for some `outputs`."""
        if deterministic or self._head.draw is None:
            return self._head.best(np, outputs)
        return self._head.draw(outputs, self.rng)

    def exported_network(self, name: str = "policy") -> keras.Model:
        """A Keras model from observations and any memory to deterministic actions and memory."""
        model, actions = (
            self.standardiser.in_stock_layers(self.network.as_keras()),
            self.unit_actions,
        )
        action = self._head.best(ops, model.outputs[0])
        if actions.discrete:
            action = action + actions.start
        else:
            # In stock layers, whose vectors every format can hold.
            action = keras.layers.Rescaling(
                actions.radius.tolist(), actions.centre.tolist(), dtype="float32"
            )(action)
            limits = np.finfo(np.float32)
            low, high = (np.clip(b, limits.min, limits.max) for b in (actions.low, actions.high))
            action = ops.minimum(ops.maximum(action, low), high)
            action = ops.reshape(action, (-1, *actions.space.shape))
        outputs = [action, model.outputs[-1]] if self._memory_size else action
        return keras.Model(model.input, outputs, name=name)


def _duel(xp: ModuleType, outputs: Values) -> Values:
    """Action values from a state's value and advantages (Wang et al. 2016)."""
    advantages = outputs[:, 1:]
    return outputs[:, :1] + advantages - xp.mean(advantages, axis=1, keepdims=True)
