"""Mazes, rooms and the chain."""

import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import tfrl
from tfrl.envs.make import make
from tfrl.errors import InputError

NAMES = ("Maze", "Room", "FourRooms", "Chain")


def grid(name, **arguments):
    return make(f"tfrl/{name}-v0", **arguments).unwrapped


@pytest.mark.parametrize("observation", ["image", "vector"])
@pytest.mark.parametrize("name", NAMES)
def test_the_shortest_way_pays_once_at_its_end(name, observation):
    env = grid(name, size=9, observation=observation, render_mode="rgb_array")
    check_env(env)
    steps, rewards, seen = env.distances(env.goal), [], [env.reset()[0].tobytes()]
    cell, ended = env.start, False
    while not ended:
        action = min(range(env.action_space.n), key=lambda a: steps[env.moved(cell, a)])
        obs, reward, ended, late, info = env.step(action)
        cell = tuple(info["cell"])
        rewards.append(reward)
        seen.append(obs.tobytes())

    assert rewards == [0] * (steps[env.start] - 1) + [1] and info["success"] and not late
    assert len(set(seen)) == len(seen) <= info["states_visited"]


def test_a_room_looks_as_described():
    env = grid("Room", size=4)
    picture = [[1, 1, 1, 1], [1, 0, 2, 1], [1, 3, 0, 1], [1, 1, 1, 1]]
    np.testing.assert_allclose(env.reset()[0][..., 0] * 3, picture)
    np.testing.assert_allclose(env.step(3)[0][..., 0] * 3, picture)  # Into the wall.
    assert grid("Room", size=5, observation="vector").reset()[0].tolist() == [0.75, 0.25]


@pytest.mark.parametrize(("size", "width"), [(2, 3), (5, 3), (14, 3), (4, 5)])
def test_a_maze_is_perfect_and_depends_on_its_own_seed_alone(size, width):
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    env = grid("Maze", size=size, width=width)
    env.reset(seed=3)

    assert before == (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002
    assert env.walls.shape == (size * width,) * 2 and env.max_steps == 5 * env.walls.size
    assert ((env.distances(env.goal) >= 0) == ~env.walls).all()
    doors = [(~env.walls[::width, 1::width]).sum(), (~env.walls[1::width, ::width]).sum()]
    assert sum(doors) == size**2 - 1  # As many as a tree has edges.
    assert np.array_equal(env.walls, grid("Maze", size=size, width=width).walls)
    assert (
        size < 4 or (env.walls != grid("Maze", size=size, width=width, layout_seed=1).walls).any()
    )


def test_the_default_maze_stays_as_stored_policies_know_it():
    env = grid("Maze", size=5)
    assert ((~env.walls).sum(), env.goal, env.distances(env.goal)[env.start]) == (122, (7, 10), 51)


def test_a_limit_above_1000_steps_is_kept():
    class Still(tfrl.Policy):
        def act(self, obs, state, *, deterministic=False):
            return np.zeros(len(obs), int), state, {}

    assert tfrl.evaluate(Still(), gym.make("tfrl/Maze-v0", size=5), 1).lengths == [1125]
    assert tfrl.evaluate(Still(), gym.make("tfrl/Chain-v0", size=7), 1).lengths == [14]


@pytest.mark.parametrize(("size", "observation"), [(7, "vector"), (10, "image"), (13, "image")])
def test_door_options_go_round_the_rooms(size, observation):
    env = grid("FourRooms", size=size, observation=observation)
    tours = []
    for option in env.door_options():
        cell, tour = env.start, []
        for taken in range(8 * size):
            cell = env.moved(cell, option.act(env.observation_at(cell), taken))
            tour += [cell] * option.stops(env.observation_at(cell), taken)
        tours.append(tour[:5])

    assert len(set(tours[0])) == 4 and tours[0][0] == tours[0][4]
    assert tours[0][:4] == tours[1][:4][::-1]


@pytest.mark.parametrize(
    "arguments", [{"size": 1}, {"observation": "pixels"}, {"max_steps": 0}, {"size": 8.5}]
)
def test_bad_arguments_are_named(arguments):
    for name in NAMES:
        with pytest.raises(InputError, match=f"{min(arguments)} must be"):
            grid(name, **arguments)
