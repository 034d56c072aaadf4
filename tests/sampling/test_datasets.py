import sys

import gymnasium as gym
import minari
import numpy as np
import pytest
from agent_toys import Spaces
from gymnasium.utils.env_checker import data_equivalence
from helpers import transitions
from toys import Point

import tfrl


@pytest.fixture(autouse=True)
def local_data_sets(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))


def noisy_pictures():
    space = gym.spaces.Box(0, 255, (32, 32, 3), np.uint8, seed=0)
    return gym.wrappers.TransformObservation(Point(), lambda _: space.sample(), space)


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.make("CartPole-v1"),
        lambda: gym.make("tfrl.envs:tfrl/PointMaze-v0"),
        lambda: gym.make("Blackjack-v1"),
        noisy_pictures,
    ],
    ids=["discrete", "dict", "tuple", "pictures"],
)
def test_paths_come_back_exactly(make):
    env = make()
    with tfrl.Sampler(env, None, 2, 15, seed=0) as sampler:
        paths = sampler.obtain_samples(random=True)

    tfrl.save_minari(paths, "ours/paths-v0", env)

    for path, loaded in zip(paths, tfrl.load_minari("ours/paths-v0"), strict=True):
        assert len(loaded) == 7
        assert data_equivalence(loaded, {key: path[key] for key in loaded}, exact=True)


WORDS = gym.spaces.Text(40, min_length=0, charset="ab é")


@pytest.mark.parametrize(
    "make",
    [
        lambda: Spaces(WORDS),
        lambda: Spaces(gym.spaces.Tuple([gym.spaces.Discrete(2), gym.spaces.Dict(said=WORDS)])),
        lambda: gym.make("minigrid:BabyAI-GoToLocal-v0"),
    ],
    ids=["plain", "nested", "missions"],
)
@pytest.mark.parametrize("steps", [1, 5])
def test_text_comes_back_as_it_was(make, steps):
    env = make()
    with tfrl.Sampler(env, None, 6, steps, seed=0) as sampler:
        paths = sampler.obtain_samples(random=True)

    tfrl.save_minari(paths, "words-v0", env)

    for path, loaded in zip(paths, tfrl.load_minari("words-v0"), strict=True):
        np.testing.assert_equal(loaded, {key: path[key] for key in loaded})


@pytest.mark.filterwarnings("ignore:.*is set to None")
def test_dynamics_are_fitted_from_what_minari_itself_collected(pendulum_paths):
    collector = minari.DataCollector(gym.make("Pendulum-v1", max_episode_steps=40))
    collector.action_space.seed(0)
    for seed in range(12):
        collector.reset(seed=seed)
        for _ in range(40):
            collector.step(collector.action_space.sample())
    dataset = collector.create_dataset("theirs-v0")
    model = tfrl.MLPDynamics(
        dataset.recover_environment(), hidden_sizes=(32,), learning_rate=1e-2, batch_size=64, seed=0
    )

    model.fit(tfrl.load_minari(dataset))

    obs, actions, next_obs = transitions(pendulum_paths)
    assert (
        np.abs(model.predict(obs, actions) - next_obs).mean() < 0.2 * np.abs(obs - next_obs).mean()
    )


def test_minari_rebuilds_the_environment_and_nothing_is_overwritten(pendulum, pendulum_paths):
    tfrl.save_minari(pendulum_paths, "swing-v0", pendulum)
    with pytest.raises(ValueError, match="another name or version"):
        tfrl.save_minari(pendulum_paths[:1], "swing-v0", pendulum)
    dataset = minari.load_dataset("swing-v0")
    assert dataset.total_steps == 600 and dataset.recover_environment().spec.id == "Pendulum-v1"


def test_bad_input_is_named_and_writes_nothing(pendulum, pendulum_paths, tmp_path):
    shuffled = pendulum_paths[0] | {"observations": pendulum_paths[0]["observations"][::-1]}
    for arguments, message in [
        (([], "a-v0", pendulum), "list of episodes"),
        (([{}], "a-v0", pendulum), "path 0 must have"),
        (([shuffled], "a-v0", pendulum), "not one episode"),
        ((pendulum_paths, "a-v0", Point()), "shape"),
        ((pendulum_paths, "../a", pendulum), "name-v0"),
    ]:
        with pytest.raises(ValueError, match=message):
            tfrl.save_minari(*arguments)
    with pytest.raises(ValueError, match="minari download a-v0"):
        tfrl.load_minari("a-v0")
    assert not list(tmp_path.iterdir())


def test_a_failed_write_leaves_no_part_behind(pendulum, pendulum_paths, monkeypatch, tmp_path):
    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("minari.dataset._storages.hdf5_storage.HDF5Storage.update_episodes", full)
    with pytest.raises(OSError, match="No space"):
        tfrl.save_minari(pendulum_paths, "swing-v0", pendulum)
    assert not list(tmp_path.iterdir())


def test_a_damaged_file_is_named(pendulum, pendulum_paths, tmp_path):
    tfrl.save_minari(pendulum_paths, "swing-v0", pendulum)
    (file,) = tmp_path.glob("**/*.hdf5")
    file.write_bytes(file.read_bytes()[:2000])
    with pytest.raises(ValueError, match="cannot read the Minari data set 'swing-v0'"):
        tfrl.load_minari("swing-v0")


def test_without_minari_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "minari", None)
    with pytest.raises(ValueError, match=r"\[minari\]"):
        tfrl.load_minari("a-v0")
