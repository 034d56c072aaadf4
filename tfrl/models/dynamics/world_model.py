"""What plans and reports need of a dynamics model, and users' models and functions in that form.

Shapes: E members, B rows, D entries in an observation, A in an action and S in a hidden state.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeAlias, runtime_checkable

import keras
import tensorflow as tf

from tfrl import checks
from tfrl.envs.info import EnvInfo
from tfrl.envs.known import functions
from tfrl.envs.spaces import ActionCoder
from tfrl.errors import InputError


class Prediction(NamedTuple):
    """Each member's next observation, as a Gaussian, and its next hidden state."""

    mean: tf.Tensor  # [E, B, D]
    std: tf.Tensor | None  # [E, B, D], or None for a deterministic model.
    hidden: tf.Tensor  # [E, B, S]. S is 0 for a model without memory.


@runtime_checkable
class WorldModel(Protocol):
    """The world that a planner sees: an ensemble that may have noise and a memory."""

    @property
    def members(self) -> int:
        """E. A plan's score is the mean over rollouts that each stay with one member."""

    @property
    def hidden_size(self) -> int:
        """S. The state is zeros when an episode begins."""

    def step_members(self, obs: tf.Tensor, actions: tf.Tensor, hidden: tf.Tensor) -> Prediction:
        """One step from `[E, B, D]`, flat or one-hot actions `[E, B, A]`, and `[E, B, S]`."""


AnyDynamics: TypeAlias = WorldModel | keras.Model | Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


class Adapted(NamedTuple):
    """A user's dynamics, which now take float32 or float64, and answer in the same."""

    members: int
    hidden_size: int
    step_members: Callable[[tf.Tensor, tf.Tensor, tf.Tensor], Prediction]


def adapted(name: str, env: EnvInfo, dynamics: AnyDynamics) -> Adapted:
    """Check the argument `name` against `env`."""
    if isinstance(dynamics, type) or not (isinstance(dynamics, WorldModel) or callable(dynamics)):
        raise InputError(
            f"{name} must be a tfrl dynamics model, a Keras model of [obs, action], a TensorFlow "
            f"function (obs, action) -> next_obs, or a tfrl.WorldModel; got {dynamics!r}"
        )
    coder = ActionCoder(env.action_space)
    inputs = functions.examples(env.observation_space, env.action_space)[:2]
    if isinstance(dynamics, WorldModel):
        return _of_members(name, dynamics, inputs[0], coder.size)
    function = (lambda *xs: dynamics(list(xs))) if isinstance(dynamics, keras.Layer) else dynamics
    functions.require_compilable(name, function, inputs, tuple(inputs[0].shape[1:]))

    def step(obs: tf.Tensor, actions: tf.Tensor, hidden: tf.Tensor) -> Prediction:
        following = functions.call(function, obs[0], functions.native(coder, actions[0]))
        return Prediction(tf.reshape(following, obs.shape), None, hidden)

    return Adapted(1, 0, step)


def _of_members(name: str, model: WorldModel, example: tf.Tensor, action_size: int) -> Adapted:
    checks.integers(1, members=model.members)
    checks.integers(0, hidden_size=model.hidden_size)

    def step(obs: tf.Tensor, actions: tf.Tensor, hidden: tf.Tensor) -> Prediction:
        mean, std, following = model.step_members(
            tf.cast(obs, tf.float32), tf.cast(actions, tf.float32), hidden
        )
        std = None if std is None else tf.broadcast_to(tf.cast(std, tf.float32), obs.shape)
        mean = tf.ensure_shape(tf.cast(mean, obs.dtype), obs.shape)
        return Prediction(mean, std, tf.ensure_shape(following, hidden.shape))

    rows, size = example.shape
    inputs = [tf.zeros([model.members, rows, n]) for n in (size, action_size, model.hidden_size)]
    functions.require_compilable(
        f"{name}.step_members", lambda *xs: step(*xs).mean, inputs, (rows, size)
    )
    return Adapted(model.members, model.hidden_size, step)
