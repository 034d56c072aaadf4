import itertools
import pickle

import gymnasium as gym
import numpy as np
import pytest

import tfrl
from tfrl.envs.observations import ObservationCoder
from tfrl.errors import InputError
from tfrl.replay import frames
from tfrl.replay.buffer import Replay
from tfrl.replay.selectors import Prioritized, Uniform
from tfrl.replay.writers import NStepWriter
from tfrl.storage import chunks

NUMBER = gym.spaces.Box(-np.inf, np.inf, ())


def replay(space=NUMBER, n=1, capacity=1000, discount=0.5):
    leaves = ObservationCoder(space).leaves
    return Replay(leaves, ((), np.int32), capacity, NStepWriter(n, discount), Uniform())


def add(store, obs, rewards, next_obs, terminated=False, truncated=False):
    count = len(rewards)
    flags = (np.broadcast_to(flag, count) for flag in (terminated, truncated))
    obs, next_obs = ([np.array(x)] for x in (obs, next_obs))
    store.add(obs, np.zeros(count, np.int32), np.array(rewards, float), next_obs, *flags)


def rows(store):
    columns = store._ring.columns()
    names = ("obs_0", "rewards", "next_obs_0", "discounts")
    return sorted(zip(*(columns[name].tolist() for name in names), strict=True))


def test_n_step_returns_stop_at_each_environments_own_edge():
    store = replay(n=3)
    # The first environment terminates in its second step; the other is cut in its fourth.
    add(store, [0, 10], [1, 1], [1, 11])
    add(store, [1, 11], [2, 2], [2, 12], terminated=[True, False])
    add(store, [5, 12], [100, 4], [6, 13])
    add(store, [6, 13], [100, 8], [7, 14], truncated=[False, True])

    assert rows(store) == [
        (0, 1 + 2 / 2, 2, 0),
        (1, 2, 2, 0),
        (10, 1 + 2 / 2 + 4 / 4, 13, 1 / 8),
        (11, 2 + 4 / 2 + 8 / 4, 14, 1 / 8),
        (12, 4 + 8 / 2, 14, 1 / 4),
        (13, 8, 14, 1 / 2),
    ]


@pytest.mark.parametrize("n", [1, 2, 5])
def test_the_writer_agrees_with_sums_over_whole_episodes(n):
    rng, store, expected = np.random.default_rng(n), replay(n=n), []
    rewards = rng.integers(9, size=(40, 3)).astype(float)
    terminated, truncated = rng.random((2, 40, 3)) < 0.15
    truncated[-1] = True
    obs = np.arange(123.0).reshape(41, 3)
    for t in range(40):
        add(store, obs[t], rewards[t], obs[t + 1], terminated[t], truncated[t])
    for t, e in itertools.product(range(40), range(3)):
        k = min(n, np.argmax((terminated | truncated)[t:, e]) + 1)
        total = rewards[t : t + k, e] @ 0.5 ** np.arange(k)
        expected.append((obs[t, e], total, obs[t + k, e], 0.5**k * ~terminated[t + k - 1, e]))

    assert rows(store) == sorted(expected)


@pytest.mark.parametrize("new", [[50], [50, 60]], ids=["as many", "more environments"])
def test_no_return_runs_into_the_episodes_of_a_new_sampler(new):
    store = replay(n=3)
    add(store, [0], [1], [1])
    add(store, new, [100] * len(new), new)
    assert rows(store) == [(0, 1, 1, 0.5)]


def test_the_oldest_rows_make_way_and_draws_are_uniform():
    store = replay(capacity=5)
    for start in (0, 3, 6):
        add(store, start + np.arange(3), [0] * 3, [0] * 3)
    batch, _ = store.sample((50, 200), np.random.default_rng(0))
    values, counts = np.unique(batch.obs[0], return_counts=True)
    assert values.tolist() == [4, 5, 6, 7, 8] and (batch.weights == 1).all()
    np.testing.assert_allclose(counts / 10_000, 0.2, atol=0.015)


def test_prioritised_draws_and_weights_follow_the_errors():
    selector, rng = Prioritized(5, alpha=0.5, beta=0.2, beta_steps=8), np.random.default_rng(0)
    selector.added(np.arange(3))
    selector.learned(np.arange(3), np.array([1.0, -4.0, 9.0]))
    selector.added(np.array([3]))  # It gets the highest priority, 3. Beta is now halfway, at 0.6.

    places, weights = selector.draw(4, (200, 50), rng)

    priorities = np.array([1, 2, 3, 3])
    np.testing.assert_allclose(np.bincount(places.ravel()) / 10_000, priorities / 9, atol=0.005)
    np.testing.assert_allclose(weights, priorities[places] ** -0.6, rtol=1e-5)


def film(store, count, shape, stack, start=0):
    """Add steps whose stacks of `shape` frames hold their own time in every pixel's first bytes."""

    def frame(t):
        picture = np.random.default_rng(t).integers(256, size=shape, dtype=np.uint8)
        return picture * (t > 2)

    def seen(t):
        return stack([frame(t + age) for age in (3, 2, 1, 0)])

    for t in range(start, start + count):
        add(store, [seen(t)], [t], [seen(t + 1)])
    return seen


@pytest.mark.parametrize(
    ("frame", "stack"),
    [((9, 8, 3), lambda x: np.concatenate(x, -1)), ((9, 8), np.stack), ((9, 8, 3), np.stack)],
    ids=["channels last", "channels first", "stacked colour"],
)
def test_a_frame_is_stored_once_and_comes_back_whole(frame, stack):
    store = replay(gym.spaces.Box(0, 255, stack([np.zeros(frame)] * 4).shape, np.uint8))
    seen = film(store, 30, frame, stack)

    # 31 frames with something on them, and one black plane.
    assert store._frames[0]._count == 31 * np.prod(frame[2:]) + 1
    batch, _ = store.sample((2, 20), np.random.default_rng(0))
    assert batch.obs[0].dtype == np.uint8
    for index in np.ndindex(2, 20):
        t = int(batch.rewards[index])
        np.testing.assert_array_equal(batch.obs[0][index], seen(t))
        np.testing.assert_array_equal(batch.next_obs[0][index], seen(t + 1))


def test_frames_are_freed_with_their_rows_and_survive_a_save(monkeypatch):
    monkeypatch.setattr(chunks, "BYTES", 640)
    monkeypatch.setattr(frames, "_RECENT", 8)
    space = gym.spaces.Box(0, 255, (4, 8, 8), np.uint8)
    store, twin = (replay(space, n=3, capacity=20, discount=0) for _ in range(2))
    film(store, 203, (8, 8), np.stack)
    state = store.get_state()
    seen = film(store, 5, (8, 8), np.stack, 203)
    twin.set_state(pickle.loads(pickle.dumps(state)))
    film(twin, 5, (8, 8), np.stack, 203)

    for each in (store, twin):
        assert len(each._frames[0]._blocks) <= 5 and each._frames[0]._count == 210
        batch, _ = each.sample((100,), np.random.default_rng(0))
        np.testing.assert_array_equal(batch.obs[0], [seen(int(t)) for t in batch.rewards])


def test_a_checkpoint_writes_only_the_chunks_that_changed(tmp_path):
    path, array = tmp_path / "checkpoint.pkl", np.arange(1_400_000.0)  # Three chunks.

    def save():
        with chunks.writing(path):
            tfrl.save(chunks.split(array), path)
        return {file.name: file.stat().st_ino for file in (tmp_path / "replay").iterdir()}

    before = save()
    array[-1] = -1
    (tmp_path / "replay" / "notes.txt").write_text("mine")
    after = save()

    assert len(before) == 3 and len(after) == 4 and len(before.items() & after.items()) == 2
    assert path.stat().st_size < 2000
    np.testing.assert_array_equal(chunks.join(tfrl.load(path)), array)
    with pytest.raises(InputError, match=r"open it with tfrl\.load"):
        pickle.loads(path.read_bytes())
    (tmp_path / "replay" / min(after.keys() - {"notes.txt"})).write_bytes(b"cut")
    with pytest.raises(InputError, match="missing or damaged"):
        tfrl.load(path)
