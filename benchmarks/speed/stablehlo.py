"""Compiled planners as files: written with TensorFlow, and run with JAX and NumPy alone.

`NAME.mlir` holds the program. `NAME.npz` holds its inputs in order, and the action that it gave.
"""

import dataclasses
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np


def export(policy: Any, obs: np.ndarray, path: Path) -> None:
    """Write the program that `policy.get_actions(obs)` runs on a GPU. Give a new controller."""
    import tensorflow as tf

    policy._world = dataclasses.replace(policy._world, block_floats=math.inf)
    state = policy.initial_state(len(obs))
    arguments = [tf.constant(x) for x in (obs, [1, 2], *state.values())]
    action = policy._program(*arguments)[0].numpy()
    function = policy._program.function
    text = function.experimental_get_compiler_ir(*arguments)(stage="stablehlo")
    # TensorFlow leaves copies in XLA's own dialect, which JAX's CUDA plugin refuses.
    text = text.replace("mhlo.copy ", "stablehlo.convert ")
    # The parameters are the arguments, less empty ones, and then the captured variables.
    concrete = function.get_concrete_function(*arguments)
    by_handle = {id(variable.handle): variable for variable in concrete.variables}
    variables = [
        by_handle[id(x)] if x.dtype == tf.resource else x for x in concrete.captured_inputs
    ]
    inputs = [x.numpy() for x in (*arguments, *variables) if x.shape.num_elements()]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    np.savez(path.with_suffix(".npz"), *inputs, action=action)


def load(path: Path) -> tuple[Callable[[], np.ndarray], np.ndarray, str]:
    """A function that plans on JAX's first device, the exported action, and that device's name."""
    import jax
    from jax.extend.backend import get_backend, get_compile_options

    jax.config.update("jax_enable_x64", True)  # Or float64 inputs would be rounded to float32.
    device = jax.devices()[0]
    program = get_backend().compile_and_load(path.read_text(), [device], get_compile_options(1, 1))
    with np.load(path.with_suffix(".npz")) as saved:
        obs, *rest = (saved[f"arr_{i}"] for i in range(len(saved) - 1))
        expected = saved["action"]
    resident = [jax.device_put(x, device) for x in rest]

    def plan() -> np.ndarray:
        return np.asarray(program.execute([jax.device_put(obs, device), *resident])[0])

    return plan, expected, device.device_kind
