"""Files of format version 1 from the pixel classes and scripts. Never write them again.

`pixels.pkl` holds each class after a little use, and `pixels.npz` what they gave then. `vae-run`
and `pixel-run` are the folders of the two commands below, stopped at steps 3 and 15.
"""

import shutil

import keras
import numpy as np
import pytest
from stored_files import STORED

import tfrl
from tfrl.cli.main import main

TINY = "--env=tfrl/PointMass-v0 --img-size 8 8 --channels=3 --filters 2 2 --latent-dim=2"
VAE = f"train vae {TINY} --batch-size=2 --keypoints=0"
PIXEL_MPC = (
    f"train pixel_mpc {TINY} --keypoints=2 --beta=0.1 --prediction-weight=1 --max-shift=1 "
    "--vae-updates 2 2 --hidden-sizes 2 --random-steps=10 --refit-steps=10 --epochs=1 --horizon=2 "
    "--n-candidates=10 --max-path-length=10 --learn-termination=False"
)
FRAMES = (np.arange(2 * 8 * 8 * 3) * 37 % 256).astype(np.uint8).reshape(2, 8, 8, 3)

pytestmark = pytest.mark.filterwarnings("ignore:.*bit for bit")


def outputs(objects):
    curriculum = objects["curriculum"]
    return {
        "reconstruction": objects["vae"].reconstruct(FRAMES),
        "sampler": objects["sampler"].step(random=True).next_observations,
        "images": objects["images"].step(np.ones(2))[0],
        "normalized": objects["normalized"].step([3.0])[0],
        "rl2": objects["rl2"].reset(seed=0)[0],
        "curriculum": [curriculum.index, *curriculum.distribution, *curriculum.step([1.0])[0]],
        "updates": [objects["vae"].train_step(FRAMES)["loss"] for _ in range(2)],
        "encoder": keras.saving.load_model(STORED / "vae-run" / "encoder.keras")(FRAMES),
        "policy": tfrl.load(STORED / "pixel-run" / "policy.pkl").vae.encode(FRAMES),
    }


def test_stored_objects_give_their_stored_outputs():
    with np.load(STORED / "pixels.npz") as expected:
        for name, value in outputs(tfrl.load(STORED / "pixels.pkl")).items():
            np.testing.assert_allclose(value, expected[name], rtol=1e-3, atol=1e-4, err_msg=name)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "command", "steps"), [("vae-run", VAE, 4), ("pixel-run", PIXEL_MPC, 20)]
)
def test_a_stored_run_is_resumed(tmp_path, name, command, steps):
    run = shutil.copytree(STORED / name, tmp_path / name)
    before = (run / "progress.csv").read_text()

    main([*command.split(), f"--steps={steps}", f"--run-dir={run}"])

    after = (run / "progress.csv").read_text()
    assert after.startswith(before) and after.removeprefix(before).startswith(f"{steps},")
