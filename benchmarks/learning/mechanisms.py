"""Whether each exploration method does what it is for: one measure with the part on, and off."""

import contextlib
import dataclasses
import statistics
from collections.abc import Callable, Iterator
from typing import Any

import ablations
import gymnasium as gym
import numpy as np
from tfrl.experiments import explore

import tfrl
from tfrl.agents.exploration.settings import SparseDQNSettings
from tfrl.envs.make import make

SPARSE: dict[str, Any] = dataclasses.asdict(SparseDQNSettings())
NEVER, _MOST_UPDATES = 10**9, 20_000


def grid(name: str, size: int, **arguments: Any) -> Any:
    return make(f"tfrl/{name}-v0", size=size, **arguments).unwrapped


def dqn(env: Any, seed: int, **arguments: Any) -> Any:
    """As the script builds it."""
    return tfrl.DQN(env, backbone=explore.flattening(env), seed=seed, **SPARSE | arguments)


def floor(env: Any) -> list[Any]:
    return [cell for cell in map(tuple, np.argwhere(~env.walls)) if cell != env.goal]


def frames(env: Any, cells: list[Any]) -> np.ndarray:
    return np.array([env.observation_at(cell) for cell in cells])


@contextlib.contextmanager
def stepping(agent: Any, env: gym.Env, seed: int) -> Iterator[Callable[..., Any]]:
    """Yield a function that takes one step, and lets the agent learn from it."""

    def step(random: bool = False) -> Any:
        agent.observe(taken := sampler.step(random))
        agent.update()
        return taken

    with tfrl.Sampler(env, agent, 1, NEVER, seed=seed) as sampler:
        yield step


def solves(agent: Any, env: Any) -> bool:
    return bool(tfrl.evaluate(agent, env, 1).mean_return)


def density(seed: int, on: bool) -> float:
    """Context trees against an exact table: rank correlation of counts and visits in a maze."""
    env = grid("Maze", 4)
    agent = dqn(
        env, seed, random_steps=NEVER, bonus=tfrl.CountBonus(density="cts" if on else "table")
    )
    with stepping(agent, env, seed) as step:
        seen = np.concatenate([step(random=True).observations for _ in range(5000)])
    distinct, visits = np.unique(seen, axis=0, return_counts=True)
    both = (agent.pseudo_counts(distinct).round(6), visits)
    return statistics.correlation(*(np.searchsorted(np.sort(x), x).tolist() for x in both))


def stale(seed: int, on: bool) -> float:
    """A stale_limit of 100 against none: mean gap between drawn and present novelties."""
    env = grid("Maze", 5)
    agent = dqn(env, seed, bonus=tfrl.CountBonus(stale_limit=100 if on else None))
    replay = ablations.trained(agent, env, 8000, seed).replay
    batch, places = replay.sample((2000,), np.random.default_rng(seed))
    present = agent._counts.novelty(batch.obs, batch.actions)
    return float(np.abs(replay.column("novelties", places) - present).mean())


def ranks(seed: int, on: bool) -> float:
    """Ranks against uniform draws: updates until all values of a stored chain are within 0.05."""
    env = grid("Chain", 20, max_steps=NEVER)
    settings = {"n_step": 1, "discount": 0.9, "random_steps": NEVER, "dueling": False}
    agent = dqn(env, seed, replay=tfrl.RankedReplay() if on else None, **settings)
    with stepping(agent, env, seed) as step:
        while not step(random=True).paths:
            pass
    states, rng = frames(env, floor(env)), np.random.default_rng(seed)
    for count in range(4, _MOST_UPDATES, 4):
        batches, places = agent.replay.sample((4, 32), rng)
        agent.replay.learned(places, agent.learner.update(batches, rng)[1])
        values = agent.policy.get_actions(states)[1]["q_values"].max(axis=1)
        if np.abs(values - 0.9 ** np.arange(19)[::-1]).max() < 0.05:
            return count
    return _MOST_UPDATES


class Tour(tfrl.Policy):
    """Tries every action in every cell, walks to the goal, and then stays near the start."""

    def __init__(self, env: Any, seed: int) -> None:
        super().__init__(seed)
        self._grid, self._from_start = env, env.distances(env.start)
        self._untried = {(cell, action) for cell in floor(env) for action in range(4)}

    def act(self, obs: Any, state: Any, *, deterministic: bool = False) -> Any:
        env = self._grid
        cell = np.unravel_index(obs.argmax(), env.walls.shape)
        if self._untried:  # The nearest, with those that end the episode last.
            steps = env.distances(cell)
            to, action = min(
                self._untried, key=lambda x: (env.moved(*x) == env.goal, steps[x[0]], x)
            )
        else:
            to, action = (
                cell if self._from_start[cell] < 4 else env.start,
                int(self.rng.integers(4)),
            )
        if to != cell:
            steps = env.distances(to)
            action = min(range(4), key=lambda a: steps[env.moved(cell, a)])
        self._untried.discard((cell, action))
        return np.array([action]), state, {}


def after_a_tour(seed: int, replay: Any, **settings: Any) -> tuple[Any, Any]:
    """An agent with room for 500 transitions, which saw one tour and 5,000 steps near the start."""
    env = grid("Maze", 3, max_steps=NEVER)
    bonus = tfrl.CountBonus(beta=0)
    agent = dqn(env, seed, buffer_size=500, bonus=bonus, replay=replay, **settings)
    with tfrl.Sampler(env, tour := Tour(env, seed), 1, NEVER, seed=seed) as sampler:
        while tour._untried:
            agent.observe(sampler.step())
        for _ in range(5000):
            agent.observe(sampler.step())
            agent.update()
    return agent, env


def far_cells(seed: int, replay: Any) -> float:
    agent, env = after_a_tour(seed, replay, random_steps=NEVER)
    batch, _ = agent.replay.sample((1, 5000), np.random.default_rng(seed))
    drawn = batch.obs[0].reshape(-1, env.walls.size).argmax(axis=1)
    return float(np.mean(env.distances(env.start).ravel()[drawn] > 4))


def bonus_replay(seed: int, on: bool) -> float:
    """Bonus replay against first in, first out: share of far cells in draws long after a tour."""
    return far_cells(seed, tfrl.BonusReplay() if on else None)


def set_replay(seed: int, on: bool) -> float:
    """Set replay against first in, first out: the same."""
    return far_cells(seed, tfrl.SetReplay() if on else None)


def set_route(seed: int, on: bool) -> float:
    """The same two: whether the greedy policy then reaches the goal."""
    settings = {"n_step": 1, "discount": 0.9, "decay_steps": 5000}
    agent, _ = after_a_tour(seed, tfrl.SetReplay() if on else None, **settings)
    return solves(agent, grid("Maze", 3))


def option_values(seed: int, on: bool) -> float:
    """A discount for each step of an option, against one for all: mean error of the values."""
    env = grid("FourRooms", 7, max_steps=100)
    settings: dict[str, Any] = {
        "discount": 0.9,
        "epsilon_end": 1,
        "decay_steps": 8000,
        "seed": seed,
    }
    agent = tfrl.OptionsDQN(env, env.door_options(), backbone=explore.flattening(env), **settings)
    if not on:
        agent.transforms.append(lambda b: b._replace(discounts=0.9 * (b.discounts > 0)))
    ablations.trained(agent, env, 8000, seed)
    found = agent._policy.get_actions(frames(env, floor(env)))[1]["q_values"].max(axis=1)
    steps = env.distances(env.goal)
    return float(np.abs(found - [0.9 ** (steps[cell] - 1) for cell in floor(env)]).mean())


def next_cell(seed: int, on: bool) -> float:
    """Model DQN with its model's loss and without: share of next cells right, in the 8 x 8 room."""
    env = grid("Room", 8)
    weight: dict[str, Any] = {} if on else {"model_loss": 0}
    agent = tfrl.ModelDQN(
        env,
        backbone=explore.flattening(env),
        bonus=dataclasses.replace(explore.OPTIMISM, levels=4),
        seed=seed,
        **weight,
    )
    ablations.trained(agent, env, 5000, seed)
    cells, actions = zip(*((c, a) for c in floor(env) for a in range(4)), strict=True)
    predicted = agent.predict(frames(env, list(cells)), actions).reshape(len(cells), -1)
    true = frames(env, list(map(env.moved, cells, actions))).reshape(len(cells), -1)
    return float(np.mean(predicted.argmax(axis=1) == true.argmax(axis=1)))


def goal_options(seed: int, on: bool) -> float:
    """Goal DQN's options after goal_iters updates, and after one: share of runs that arrive."""
    env = grid("Maze", 5)
    updates: dict[str, Any] = {} if on else {"goal_iters": 1}
    agent = tfrl.GoalDQN(env, backbone=explore.flattening(env), seed=seed, **updates)
    reached, failed = ablations.trained(agent, env, 10_000, seed).option_outcomes
    return reached / (reached + failed)


def soft_actor(seed: int, on: bool) -> float:
    """SAC with a bonus and without: flags reached in 10,000 steps of MountainCarContinuous."""
    env = make("MountainCarContinuous-v0")
    agent = tfrl.SAC(env, bonus=explore.Soft.bonus if on else None, seed=seed)
    rows = tfrl.train(agent, env, 10_000, seed=seed, progress=False)
    return sum(row["length"] < 999 for row in rows)


if __name__ == "__main__":
    CASES = (density, stale, ranks, bonus_replay, set_replay, set_route, option_values)
    ablations.main(
        "mechanisms", __doc__, (*CASES, next_cell, goal_options, soft_actor), [0, 1, 2, 3, 4]
    )
