"""Files of format version 1 from the exploration methods. Never write them again.

`exploration.pkl` holds each agent with its sampler after a little training, and `exploration.npz`
what they gave then. `explore-run` is the folder of the command below, stopped at step 24.
"""

import numpy as np
import pytest
from stored_files import SMALL, STORED, assert_no_module_path, outputs, resumed

import tfrl

RUN = f"train explore {SMALL} --size=2 --random-steps=4 --update-every=4 --updates=1"
NAMES = ("ranked", "set", "NEC", "ModelDQN", "GoalDQN", "OptionsDQN")

pytestmark = pytest.mark.filterwarnings("ignore:.*bit for bit")


@pytest.fixture(scope="module")
def samplers():
    return tfrl.load(STORED / "exploration.pkl")


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_agent_goes_on_as_it_did(samplers, name):
    with np.load(STORED / "exploration.npz") as expected:
        np.testing.assert_allclose(outputs(samplers[name]), expected[name], rtol=1e-3, atol=1e-4)


def test_no_module_path_is_stored():
    assert_no_module_path("exploration.pkl")


def test_a_stored_run_is_resumed(tmp_path):
    resumed("explore-run", RUN, 36, tmp_path)
