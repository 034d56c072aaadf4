"""Replay, wrappers and snapshots on generated inputs. Every run generates the same ones."""

import gymnasium as gym
import numpy as np
import pytest
from agent_toys import Spaces
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import tfrl
from tfrl import snapshots
from tfrl.replay.frames import FrameStore
from tfrl.replay.ring import Ring
from tfrl.storage import codec
from tfrl.types import Step

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)
GOES_ON, TERMINATES, IS_CUT = range(3)


def copied(obj):
    return codec.loads(codec.dumps(obj))


@seeded
@given(st.integers(1, 9), st.lists(st.integers(1, 12), min_size=1, max_size=8))
def test_a_ring_holds_the_newest_rows_however_they_arrive_and_are_saved(capacity, counts):
    added, state = 0, None
    for count in counts:
        ring = Ring({"x": ((), int)}, capacity)
        if state:
            ring.set_state(state)
        ring.add(x=np.arange(added, added + count))
        added, state = added + count, copied(ring.get_state())
        assert ring.columns()["x"].tolist() == list(range(added))[-capacity:]


@seeded
@given(
    arrays.arrays(int, st.tuples(st.integers(1, 8), st.integers(1, 3)), elements=st.integers(0, 2)),
    st.integers(1, 4),
    st.integers(0, 7),
)
def test_a_replay_holds_each_steps_return_up_to_the_end_of_its_episode(endings, n, saved_at):
    endings[-1] = np.maximum(endings[-1], TERMINATES)
    length, envs = endings.shape
    ids = np.arange((length + 1) * envs, dtype=np.float32).reshape(-1, envs, 1)
    replay = tfrl.Replay(Spaces(gym.spaces.Box(-99, 99, (1,))), discount=0.5, n_step=n, seed=0)
    for t, ending in enumerate(endings):
        replay = copied(replay) if t == saved_at else replay
        following = np.where(ending[:, None] == GOES_ON, ids[t + 1], -ids[t + 1])
        flags = ending == TERMINATES, ending == IS_CUT
        replay.add(Step(ids[t], ending, 1 + ids[t, :, 0], following, *flags, []))

    assert len(replay) == endings.size
    for obs, action, reward, following, discount in zip(*replay.sample(100), strict=True):
        t, env = divmod(int(obs[0]), envs)
        k = min(n, 1 + np.flatnonzero(endings[t:, env])[0])
        last = endings[t + k - 1, env]
        assert action == endings[t, env]
        assert reward == sum(0.5**i * (1 + ids[t + i, env, 0]) for i in range(k))
        assert following == ids[t + k, env] * (1 if last == GOES_ON else -1)
        assert discount == (0 if last == TERMINATES else 0.5**k)


@seeded
@given(
    arrays.arrays(np.uint8, arrays.array_shapes(min_dims=4, max_dims=4)), st.permutations(range(3))
)
def test_stored_frames_come_back_whichever_axes_they_have(pictures, axes):
    store, other = (FrameStore(pictures.shape[1:], np.uint8, tuple(axes)) for _ in range(2))
    numbers = store.add(pictures)
    other.set_state(copied(store.get_state()))
    np.testing.assert_array_equal(other.get(numbers), pictures)
    np.testing.assert_array_equal(other.add(pictures), numbers)


WRAPPERS = {
    "scaled": tfrl.NormalizedEnv,
    "standardised": lambda env: tfrl.NormalizedEnv(env, normalize_obs=True, normalize_reward=True),
    "rl2": tfrl.RL2Env,
    "trials": lambda env: tfrl.Trials(tfrl.RL2Env(env), 2),
    "limited": lambda env: gym.wrappers.TimeLimit(env, 3),
}


@seeded
@given(st.lists(st.sampled_from(list(WRAPPERS)), max_size=3, unique=True), st.integers(0, 9))
def test_any_stack_of_wrappers_keeps_to_its_spaces_and_goes_on_when_loaded(names, steps):
    def play(env, count):
        results = []
        for _ in range(count):
            results.append(env.step(env.action_space.sample()))  # `Spaces` checks the action.
            assert env.observation_space.contains(results[-1][0])
            if any(results[-1][2:4]):
                results.append(env.reset())
        return results

    env = Spaces(actions=gym.spaces.Box(2, 5, (2,)))
    for name in names:
        env = WRAPPERS[name](env)
    env.reset(seed=steps)
    env.action_space.seed(steps)
    play(env, steps)
    assert data_equivalence(play(copied(env), 12), play(env, 12), exact=True)


class Holder(tfrl.Serializable):
    def __init__(self, argument):
        self.quick_init(locals())
        self.argument = argument


LEAVES = st.integers() | st.text() | st.binary() | arrays.arrays(arrays.floating_dtypes(), 3)
TREES = st.recursive(LEAVES, lambda part: st.lists(part) | st.dictionaries(st.text(), part))


@seeded
@given(TREES, st.data())
def test_a_snapshot_gives_back_all_that_it_was_given_or_is_refused(tmp_path_factory, tree, data):
    path, shared = tmp_path_factory.getbasetemp() / "property.pkl", Holder(tree)
    whole = snapshots.dumps([shared, Holder(shared)])
    path.write_bytes(whole)
    inner, outer = tfrl.load(path)
    assert outer.argument is inner
    np.testing.assert_equal(inner.argument, tree)

    at = data.draw(st.integers(0, len(whole) - 1))
    path.write_bytes(whole[:at])
    with pytest.raises(ValueError, match="property.pkl"):
        tfrl.load(path)
    path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
    try:
        loaded = tfrl.load(path)
    except ValueError as error:
        assert "property.pkl" in str(error)
    else:  # The bit was in the header's remarks.
        np.testing.assert_equal(loaded[0].argument, tree)
