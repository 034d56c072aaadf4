"""Files of format version 1 with policies and users' own things. Never write them again.

`policies.pkl` holds the policy of each agent that has a class of its own for it, and `own.pkl`
the things below. `own.npz` is what both gave then.
"""

import sys

import keras
import numpy as np
import pytest
from stored_files import STORED, assert_no_module_path

import tfrl
from tfrl.envs import PointMass
from tfrl.storage import codec, registry

OBS = np.float32([[0.6, 0.8, -1.0]])


class Scaled(keras.Model):
    def __init__(self, factor=1):
        super().__init__()
        self.factor, self.dense = factor, keras.layers.Dense(1)

    def call(self, x):
        return self.factor * self.dense(x)


class Noisy(tfrl.Policy):
    def __init__(self, network, seed):
        self.quick_init(locals())
        super().__init__(seed)
        self.network = network

    def act(self, obs, state, *, deterministic=False):
        return self.network(obs).numpy() + self.rng.normal(), state, {}


def triple(x):
    return 3 * x


def played(policy):
    with tfrl.Sampler(policy.env_info.make(), policy, 2, 6, seed=0) as sampler:
        return np.concatenate([path["actions"] for path in sampler.obtain_samples()], axis=None)


def outputs(own):
    return {
        "policy": own["policy"].get_action(OBS[0])[0],
        "replay": np.concatenate(own["replay"].sample(3), axis=None),
        "traced": own["traced"](OBS),
        "rescaled": own["rescaled"].get_action(OBS[0])[1]["predicted_return"],
    }


def test_stored_policies_and_users_things_give_their_stored_outputs():
    # The traced function came from a script under Python 3.11.
    own = tfrl.load(
        STORED / "own.pkl", code={} if sys.version_info < (3, 12) else {"triple": triple}
    )
    assert own["bases"] == [tfrl.Hook, tfrl.Policy, tfrl.Serializable]
    found = outputs(own) | {k: played(v) for k, v in tfrl.load(STORED / "policies.pkl").items()}
    with np.load(STORED / "own.npz") as expected:
        assert found.keys() == expected.keys()
        for name, value in found.items():
            np.testing.assert_allclose(value, expected[name], rtol=1e-3, atol=1e-4, err_msg=name)


def test_every_class_that_a_snapshot_can_name_is_in_a_stored_file():
    stored = b"".join(path.read_bytes() for path in STORED.rglob("*.pkl"))
    assert {name for name in tfrl.__all__ if name[0].isupper()} <= registry.ADDRESSES.keys()
    assert [n for n in registry.ADDRESSES if bytes([0x8C, len(n)]) + n.encode() not in stored] == []


@pytest.mark.parametrize("path", sorted(STORED.rglob("*.pkl")), ids=lambda path: path.name)
def test_no_stored_file_names_a_module_that_could_move(path):
    assert_no_module_path(path)


def test_a_tasks_method_that_is_named_by_a_module_that_has_moved_is_found():
    stream = b"\x80\x05ctfrl.envs.gone\nPointMass.reward\n."
    assert codec.loads(stream) is PointMass.reward
    assert b"tfrl." not in codec.dumps(PointMass.reward)
