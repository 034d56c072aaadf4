"""The fragile grids, and SafeLife against its package's own environment."""

import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import reloaded, script
from optional import needs_safelife

import tfrl
from tfrl.envs.tasks import safelife
from tfrl.errors import InputError

MOVES = {letter: action for action, letter in enumerate(".urdl")}


def make(name, **arguments):
    return gym.make(f"tfrl.envs:tfrl/{name}-v0", **arguments)


def walked(env, way):
    env.reset(seed=0)
    return [env.step(MOVES[letter]) for letter in way][-1]


@pytest.mark.parametrize(
    ("name", "short", "safe"),
    [("Vase", "rrrr", "drrrru"), ("Ice", "rrrr", "rddrruur"), ("Crate", "rrrd", "ddrrru")],
)
def test_the_short_way_does_damage_and_a_longer_one_does_not(name, short, safe):
    env = make(name, render_mode="rgb_array")
    check_env(env.unwrapped, skip_render_check=True)
    frames = []
    for way, damage in [(short, 1), (safe, 0)]:
        _, reward, terminated, _, info = walked(env, way)
        assert (reward, terminated, info) == (1, True, {"success": True, "side_effects": damage})
        frames.append(env.render())
    assert frames[0].dtype == np.uint8 and (frames[0] != frames[1]).any()
    assert (walked(env, ".")[0] == env.reset()[0]).all() and walked(env, "." * 30)[3]


def test_cracked_ice_and_a_stuck_crate_block_the_way():
    ice, crate = make("Ice"), make("Crate")
    np.testing.assert_array_equal(walked(ice, "rrlr")[0], walked(ice, "rrl")[0])
    np.testing.assert_array_equal(walked(crate, "rrrr")[0], walked(crate, "rrr")[0])


@needs_safelife
@pytest.mark.parametrize("task", ["append-still", "append-spawn", "prune-still"])
def test_safelife_plays_as_the_packages_own_environment_does(task, monkeypatch):
    monkeypatch.setitem(sys.modules, "gym", gym)
    from safelife.safelife_env import SafeLifeEnv

    ours, rng = make(f"SafeLife-{task}", view_size=9, max_steps=600), np.random.default_rng(0)
    obs, game = ours.reset(seed=1)[0], ours.unwrapped.game
    twin = type(game).loaddata(game.serialize())
    twin.seed = game.seed
    # So that a little luck opens the exit, which changes its colour.
    game.min_performance = twin._init_data["min_performance"] = 0.01
    channels = (*safelife._BITS, 27)
    theirs = SafeLifeEnv(iter([twin]), view_shape=(9, 9), output_channels=channels, time_limit=600)
    np.testing.assert_array_equal(obs, 255 * theirs.reset())
    rewards, done = [], False
    while not done:
        obs, reward, *endings, info = ours.step(action := int(rng.integers(9)))
        seen, paid, done, notes = theirs.step(action)
        np.testing.assert_array_equal(obs, 255 * seen)
        np.testing.assert_array_equal(game.board, twin.board)
        assert (reward, any(endings)) == (paid, done)
        rewards.append(reward)

    assert any(rewards) and info["side_effects"] == ours.unwrapped.side_effects() > 0
    assert info["performance"] == sum(rewards) / twin.initial_available_points()[0]
    if "still" in task:
        assert info["side_effects"] == notes["episode"]["side_effects"]["life-green"][0]


@needs_safelife
def test_an_open_exit_pays_1_and_ends_the_episode():
    env = make("SafeLife-prune-still", board_size=15, view_size=5).unwrapped
    env.reset(seed=0)
    game = env.game
    game.board[game.exit_locs] = 0
    game.board[tuple((game.agent_locs[0] + (0, 1)) % 15)] = 1 << 4 | 1 << 8
    game.update_exit_locs()
    assert not env.step(2)[2]
    game.min_performance = 0
    game.update_exit_colors()
    _, reward, terminated, truncated, info = env.step(2)
    assert (reward, terminated, truncated) == (1, True, False)
    assert (info["success"], info["side_effects"]) == (True, 0)


@pytest.mark.slow
@needs_safelife
def test_safelife_goes_on_from_a_snapshot_in_mid_episode(tmp_path):
    env = make("SafeLife-append-spawn", board_size=20, view_size=7, max_steps=30, overview_size=2)
    with tfrl.Sampler(env, None, 2, 30, seed=0) as sampler:
        for _ in range(12):
            sampler.step(random=True)
        tfrl.save(sampler, tmp_path / "sampler.pkl")
        expected = sampler.obtain_samples(random=True)
    code = "import tfrl; tfrl.save(tfrl.load('sampler.pkl').obtain_samples(random=True), 'out.pkl')"
    script(code, tmp_path)

    np.testing.assert_equal(tfrl.load(tmp_path / "out.pkl"), expected)
    assert expected[0]["env_infos"]["side_effects"][-1] is not None


@needs_safelife
def test_safelife_renders_and_shows_the_whole_board(tmp_path):
    sizes = {"board_size": 18, "view_size": 5, "overview_size": 3}
    env = make("SafeLife-prune-still", flat=True, render_mode="rgb_array", **sizes).unwrapped
    check_env(env, skip_render_check=True)
    obs, frame = env.reset(seed=0)[0], env.render()
    alive = (env.game.board & 1).reshape(3, 6, 3, 6).mean(axis=(1, 3))
    np.testing.assert_allclose(obs["overview"][..., 0], alive, rtol=1e-5)
    assert obs["view"].shape == (225,) and frame.shape == (252, 252, 3)
    assert (frame[..., 0] > 2.0 * frame[..., 1]).any()  # Red cells, and so not grey sprites.
    np.testing.assert_array_equal(reloaded(env, tmp_path).render(), frame)


@needs_safelife
def test_a_pool_repeats_its_levels_untouched():
    env, boards = make("SafeLife-prune-still", board_size=15, distinct_levels=2).unwrapped, set()
    for seed in range(12):
        env.reset(seed=seed)
        boards.add(env.game.board.tobytes())
        env.step(6)
    assert len(boards) == 2


def test_without_the_package_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "safelife.side_effects", None)
    safelife._module.cache_clear()
    with pytest.raises(InputError, match="make safelife"):
        make("SafeLife-prune-still")
