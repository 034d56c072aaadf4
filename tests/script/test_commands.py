import json
import signal
import subprocess
import sys

import pytest
from helpers import ENVIRONMENT, ROOT, fails, python, script, wait_for

import tfrl
from tfrl.cli.main import main

SCRIPT = ROOT / "experiments" / "mpc.py"
QUICK = ["--hidden-sizes=8", "--horizon=3", "--n-candidates=20", "--epochs=2", "--random-steps=20"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    done = python(SCRIPT, *QUICK, "--steps", 120, "--max-path-length", 50, "--run-dir", folder)
    assert done.stderr.startswith("Device: ") and "120/120" in done.stderr
    assert "warning" not in done.stderr.lower()
    return folder


@pytest.mark.slow
def test_evaluate_scores_a_run_from_another_process(run, capsys):
    results = []
    for path in (run, run / "policy.pkl", run / "checkpoint.pkl"):
        main(["evaluate", str(path), "--episodes", "2", "--json"])
        results.append(json.loads(capsys.readouterr().out))

    assert results[0]["mean_return"] == pytest.approx(sum(results[0]["returns"]) / 2)
    assert results[0]["lengths"] == [50, 50]
    assert results[1] == results[2]
    assert (run / "model_report.png").exists()


def test_info_plot_and_help_need_no_tensorflow(run, tmp_path):
    output = script(
        f"""
        import contextlib, sys
        from tfrl.cli.main import main
        main(["info", {str(run)!r}])
        main(["plot", {str(run)!r}, "--out", "curves.svg"])
        with contextlib.suppress(SystemExit):
            main(["train", "mpc", "--help"])
        assert "tensorflow" not in sys.modules
        """,
        tmp_path,
    )
    assert '"type": "MPCController"' in output and "--run-dir" in output
    assert "<svg" in (tmp_path / "curves.svg").read_text()


def test_an_untrained_policy_is_pointed_out_and_presets_follow_the_real_id(tmp_path, capsys):
    main(["train", "mpc", "--env=gymnasium:CartPole-v1", "--steps=30", f"--run-dir={tmp_path}"])
    assert "warning: the policy is untrained" in capsys.readouterr().err
    assert json.loads((tmp_path / "config.json").read_text())["novelty_penalty"] > 0


def test_a_changed_flag_is_refused_by_name(run, capsys):
    flags = [*QUICK, "--max-path-length", 50, "--run-dir", run, "--discount", 0.9]
    assert "discount (was 1.0, now 0.9)" in fails(capsys, "train", "mpc", *flags)


@pytest.mark.slow
@pytest.mark.parametrize("env", ["FrozenLake-v1", "Blackjack-v1", "HalfCheetah-v5"])
def test_other_environments_need_no_flags(env, tmp_path):
    flags = ["--env", env, "--steps", "60", "--max-path-length", "25", "--run-dir", str(tmp_path)]
    main(["train", "mpc", *QUICK, *flags])
    policy = tfrl.load(tmp_path / "policy.pkl")
    assert (policy.reward_model is None) == (env == "HalfCheetah-v5")
    assert len(tfrl.evaluate(policy, episodes=2, max_path_length=3).returns) == 2


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--env", "Pendulm-v1"], "Did you mean: `Pendulum`"),
        (["--env", "nowhere:Thing-v0"], "No module named 'nowhere'"),
        (["--env", "toys:ToyMulti-v0"], "unsupported action space MultiDiscrete"),
        (["--env", "toys:ToyUnbounded-v0"], "unbounded"),
        (["--env", "Acrobot-v1", "--reward", "known"], "reward is unknown"),
        (["--env", "Acrobot-v1", "--termination", "known"], "termination is unknown"),
        (["--steps", "0"], "steps must be"),
        (["--seed", "-1"], "seed must be"),
    ],
)
def test_bad_flags_get_a_short_error_and_no_folder(flags, cause, tmp_path, capsys):
    assert cause in fails(capsys, "train", "mpc", *flags, "--run-dir", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_bad_paths_get_a_short_error(run, tmp_path, capsys):
    cut = tmp_path / "cut.pkl"
    cut.write_bytes((run / "policy.pkl").read_bytes()[:900])
    tfrl.save([1], tmp_path / "list.pkl")

    assert "cut.pkl is cut off" in fails(capsys, "evaluate", cut)
    assert "cut.pkl is cut off" in fails(capsys, "info", cut)
    assert "policy.pkl does not exist" in fails(capsys, "evaluate", tmp_path)
    assert "give a policy" in fails(capsys, "evaluate", tmp_path / "list.pkl")
    assert ".gif, .mp4" in fails(capsys, "evaluate", run, "--video", tmp_path / "film.avi")
    assert "no progress.csv" in fails(capsys, "plot", tmp_path)


@pytest.mark.slow
def test_killed_runs_end_like_one_that_was_left_alone(tmp_path):
    flags = [*QUICK, "--steps", "400", "--max-path-length", "50", "--run-dir"]
    python(SCRIPT, *flags, tmp_path / "alone")
    folder = tmp_path / "killed"

    # Save at every step, and die just before the n-th file takes its place. That lands before the
    # first checkpoint, and between each pair of files that belong together.
    dying = f"""
import os, pathlib, runpy, signal, sys
from tfrl.training.run import pace
pace._MIN_SECONDS = pace._WORK_PER_SAVE = 0
left, replace = int(sys.argv.pop(1)), pathlib.Path.replace
def replace_or_die(self, target):
    global left
    left -= 1
    if left == 0:
        os.kill(os.getpid(), signal.SIGKILL)
    return replace(self, target)
pathlib.Path.replace = replace_or_die
runpy.run_path({str(SCRIPT)!r}, run_name="__main__")
"""
    for count in (2, 3, 4, 104, 131):
        assert python("-c", dying, count, *flags, folder, check=False).returncode == -signal.SIGKILL
    for number in (signal.SIGKILL, signal.SIGTERM):
        command = [sys.executable, SCRIPT, *flags, folder]
        events = len(list(folder.glob("events*")))
        with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.DEVNULL) as process:
            wait_for(lambda n=events: len(list(folder.glob("events*"))) > n)
            process.send_signal(number)
        assert process.returncode == -number
    assert "resuming at step 1" in python(SCRIPT, *flags, folder).stderr

    for name in ("progress.csv", "config.json", "model_report.png"):
        assert (folder / name).read_bytes() == (tmp_path / "alone" / name).read_bytes()
    assert not list(folder.glob(".partial*"))
