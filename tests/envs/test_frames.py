"""`ImgWrapperEnv`, and encoding in the sampler."""

import ctypes.util

import gymnasium as gym
import numpy as np
import pytest
import toys
from gymnasium.utils.env_checker import check_env
from helpers import column, python, reloaded

import tfrl


class Flicker(toys.Point):
    """Each frame is brighter than the last, in the same buffer, with a thin line at the top."""

    render_mode = "rgb_array"

    def reset(self, *, seed=None, options=None):
        self.frame = np.zeros((40, 60, 3), np.uint8)
        return super().reset(seed=seed)

    def render(self):
        self.frame += 10
        self.frame[0] = 250
        return self.frame


def point_mass(**options):
    env = gym.make("tfrl.envs:tfrl/PointMass-v0", render_mode="rgb_array", max_episode_steps=4)
    return tfrl.ImgWrapperEnv(env, **{"img_size": (8, 12, 3), "time_steps": 2} | options)


@pytest.fixture
def vae():
    return tfrl.VAE(3, (8, 12), 6, filters=(4,), seed=0)


def test_frames_are_averaged_and_stacked_newest_first():
    env = tfrl.ImgWrapperEnv(Flicker(), img_size=(4, 6, 1), time_steps=3)
    first, _ = env.reset(seed=0)
    later = [env.step([0.0])[0] for _ in range(3)]

    assert first.shape == (4, 6, 3) and all(obs in env.observation_space for obs in later)
    assert [obs[3, 0].tolist() for obs in (first, *later)] == [
        [10, 0, 0],
        [20, 10, 0],
        [30, 20, 10],
        [40, 30, 20],
    ]
    assert first[0, 0, 0] == (250 + 9 * 10) / 10
    np.testing.assert_array_equal(env.reset()[0], first)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_checker_passes(vae):
    pendulum = gym.make("Pendulum-v1", render_mode="rgb_array")
    envs = [
        tfrl.ImgWrapperEnv(pendulum),
        point_mass(vae=vae, latent_dim=3),
        point_mass(use_img=False),
    ]
    for env in (*envs, envs[1].unwrapped):
        check_env(env)
    assert [env.observation_space.shape for env in envs] == [(64, 64, 12), (3,), (6,)]


def test_observations_that_are_pictures_need_no_rendering():
    space = gym.spaces.Box(0, 1, (4, 4, 3))
    inner = gym.wrappers.TransformObservation(
        toys.Point(), lambda _: np.full((4, 4, 3), 0.2), space
    )
    obs, _ = tfrl.ImgWrapperEnv(inner, img_size=(2, 2, 1), time_steps=1).reset()
    np.testing.assert_array_equal(obs, np.full((2, 2, 1), 51, np.uint8), strict=True)


def test_the_point_mass_is_small_and_its_formula_is_its_reward():
    env = point_mass(use_img=False)
    for seed in range(20):
        obs, _ = env.reset(seed=seed)
        next_obs, reward, *_ = env.step(action := np.float32([1, -1]))
        assert env.unwrapped.reward(obs[None], action[None], next_obs[None]) == pytest.approx(
            reward
        )
        for axis in (0, 1):
            assert env.render().any(axis=axis).sum(axis=0).tolist() <= [7, 7, 0]


def test_bad_settings_name_the_fix(vae, pendulum):
    for make, message in [
        (lambda: tfrl.ImgWrapperEnv(pendulum), 'render_mode="rgb_array"'),
        (lambda: point_mass(img_size=(8, 8)), "height, width, channels"),
        (lambda: point_mass(img_size=(8, 8, 2)), "channels in img_size"),
        (lambda: point_mass(vae=vae, time_steps=4), "channels=12"),
        (lambda: point_mass(vae=vae, latent_dim=5), "latent_dim is 5"),
        (lambda: point_mass(vae=vae, use_img=False), "drop one"),
        (lambda: tfrl.Sampler(point_mass(vae=vae), None, 1, 1, vae=vae), "encoded once"),
        (lambda: tfrl.Sampler(point_mass(), None, 1, 1, vae="x"), "must be a tfrl.VAE"),
    ]:
        with pytest.raises(ValueError, match=message):
            make()


@pytest.mark.parametrize("n_parallel", [1, 2])
def test_the_sampler_encodes_in_one_batch_what_the_wrapper_would(vae, n_parallel, monkeypatch):
    with tfrl.Sampler(point_mass(vae=vae), toys.Clock(2), 3, 8, seed=0) as sampler:
        expected = sampler.obtain_samples()
    batches, encode = [], vae.encode
    monkeypatch.setattr(vae, "encode", lambda x: batches.append(len(x)) or encode(x))

    with tfrl.Sampler(point_mass(), toys.Clock(2), 3, 8, n_parallel, vae, seed=0) as sampler:
        paths = sampler.obtain_samples()

    assert batches == [3] * 10  # Eight steps, and two rounds of first frames.
    for key in ("observations", "next_observations"):
        np.testing.assert_allclose(column(paths, key), column(expected, key), atol=1e-5)


@pytest.mark.slow
def test_a_sampler_follows_its_vae_and_resumes_exactly(vae, tmp_path):
    env = point_mass(vae=vae)
    policy = tfrl.MPCController(env, lambda z, a: z + a[:, :1], reward_fn=lambda z, a, n: n[:, 0])
    sampler = tfrl.Sampler(point_mass(), policy, 2, 8, vae=vae, seed=0)
    old = sampler.step().next_observations
    vae.train_step(np.full((2, 8, 12, 6), 0.5))
    twin = reloaded(sampler, tmp_path)

    steps = [[each.step() for _ in range(5)] for each in (sampler, twin)]

    np.testing.assert_equal(*steps)
    assert not np.allclose(steps[0][0].observations, old)
    assert tfrl.evaluate(twin.policy, episodes=1).lengths == [4]


MUJOCO = """
import os
os.environ.pop("DISPLAY", None), os.environ.pop("MUJOCO_GL", None)
{}
import gymnasium as gym, tfrl
env = tfrl.ImgWrapperEnv(gym.make("Reacher-v5", render_mode="rgb_array", width=32, height=32))
try:
    print("spread", env.reset(seed=0)[0][..., :3].std() > 5)
except ValueError as error:
    print(error)
env.close()
"""


def test_mujoco_renders_without_a_display_or_names_the_package():
    lacking = "import ctypes.util; ctypes.util.find_library = lambda name: None"
    assert "apt-get install libosmesa6" in python("-c", MUJOCO.format(lacking), check=False).stdout
    if ctypes.util.find_library("OSMesa"):
        assert "spread True" in python("-c", MUJOCO.format("")).stdout
