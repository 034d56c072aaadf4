"""Files of format version 1, which every later release must open. Never write them again.

`objects.pkl` holds each public class after a little use, and `expected.npz` what they gave then.
`run` is the folder of `experiments/mpc.py` with `FLAGS`, stopped at step 50.
"""

import shutil

import numpy as np
import pytest
from stored_files import STORED

import tfrl
from tfrl.cli.main import main

FLAGS = [
    *("--hidden-sizes=4", "--activation=swish", "--learning-rate=0.003", "--patience=10"),
    *("--epochs=2", "--horizon=3", "--n-candidates=20", "--initial-std=0.25"),
    *("--novelty-penalty=0", "--random-steps=20", "--refit-steps=20", "--max-path-length=20"),
]

# Another version of MuJoCo or another machine may change the last bits, and says so.
pytestmark = pytest.mark.filterwarnings("ignore:.*bit for bit")


def outputs(objects):
    obs, actions = np.float32([[0.6, 0.8, -1.0]]), np.float32([[0.5]])
    rnn = objects["rnn"]
    return {
        "ensemble": objects["ensemble"].distribution(obs, actions).stddev(),
        "mlp": objects["mlp"].predict(obs, actions),
        "keras": objects["keras"].predict(obs, actions),
        "rnn": rnn.predict(obs, actions, rnn.get_initial_hidden(1) + 0.1)[0],
        "reward": objects["reward"].predict(obs, actions, obs),
        "termination": objects["termination"].predict(obs, actions, obs),
        "sampler": objects["sampler"].step(random=True).next_observations,
        "env": objects["env"].step(np.ones(3))[0],
        "refit": objects["ensemble"].fit(obs, actions, obs, epochs=1)["train_loss"],
    }


def test_stored_objects_give_their_stored_outputs():
    objects = tfrl.load(STORED / "objects.pkl")
    assert objects["sampler"].policy.dynamics_model is objects["rnn"]
    with np.load(STORED / "expected.npz") as expected:
        for name, value in outputs(objects).items():
            np.testing.assert_allclose(value, expected[name], rtol=1e-3, atol=1e-5, err_msg=name)


@pytest.mark.slow
def test_a_stored_run_is_scored_and_resumed(tmp_path):
    run = shutil.copytree(STORED / "run", tmp_path / "run")
    before = (run / "progress.csv").read_text()
    assert tfrl.evaluate(tfrl.load(run / "policy.pkl"), episodes=1).lengths == [200]

    main(["train", "mpc", *FLAGS, "--steps=60", f"--run-dir={run}"])

    after = (run / "progress.csv").read_text()
    assert after.startswith(before) and after.removeprefix(before).startswith("60,3,")
