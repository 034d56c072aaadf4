"""The policy of model-free agents: a network and a head."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from tfrl.envs.info import EnvInfo
from tfrl.envs.observations import ObservationCoder
from tfrl.envs.spaces import UnitActions
from tfrl.errors import InputError
from tfrl.networks.builder import Builder, join
from tfrl.networks.fast import plain
from tfrl.networks.fast.packed import Packed
from tfrl.networks.goal_frame import GoalFrame
from tfrl.networks.standardiser import Standardiser
from tfrl.policies.base import Policy
from tfrl.policies.heads import HEADS
from tfrl.types import PolicyState

_SMALL_GAIN = 0.01  # A new policy is all but uniform, or in the middle of the range.


class NetworkPolicy(Policy):
    """Agents build this, and their settings say what the arguments mean.

    The network takes the leaves of an observation and any memory. It gives the head's outputs, then
    a state's value if `critic` is set, then the last hidden layer if `features` is, then the new
    memory if there is one. With a `goal_radius`, it reads the leaves through a `GoalFrame`.

    With the `greedy` head, `info` holds `q_values`.

    Attributes:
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
        backbone: Any = None,
        cameras: int = 1,
        model: Any = None,
        dueling: bool = False,
        critic: bool = False,
        memory_size: int = 0,
        features: bool = False,
        goal_radius: float | None = None,
        seed: int | None = None,
    ) -> None:
        self.quick_init(locals())
        super().__init__(seed)
        self.env_info, self._head, self._memory_size = env, HEADS[head], memory_size
        self._layers = plain.tower_names("policy", len(hidden_sizes))
        self._activation, self._dueling = activation, dueling
        self._is_greedy = head == "greedy"
        self._observations = ObservationCoder(env.observation_space)
        self._actions = UnitActions(env.action_space)
        size, leaves = self._output_size(), self._observations.leaves
        self._frame = None if goal_radius is None else GoalFrame(leaves, goal_radius)

        self.standardiser = Standardiser(leaves if model is None else [], bool(self._frame))

        builder = Builder(leaves, self.rng, self.standardiser)
        if model is not None:
            outputs = [builder.own_model(model)]
            if tuple(outputs[0].shape[1:]) != (size,) or not model.trainable_variables:
                raise InputError(
                    f"the model must have trainable weights, and give {size} values, one for each "
                    f"action; its output has shape {list(outputs[0].shape[1:])}"
                )
        else:
            x = builder.features(backbone, cameras, self._frame)
            memory = [builder.remember(x, memory_size)] if memory_size else []
            x = join([x, *memory])
            gain = 1.0 if self._is_greedy else _SMALL_GAIN
            last = builder.trunk(x, "policy", hidden_sizes, activation)
            first = builder.dense(last, size + dueling, f"policy_{len(hidden_sizes)}", gain=gain)
            value = [builder.tower(x, "value", hidden_sizes, activation, 1, 1.0)] if critic else []
            outputs = [_duel(ops, first) if dueling else first, *value, *[last] * features, *memory]
        self._network = builder.network(outputs)
        self._network.is_mirrored = model is None and not memory_size and plain.serves(leaves)
        self._compiled = Packed(lambda *inputs: self._network(inputs))

    def get_params(self) -> dict[str, Any]:
        return self._network.params | self.standardiser.params

    def set_params(self, values: Mapping[str, Any]) -> None:
        with self.standardiser.taking(values):
            super().set_params(values)

    def set_state(self, state: Mapping[str, Any]) -> None:
        with self.standardiser.taking(state["params"]):
            super().set_state(state)

    def clone(self, **overrides: Any) -> Self:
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
        outputs, state = self._outputs(self._observations.encode(obs), state)
        actions = self._actions.decode(self._choose(outputs, deterministic))
        return actions, state, {"q_values": outputs} if self._is_greedy else {}

    def _argument_params(self) -> dict[str, Any]:
        return {}  # A given model only lends its architecture and first values.

    def _output_size(self) -> int:
        return self._head.width * self._actions.size

    def _outputs(
        self, leaves: list[np.ndarray], state: PolicyState
    ) -> tuple[np.ndarray, PolicyState]:
        if self._network.is_mirrored:
            x = plain.features(self._observations.leaves, leaves, self.standardiser, self._frame)
            x = plain.tower(x, self._network.arrays(), self._layers, self._activation)
            return _duel(np, x) if self._dueling else x, state
        if not self._memory_size:
            return self._compiled(*leaves)[0], state
        outputs = self._compiled(*leaves, state["memory"])
        return outputs[0], {"memory": outputs[-1]}

    def _choose(self, outputs: np.ndarray, deterministic: bool) -> np.ndarray:
        if deterministic or self._head.draw is None:
            return self._head.best(np, outputs)
        return self._head.draw(outputs, self.rng)

    def exported_network(self, name: str = "policy") -> Any:
        """A Keras model from observations and any memory to deterministic actions and memory."""
        model, actions = self.standardiser.fixed_in(self._network.as_keras()), self._actions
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


def _duel(xp: Any, outputs: Any) -> Any:
    """Action values from a state's value and advantages (Wang et al. 2016)."""
    advantages = outputs[:, 1:]
    return outputs[:, :1] + advantages - xp.mean(advantages, axis=1, keepdims=True)
