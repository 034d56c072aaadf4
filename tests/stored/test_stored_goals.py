"""Files of format version 1 from the goal, skill and two-level agents. Never write them again.

`goals.pkl` holds each agent with its sampler after a little training, and `goals.npz` what they
gave then. `goals-run` is the folder of the command below, stopped at step 24.
"""

import numpy as np
import pytest
from stored_files import SMALL, STORED, assert_no_module_path, outputs, resumed

import tfrl

RUN = f"train goals {SMALL} --n-envs=2 --rollout-steps=8 --epochs=1"
NAMES = (
    *("GoalPPO", "GoalDDPG", "HierarchicalPPO", "HierarchicalDDPG"),
    *("HDQN", "SNNHRL", "SkillSAC", "EDL"),
)

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*bit for bit")]


def test_stored_agents_go_on_as_they_did():
    samplers = tfrl.load(STORED / "goals.pkl")
    with np.load(STORED / "goals.npz") as expected:
        for name in NAMES:
            found = outputs(samplers[name])
            np.testing.assert_allclose(found, expected[name], rtol=1e-3, atol=1e-4, err_msg=name)


def test_no_module_path_is_stored():
    assert_no_module_path("goals.pkl")


def test_a_stored_run_is_resumed(tmp_path):
    assert (resumed("goals-run", RUN, 36, tmp_path) / "trails.png").exists()
