"""Files of format version 1 from the model-free agents and scripts. Never write them again.

`agents.pkl` holds each agent with its sampler after a little training, and `agents.npz` what they
gave then. The runs are the folders of the commands below, stopped at step 24. `chunked` is a
checkpoint whose one array lies beside it.
"""

import json
import shutil

import numpy as np
import pytest
from stored_files import SMALL, STORED, outputs

import tfrl
from tfrl.cli.main import main
from tfrl.storage import chunks

RUNS = {
    "dqn-run": f"train dqn {SMALL} --random-steps=4 --update-every=4 --updates=1 --prioritized",
    "babyai-run": f"train babyai {SMALL} --n-envs=1 --rollout-steps=16 --epochs=1 "
    "--levels BabyAI-GoToObjS4-v0 BabyAI-GoToObjS6-v1 --advance-at=0 --advance-episodes=5",
}
NAMES = ("DQN", "DQNTeam", "DDPG", "SAC", "DiscreteSAC", "PPO", "REINFORCE")

pytestmark = pytest.mark.filterwarnings("ignore:.*bit for bit")


@pytest.fixture(scope="module")
def samplers():
    return tfrl.load(STORED / "agents.pkl")


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_agent_goes_on_as_it_did(samplers, name):
    with np.load(STORED / "agents.npz") as expected:
        np.testing.assert_allclose(outputs(samplers[name]), expected[name], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_run_is_resumed(tmp_path, name):
    run = shutil.copytree(STORED / name, tmp_path / name)
    before = {file: (run / file).read_text() for file in ("progress.csv", "evaluations.csv")}
    assert tfrl.evaluate(tfrl.load(run / "best.pkl"), episodes=1, max_path_length=4).lengths

    main([*RUNS[name].split(), "--steps=36", f"--run-dir={run}"])

    for file, text in before.items():
        after = (run / file).read_text()
        assert after.startswith(text) and len(after) > len(text)


def test_stored_chunks_are_found():
    array = chunks.join(tfrl.load(STORED / "chunked" / "checkpoint.pkl"))
    np.testing.assert_array_equal(array, np.arange(2**17) % 7)


def test_a_new_seed_reads_raw_observations_as_its_stored_sibling_does(tmp_path):
    run, new = shutil.copytree(STORED / "dqn-run", tmp_path / "old"), tmp_path / "new"
    main(["train", "dqn", "--steps=24", f"--run-dir={run}"])
    main(["train", "dqn", "--steps=4", "--seed=1", f"--like={run}", f"--run-dir={new}"])
    for folder in (run, new):
        config = json.loads((folder / "config.json").read_text())
        assert (
            not config["standardize"] and not config["parts"]["policy"]["settings"]["standardize"]
        )
        assert not tfrl.load(folder / "policy.pkl").standardiser.is_on
