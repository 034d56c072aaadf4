"""Kill runs at random moments, during saves too, and check that each ends as an unbroken one does.

The runs save far more often than usual, so that many kills interrupt a save.
"""

import argparse
import multiprocessing
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import tfrl
from tfrl.cli.main import main as tfrl_command

sys.path.append(str(Path(__file__).parents[1]))
from report import Report

_EVALUATED = "--eval-every 500 --eval-episodes 1"
CASES = {
    "mpc": f"mpc --hidden-sizes 8 --epochs 2 --horizon 5 {_EVALUATED}",
    # Its many steps make a replay that is saved in files of its own.
    "dqn": "dqn --env Acrobot-v1 --n-envs 50 --update-every 500 --eval-every 5000",
    "ppo": f"ppo --rollout-steps 64 --epochs 1 {_EVALUATED}",
    "hdqn": f"hdqn --random-steps 100 {_EVALUATED}",
}
_ENDLESS = 10**7
_context = multiprocessing.get_context("forkserver")  # It imports TensorFlow once, and runs none.
_context.set_forkserver_preload(["tensorflow", "keras", "tensorflow_probability", "tyro"])


class Watch:
    """What a run tells its killer: saves begun, whether one is on, and the step last saved."""

    def __init__(self) -> None:
        self.saves, self.saving, self.step = (_context.RawValue("q") for _ in range(3))


def train(case: str, folder: Path, steps: int, watch: Watch | None) -> None:
    from tfrl.training.run import pace, recorder

    save = recorder.Recorder._save

    def watched(self: Any) -> None:
        assert watch is not None
        step = self._sampler.total_timesteps_sampled
        assert step >= watch.step.value, "steps that were saved are lost"
        watch.saves.value, watch.saving.value = watch.saves.value + 1, 1
        save(self)
        watch.step.value, watch.saving.value = step, 0

    if watch is not None:
        recorder.Recorder._save = watched  # type: ignore[method-assign]
        pace._MIN_SECONDS, pace._WORK_PER_SAVE = 0, 1
    for path in folder.glob("[!.]*.pkl"):
        tfrl.load(path)
    words = ["train", *CASES[case].split(), f"--steps={steps}", f"--run-dir={folder}"]
    with folder.with_suffix(".log").open("a") as log:
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
        tfrl_command(words)


def compare(a: Path, b: Path) -> None:
    for name in ("progress.csv", "evaluations.csv"):
        assert (a / name).read_bytes() == (b / name).read_bytes(), f"{name} differs"
    for name in ("policy.pkl", "best.pkl"):
        np.testing.assert_equal(*(tfrl.load(each / name).get_param_values() for each in (a, b)))
    agents = (tfrl.load(each / "checkpoint.pkl")["agent"] for each in (a, b))
    np.testing.assert_equal(*(agent.get_param_values() for agent in agents))
    assert not list(a.glob("**/.partial*")), "scratch files are left"


def run(function: Any, *arguments: Any) -> None:
    (process := _context.Process(target=function, args=arguments)).start()
    process.join()
    if process.exitcode:
        raise SystemExit(f"{function.__name__}{arguments} failed: see the .log files there")


def kill_once(case: str, folder: Path, watch: Watch, rng: random.Random) -> bool:
    """Start the run and kill it, at times while it still loads. Returns whether it was saving."""
    watch.saves.value = watch.saving.value = 0
    (process := _context.Process(target=train, args=(case, folder, _ENDLESS, watch))).start()
    saves = 0 if rng.random() < 0.1 else rng.randint(1, 5)
    while process.is_alive() and watch.saves.value < saves:
        time.sleep(0.001)
    time.sleep(rng.uniform(0, 1.0 if saves else 2.0))
    process.kill()
    process.join()
    if process.exitcode != -signal.SIGKILL:
        raise SystemExit(f"the run in {folder} failed by itself: see its .log file")
    return bool(watch.saving.value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--kills", type=int, default=25, help="for each case")
    parser.add_argument("--seed", type=int, default=0)
    Report.add_flag(parser)
    options = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    rng, root = random.Random(options.seed), Path(tempfile.mkdtemp(prefix="tfrl-soak-"))
    report = Report("soak", options)
    for case in options.cases:
        killed, alone, watch = root / f"{case}-killed", root / f"{case}-alone", Watch()
        in_saves = sum(kill_once(case, killed, watch, rng) for _ in range(options.kills))
        chunks = len(list(killed.glob("replay/*.chunk")))
        # A kill may land between a checkpoint and the word of it, so go well beyond.
        steps = watch.step.value + 2000
        run(train, case, killed, steps, None)
        run(train, case, alone, steps, None)
        run(compare, killed, alone)
        found = {"in_saves": in_saves, "steps": steps, "replay_files": chunks}
        report.add(case, [options.seed], kills=options.kills, **found)
    shutil.rmtree(root)
    print("\nEach ended as an unbroken run does.")


if __name__ == "__main__":
    main()
