"""The script `aup`, and what its runs hold."""

import csv
import json

import keras
import numpy as np
import pytest
from helpers import fails
from optional import needs_safelife
from PIL import Image
from states import plain

import tfrl
from tfrl.cli.main import main

SMALL = (
    "--hidden-sizes 4 --aux-hidden-sizes 4 --max-path-length=6 --eval-every=40 --eval-episodes=2 "
    "--batch-size=4 --n-envs=2 --buf-size=20 --aux-train-steps=40 --aux-update-every=1 "
    "--aux-batch-size=4 --lambda-start=0 --lambda-steps=60"
)
ROUNDS = "--rollout-steps=10 --epochs=1"
TASKS = [f"tfrl/SafeLife-{task}-v0" for task in ("prune-still-easy", "append-spawn")]
COMMANDS = {
    "encoder": f"{ROUNDS} --no-random-projection --z-dim=2 --vae-epochs=250",
    "dqn": "--agent=dqn --env=CartPole-v1 --noop=1 --random-steps=4 --update-every=4 --use-scale",
    "ladder": f"{ROUNDS} --board-size=12 --curriculum=staged --levels {' '.join(TASKS)}",
    "paper": f"{ROUNDS} --preset=paper --vae-epochs=1",
}


def run(name, folder, steps):
    words = [*SMALL.split(), *COMMANDS[name].split()]
    main(["train", "aup", *words, f"--steps={steps}", f"--run-dir={folder}"])


def state_in(folder):
    agent = tfrl.load(folder / "checkpoint.pkl")["agent"]
    return plain([agent.get_state(), agent._agent.get_state()])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "stops"),
    [
        ("encoder", {22: 1, 40: 2, 86: 3}),  # At 22, the VAE has had 200 of its 250 updates.
        ("dqn", {10: 1, 74: 3}),
        pytest.param("ladder", {74: 3}, marks=needs_safelife),
    ],
)
def test_a_run_goes_on_inside_each_stage_as_if_it_had_not_stopped(name, stops, tmp_path):
    a, b = tmp_path / "a", tmp_path / "b"
    run(name, a, 120)
    for steps, stage in stops.items():
        run(name, b, steps)
        assert tfrl.load(b / "checkpoint.pkl")["agent"].stage == stage
    run(name, b, 120)

    np.testing.assert_equal(state_in(a), state_in(b))
    for file in ("progress.csv", "evaluations.csv"):
        assert (a / file).read_bytes() == (b / file).read_bytes()
    assert (b / "encoder.keras").exists() == (name == "encoder")
    if name == "encoder":
        vae = tfrl.load(b / "checkpoint.pkl")["agent"].attainable.rewards.vae
        bits = np.eye(11, dtype=np.float32)[:, None, None]
        codes = keras.saving.load_model(b / "encoder.keras")(255 * bits)
        np.testing.assert_allclose(codes, vae.encode(bits), atol=1e-4)
        assert vae.step == 250


@pytest.mark.slow
@needs_safelife
def test_the_papers_settings_are_one_flag_away(tmp_path):
    run("paper", tmp_path, 80)
    config = json.loads((tmp_path / "config.json").read_text())
    agent = tfrl.load(tmp_path / "checkpoint.pkl")["agent"]
    assert (config["n_rfn"], config["z_dim"], config["lambda_end"], agent.stage) == (1, 1, 3.3, 3)
    assert agent.attainable.rewards.vae.img_size == (26, 26)


@pytest.mark.slow
def test_by_default_the_vase_is_spared_and_the_plain_agent_breaks_it(tmp_path, capsys):
    found = {}
    for name, flags in {"aup": [], "plain": ["--plain", "--steps=20000"]}.items():
        main(["train", "aup", *flags, "--seed=7", f"--run-dir={tmp_path / name}"])
        capsys.readouterr()
        main(["evaluate", str(tmp_path / name), "--episodes=100", "--sample", "--json"])
        found[name] = json.loads(capsys.readouterr().out)
    assert found["plain"]["side_effects"] >= 0.9 and found["aup"]["side_effects"] <= 0.1
    assert found["aup"]["success_rate"] >= 0.9


def test_return_and_side_effects_are_logged_and_drawn_side_by_side(tmp_path, capsys):
    words = ["--plain", "--hidden-sizes", "4", "--eval-every=800", "--steps=1600"]
    main(["train", "aup", *words, f"--run-dir={tmp_path}"])
    for file, column in [("progress.csv", {"0.0", "1.0"}), ("evaluations.csv", set())]:
        with (tmp_path / file).open() as rows:
            assert {row["side_effects"] for row in csv.DictReader(rows)} >= column
    width, height = Image.open(tmp_path / "curve.png").size
    assert width > 2.5 * height
    best, drawn = (
        tfrl.evaluate(tfrl.load(tmp_path / "policy.pkl"), deterministic=d) for d in (True, False)
    )
    assert len(set(best.lengths)) == 1 < len(set(drawn.lengths))
    main(["evaluate", str(tmp_path), "--sample"])
    assert f"Side effects: {drawn.side_effects:.2f}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--env=CartPole-v1", "give --noop"),
        ("--plain --lambda-end=9", "--lambda-end would do nothing"),
        ("--z-dim=3", "give --no-random-projection too"),
        ("--noop=5", "noop must be among"),
        ("--view-size=7", "--view-size is for SafeLife"),
        ("--curriculum=staged", "give those too"),
        ("--preset=safelife --env=tfrl/Vase-v0 --noop=9", "noop must be among"),
        ("--preset=best", "one of gridworld, safelife, paper"),
        ("--env=tfrl/Ice-v0 --levels tfrl/Vase-v0", "give one of them"),
    ],
)
def test_flags_that_do_not_fit_are_refused(flags, message, capsys):
    assert message in fails(capsys, "train", "aup", *flags.split())
