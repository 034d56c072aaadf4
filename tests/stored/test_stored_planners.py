"""Files of format version 1 from the planners and presets. Never write them again.

`planners.pkl` holds samplers with an agent in mid-episode, and `planners.npz` what they gave then.
`reacher-run` is the folder of the command below at step 10, from a release without presets.
"""

import numpy as np
import pytest
from stored_files import STORED, assert_no_module_path, outputs, resumed

import tfrl
from tfrl.cli.main import main
from tfrl.training.reports import curves
from tfrl.training.run.run_folder import RunFolder

RUN = "train mpc --env=Reacher-v5 --hidden-sizes=2 --max-path-length=5"

pytestmark = pytest.mark.filterwarnings("ignore:.*bit for bit")


@pytest.mark.slow
def test_stored_agents_go_on_as_they_did():
    assert_no_module_path("planners.pkl")
    with np.load(STORED / "planners.npz") as expected:
        for name, sampler in tfrl.load(STORED / "planners.pkl").items():
            np.testing.assert_allclose(outputs(sampler), expected[name], rtol=1e-3, atol=1e-3)


def test_a_run_without_a_preset_is_resumed_and_plotted_as_a_plain_one(tmp_path):
    run = resumed("reacher-run", RUN, 20, tmp_path)
    main([*RUN.split(), "--preset=plain", "--steps=5", "--seed=1", f"--run-dir={tmp_path / 'new'}"])
    folders = (run, tmp_path / "new")
    assert list(curves.group(list(map(RunFolder, folders)))) == ["Reacher-v5"]


def test_the_protocols_that_users_derive_from_and_an_optimisers_recipe_load():
    stored = tfrl.load(STORED / "protocols.pkl")
    assert stored["classes"] == [getattr(tfrl, each.__name__) for each in stored["classes"]]
    rates = stored["model"].fit(epochs=1).history["learning_rate"]
    assert rates == pytest.approx([0.025])  # It halves 0.1 in each epoch, and had had one.
