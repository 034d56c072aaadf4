"""The CEM plan of each workload as one jitted JAX function, with shared noise, as in tfrl."""

import itertools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "speed"))
from workloads import WORKLOADS, serve


def prepare(name: str) -> Callable[[], object]:
    work, rng = WORKLOADS[name], np.random.default_rng(0)
    sizes = (work.obs_dim + work.action_dim, *work.hidden_sizes, 2 * work.obs_dim)
    grid, shape = (work.members, work.candidates), (work.horizon, 1, work.action_dim)
    weights = [
        (jnp.asarray(rng.uniform(-1, 1, (grid[0], a, b)) / a**0.5), jnp.zeros((grid[0], 1, b)))
        for a, b in itertools.pairwise(sizes)
    ]

    @jax.jit
    def plan(layers: Any, obs: Any, seed: int) -> Any:
        keys = jax.random.split(jax.random.key(seed), 1 + work.iterations)
        draws = jax.random.normal(keys[0], (work.horizon, work.members, 1, work.obs_dim))

        def advance(state: Any, inputs: Any) -> tuple[Any, Any]:
            action, draw = inputs
            x = jnp.concatenate([state, jnp.broadcast_to(action, (*grid, work.action_dim))], -1)
            for kernel, bias in layers[:-1]:
                half = 0.5 * (x @ kernel + bias)
                x = half + half * jnp.tanh(half)
            mean, raw = jnp.split(x @ layers[-1][0] + layers[-1][1], 2, -1)
            state += mean + draw * jnp.sqrt(np.exp(-10) + 1 / (np.exp(-0.5) + jnp.exp(-raw)))
            return state, -(state**2).sum(-1) - (action**2).sum(-1)

        def iterate(moments: Any, key: Any) -> tuple[Any, None]:
            mean, variance = moments
            noise = jax.random.normal(key, (work.horizon, work.candidates, work.action_dim))
            plans = jnp.clip(mean + jnp.sqrt(variance) * noise, -1, 1)
            start = jnp.broadcast_to(obs, (*grid, work.obs_dim))
            scores = jax.lax.scan(advance, start, (plans, draws))[1].sum(0).mean(0)
            elites = plans[:, jax.lax.top_k(scores, work.elites)[1]]
            mean = 0.1 * mean + 0.9 * elites.mean(1, keepdims=True)
            return (mean, 0.1 * variance + 0.9 * elites.var(1, keepdims=True)), None

        return jax.lax.scan(iterate, (jnp.zeros(shape), jnp.full(shape, 0.25)), keys[1:])[0][0][
            0, 0
        ]

    obs, seeds = np.ones(work.obs_dim, np.float32), itertools.count()
    return lambda: np.asarray(plan(weights, obs, next(seeds)))


if __name__ == "__main__":
    serve(prepare)
