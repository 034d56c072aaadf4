"""Files of format version 1 from AUP and its tasks. Never write them again.

`aup.pkl` holds samplers with an agent in each stage, and `aup.npz` what they gave then.
`safelife.pkl` is a sampler in mid-episode. `aup-run` is the folder of the command below, stopped at
step 24.
"""

import numpy as np
import pytest
from optional import needs_safelife
from stored_files import SMALL, STORED, assert_no_module_path, outputs, resumed

import tfrl

RUN = (
    f"train aup {SMALL} --n-envs=2 --rollout-steps=4 --epochs=1 --n-rfn=2 --aux-hidden-sizes 2 "
    "--buf-size=8 --aux-train-steps=24 --aux-update-every=1 --curriculum=staged "
    "--levels tfrl/Vase-v0 tfrl/Vase-v0"
)

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*bit for bit")]


def rest_of(sampler):
    path = sampler.obtain_samples(random=True)[0]
    return np.append(path["next_observations"]["view"], path["env_infos"]["side_effects"][-1])


def test_stored_agents_go_on_as_they_did():
    samplers = tfrl.load(STORED / "aup.pkl")
    assert [sampler.policy.stage for sampler in samplers] == [1, 2, 3]
    with np.load(STORED / "aup.npz") as expected:
        for stage, sampler in enumerate(samplers, 1):
            found = outputs(sampler)[:2000]
            np.testing.assert_allclose(found, expected[str(stage)], rtol=1e-3, atol=1e-3)


@needs_safelife
def test_a_stored_game_goes_on_as_it_did():
    with np.load(STORED / "aup.npz") as expected:
        np.testing.assert_allclose(rest_of(tfrl.load(STORED / "safelife.pkl")), expected["game"])


@pytest.mark.parametrize("name", ["aup.pkl", "safelife.pkl"])
def test_no_module_path_is_stored(name):
    assert_no_module_path(name)


def test_a_stored_run_is_resumed(tmp_path):
    run = resumed("aup-run", RUN, 48, tmp_path)
    assert tfrl.load(run / "checkpoint.pkl")["agent"].stage == 3
