"""What holds for the agent of every script in `experiments/`, which these tests find themselves."""

import contextlib
import errno
import importlib
import io
import json
import os
import signal

import numpy as np
import pytest
from helpers import ROOT, fails, python, same_params
from script_runs import actions
from stored_files import assert_no_module_path

import tfrl
from tfrl.cli.main import main
from tfrl.script import RunSettings

# Each script gets those of these flags that it has. They make it learn within a few steps.
SMALL = {
    **{"hidden-sizes": 4, "max-path-length": 10, "batch-size": 4, "epochs": 1, "n-envs": 2},
    **{"eval-every": 40, "eval-episodes": 2, "random-steps": 10, "update-every": 4, "updates": 1},
    **{"rollout-steps": 16, "memory-size": 4, "sequence-length": 4, "pretrain-steps": 40},
    **{"refit-steps": 20, "horizon": 2, "n-candidates": 10, "num-models": 2},
    **{"img-size": "8 8", "filters": 4, "vae-updates": "3 2", "discover-updates": 1, "skill-n": 3},
    **{"buf-size": 10, "aux-train-steps": 20, "aux-hidden-sizes": 4, "aux-batch-size": 4},
}
SCRIPTS = [
    path.stem
    for path in sorted((ROOT / "experiments").glob("[!_]*.py"))
    if issubclass(importlib.import_module(f"tfrl.experiments.{path.stem}").Settings, RunSettings)
]


def command(name, folder, steps):
    with contextlib.redirect_stdout(text := io.StringIO()), pytest.raises(SystemExit):
        main(["train", name, "--help"])
    offered = text.getvalue().split()
    flags = " ".join(f"--{flag} {value}" for flag, value in SMALL.items() if f"--{flag}" in offered)
    return ["train", name, *flags.split(), f"--steps={steps}", f"--run-dir={folder}"]


def assert_same_run(a, b):
    for table in ("progress.csv", "evaluations.csv"):
        assert (a / table).read_text() == (b / table).read_text()
    assert same_params(*(tfrl.load(each / "checkpoint.pkl")["agent"] for each in (a, b)))
    assert actions(a / "policy.pkl") == actions(b / "policy.pkl")


def test_only_the_scripts_without_an_agent_are_left_out():
    every = {path.stem for path in (ROOT / "experiments").glob("[!_]*.py")}
    assert every - set(SCRIPTS) == {"compare", "vae"}


@pytest.mark.slow
@pytest.mark.parametrize("name", SCRIPTS)
def test_a_run_repeats_resumes_and_acts_the_same_in_another_process(name, tmp_path):
    straight, resumed, again = (tmp_path / each for each in ("straight", "resumed", "again"))
    main(command(name, straight, 100))
    main(command(name, resumed, 26))
    early = tfrl.load(resumed / "checkpoint.pkl")["agent"]
    main(command(name, resumed, 100))
    elsewhere = f"""
from script_runs import actions
from tfrl.cli.main import main
main({command(name, again, 100)!r})
print(actions({str(straight / "policy.pkl")!r}))
"""
    acted = json.loads(python("-c", elsewhere).stdout.splitlines()[-1])

    assert not same_params(early, tfrl.load(resumed / "checkpoint.pkl")["agent"])
    assert_same_run(straight, resumed)
    assert_same_run(straight, again)
    assert acted == actions(straight / "policy.pkl")
    for path in straight.glob("*.pkl"):
        assert_no_module_path(path)


def test_a_full_disk_keeps_the_last_checkpoint_and_the_run_goes_on_later(
    tmp_path, capsys, monkeypatch
):
    alone, folder = tmp_path / "alone", tmp_path / "run"
    main(command("dqn", alone, 80))
    main(command("dqn", folder, 40))
    flush = os.fsync

    def fill_up(after):
        def fsync(file):
            if next(room, None) is None:
                os.ftruncate(file, 5)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            flush(file)

        room = iter(range(after))
        monkeypatch.setattr(os, "fsync", fsync)

    for files in (0, 1, 2, 5, 6):  # The first save of a resumed run, and its last.
        fill_up(files)
        message = fails(capsys, *command("dqn", folder, 80))
        assert "disk is full" in message and str(folder) in message
        assert tfrl.load(folder / "checkpoint.pkl")["sampler"].total_timesteps_sampled >= 40
        assert actions(folder / "policy.pkl") and not list(folder.glob(".partial*"))
    monkeypatch.undo()
    main(command("dqn", folder, 80))
    assert_same_run(alone, folder)


class Tally(tfrl.Hook):
    """Counts steps, and sends a signal at one of them."""

    def __init__(self, number=None):
        self.steps, self.begun, self.number = 0, 0, number

    def begin(self, sampler):
        self.begun += 1

    def after(self, step, sampler):
        self.steps += len(step.rewards)
        if self.number and self.steps == 7:
            signal.raise_signal(self.number)
        return {"tally": self.steps} if self.steps % 2 else None

    def write(self, line):
        raise AssertionError("a run must not take a user's method for its own")

    def get_state(self):
        return {"steps": self.steps}

    def set_state(self, state):
        self.steps = state["steps"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_run_with_its_hooks_before_it_acts(number, pendulum, tmp_path):
    def train(hook):
        tfrl.train(tfrl.SAC(pendulum, seed=0), pendulum, 9, tmp_path, hooks=[hook], progress=False)

    before = signal.signal(number, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            train(first := Tally(number))
    finally:
        signal.signal(number, before)
    assert tfrl.load(tmp_path / "checkpoint.pkl")["sampler"].total_timesteps_sampled == 7
    train(second := Tally())
    np.testing.assert_equal([first.begun, second.begun, second.steps], [1, 0, 9])


@pytest.mark.parametrize("hooks", [Tally(), [print], [Tally(), Tally()]])
def test_bad_hooks_are_refused(hooks, pendulum):
    with pytest.raises(ValueError, match="hook"):
        tfrl.train(tfrl.SAC(pendulum), pendulum, 1, hooks=hooks)
