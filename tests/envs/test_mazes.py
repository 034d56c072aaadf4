"""The point mazes, the corridor and the slippery rooms, and stepping mazes as one array."""

import gymnasium as gym
import numpy as np
import pytest
from goal_toys import maze
from gymnasium.utils.env_checker import check_env
from helpers import reloaded

import tfrl
from tfrl.envs.tasks import layouts


@pytest.mark.filterwarnings("ignore:.*(symmetric|render)")
@pytest.mark.parametrize("name", ["PointMaze", "Corridor", "SlipperyFourRooms"])
def test_a_task_follows_the_interface_and_renders(name):
    env = gym.make(f"tfrl/{name}-v0", render_mode="rgb_array").unwrapped
    check_env(env)
    assert len(np.unique(env.render().reshape(-1, 3), axis=0)) >= 3


def steps_from_start(layout):
    return {cell: len(way) - 1 for cell, way in layout.ways_from((0, 0)).items()}


@pytest.mark.parametrize(
    ("name", "cells", "goal", "moves"),
    [
        ("square_large", 100, (9, 9), 22),
        ("square_a", 17, (4, 0), 12),
        ("square_c", 17, (4, -4), 16),
        ("corridor_10", 11, (10, 0), 10),
        ("umaze_3", 9, (0, 2), 8),
        ("room_5", 25, (4, 4), 8),
    ],
)
def test_every_cell_of_a_maze_is_reached(name, cells, goal, moves):
    layout = layouts.named(name)
    found = steps_from_start(layout)
    assert (len(found), found[goal]) == (cells, moves)
    assert list(goal) in layout.goal_cells.tolist()


def test_random_moves_never_cross_a_wall():
    layout, rng = layouts.named("square_large"), np.random.default_rng(0)
    depth = np.zeros((10, 10), int)
    for cell, steps in steps_from_start(layout).items():
        depth[cell] = steps
    points = layout.point_in(layout.cells.repeat(10, axis=0), 0.0, rng)
    for step in range(100):
        moves = rng.uniform(-0.95, 0.95, points.shape).astype(np.float32)
        if step % 2:  # Straight through a corner.
            corners = layouts.cell_of(points) + 0.5 * np.sign(moves)
            moves = np.float32(1.2 * (corners - points)).clip(-0.95, 0.95)
        after = layout.moved(points, moves)
        old, new = layouts.cell_of(points), layouts.cell_of(after)
        # The maze is a tree, so each door changes the distance from the start by one.
        changed = np.abs(depth[tuple(new.T)] - depth[tuple(old.T)])
        assert (changed <= np.abs(new - old).sum(axis=1)).all()
        assert ((after > -0.5) & (after < 9.5)).all()
        points = after


@pytest.mark.parametrize(
    ("start", "move", "end"),
    [
        ((0, 0), (0.9, 0.9), (0.9, 0.49)),  # It slides along the wall, through the door.
        ((0, 0), (-0.9, -0.9), (-0.49, -0.49)),
        ((2.4, 0), (0.5, 0.9), (2.9, 0.9)),  # Past the corner first, and then up.
        ((2.0, 0.4), (0.9, 0.5), (2.9, 0.49)),  # Into the wall first.
        ((0, 0), (5, 0), (0.95, 0)),
    ],
)
def test_a_move_slides_along_walls(start, move, end):
    env = maze("umaze_3")
    env.reset(options={"start": start})
    np.testing.assert_allclose(env.step(np.float32(move))[0]["observation"], end, atol=1e-6)


@pytest.mark.parametrize("ends", [True, False])
def test_the_goal_pays_within_its_radius(ends):
    env = maze(done_on_success=ends)
    env.reset(options={"start": (0, 0), "goal": (1, 0)})
    assert env.step([0.84, 0])[1:] == (0, False, False, {"success": False})
    assert env.step([0.02, 0])[1:] == (1, ends, False, {"success": True})


def test_starts_goals_and_sampled_states_keep_their_margins():
    env = maze("square_a").unwrapped
    starts = [env.reset(seed=seed)[0] for seed in range(200)]
    goals = np.array([obs["desired_goal"] for obs in starts])
    assert 0.43 < np.abs([obs["observation"] for obs in starts]).max() <= 0.45
    assert 0.31 < np.abs(goals - np.rint(goals)).max() <= 0.325
    assert np.unique(np.rint(goals), axis=0).tolist() == [[4, -1], [4, 0]]
    assert len(np.unique(layouts.cell_of(env.sample_states(500, seed=0)), axis=0)) == 17


def test_bad_input_to_a_maze_is_named():
    with pytest.raises(ValueError, match="as in umaze_3"):
        maze("umaze")
    env = maze().unwrapped
    with pytest.raises(ValueError, match="goal must lie in a cell"):
        env.reset(options={"goal": (0, 1)})
    with pytest.raises(ValueError, match="one of start, goal"):
        env.reset(options={"begin": (0, 0)})
    with pytest.raises(ValueError, match="NaN"):
        env.step([np.nan, 0])


@pytest.mark.parametrize(("right", "value"), [(0.0, 0.01), (1.0, 0.2023)])
def test_the_corridor_pays_what_dynamic_programming_says(right, value):
    env, returns = gym.make("tfrl/Corridor-v0"), []
    env.reset(seed=0)
    for _ in range(4000):
        env.reset()
        while not any((step := env.step(int(right)))[2:4]):
            pass
        returns.append(step[1])
    assert np.mean(returns) == pytest.approx(value, rel=0.1)


def test_a_move_in_the_rooms_slips_to_each_other_one_alike():
    env, moves = gym.make("tfrl/SlipperyFourRooms-v0").unwrapped, []
    assert (env.observation_space.n, env.max_steps) == (104, 200)
    env.reset(seed=0)
    for _ in range(4000):
        env.start = (2, 2)
        here = env.reset()[0]
        moves.append(env.step(1)[0] - here)
    assert np.unique(moves, return_counts=True)[1] / 4000 == pytest.approx(
        [1 / 9, 1 / 9, 2 / 3, 1 / 9], abs=0.02
    )


class Drifting(tfrl.Policy):
    """Heads for the goal, noisily. Its diagnostics may be more than plain arrays."""

    def __init__(self, odd=False):
        self.quick_init(locals())
        super().__init__(0)
        self.odd = odd

    def act(self, obs, state, *, deterministic=False):
        gaps = obs["desired_goal"] - obs["observation"]
        info = {"gap": gaps, "more": {"words": np.array(["a"] * len(gaps))}}
        info |= {"list": [None] * len(gaps)} if self.odd else {}
        return gaps + self.rng.normal(0, 0.15, gaps.shape), state, info


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys()
        ours, theirs = list(ours.values()), [theirs[key] for key in ours]
    if isinstance(ours, list | tuple) or getattr(ours, "dtype", None) == np.dtype(object):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize(("limit", "cut", "odd"), [(4, 9, False), (9, 4, False), (4, 9, True)])
def test_mazes_give_the_same_paths_as_one_array_and_one_by_one(limit, cut, odd, tmp_path):
    def session(env):
        sampler, found = tfrl.Sampler(env, Drifting(odd), 5, cut, seed=0), []
        found += [sampler.step(random=t in (2, 3)) for t in range(9)]
        sampler = reloaded(sampler, tmp_path)
        found += [sampler.step(), sampler.obtain_samples(), sampler.step()]
        joined = sampler._executor.is_joined
        sampler.call("set_wrapper_attr", "done_on_success", False)
        return joined, [*found, sampler.obtain_samples(), sampler.total_timesteps_sampled]

    together, apart = (
        session(maze("corridor_2", limit)),
        session(gym.Wrapper(maze("corridor_2", limit))),
    )

    assert together[0] and not apart[0]
    assert {path["terminated"][-1] for path in together[1][10]} == {True, False}
    assert_same(together[1], apart[1])


def test_copies_that_differ_step_one_by_one():
    names = iter(["corridor_1"] * 2 + ["corridor_2"])
    with tfrl.Sampler(lambda: maze(next(names)), Drifting(), 2, 5) as sampler:
        sampler.step()
        assert not sampler._executor.is_joined
