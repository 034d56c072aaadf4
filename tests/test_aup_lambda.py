"""The first lambda of the script `aup`, in new runs and in stored ones."""

import pytest
from helpers import fails, same_params
from tfrl.experiments import compare

import tfrl
from tfrl.cli.main import main
from tfrl.cli.revised_defaults import AUP_LAMBDA
from tfrl.training.run_folder import RunFolder

SMALL = "--hidden-sizes 2 --max-path-length=6 --eval-every=0 --n-envs=2"
STAGES = "--aux-hidden-sizes 2 --n-rfn=2 --buf-size=8 --aux-train-steps=8"


def train(folder, steps, *flags):
    words = f"{SMALL} {STAGES} --rollout-steps=4 --batch-size=4 --epochs=1 --steps={steps}".split()
    main(["train", "aup", *words, *flags, f"--run-dir={folder}"])


def lambda_in(folder):
    return RunFolder(folder).read_config().get("lambda_start")


def test_a_run_at_the_lambda_of_the_class_resumes_without_a_flag(tmp_path):
    train(tmp_path / "parts", 24, "--lambda-start=1")
    train(tmp_path / "parts", 40)
    train(tmp_path / "whole", 40, "--lambda-start=1")
    assert same_params(*(tfrl.load(tmp_path / name / "policy.pkl") for name in ("parts", "whole")))


@pytest.mark.parametrize(("flags", "wanted"), [([], 0.2), (["--lambda-start=1"], 1)])
def test_a_run_without_its_config_keeps_its_lambda(flags, wanted, tmp_path):
    train(tmp_path, 2, *flags)
    (tmp_path / "config.json").unlink()
    train(tmp_path, 4)
    assert lambda_in(tmp_path) == wanted


@pytest.mark.parametrize(
    ("stored", "config", "flags", "wanted"),
    [
        ("aup-0", {}, STAGES, 1),
        ("aup-0", {}, f"{STAGES} --lambda-start 0.5", 0.5),
        ("aup-0", {}, f"{STAGES} --preset safelife", 0.1),
        ("aup-0", {}, "--plain", None),
        ("aup-0", {"lambda_start": 0.2}, STAGES, 0.2),
        ("aup-0", {"lambda_start": 0.2}, "--plain", None),
        ("aup-0", {"lambda_start": 0.2}, f"{STAGES} --agent dqn", 1),
        ("aup-agent-dqn-0", {"agent": "dqn"}, STAGES, 0.2),
        ("aup-lambda-start-1-0", {}, STAGES, 0.2),
    ],
)
def test_new_runs_of_a_comparison_match_the_stored_ones(stored, config, flags, wanted, tmp_path):
    (tmp_path / stored).mkdir()
    run = RunFolder(tmp_path / stored)
    run.checkpoint.touch()
    usual = {"preset": "gridworld", "agent": "ppo", "lambda_start": 1.0}
    run.write_config({"versions": {"tfrl": "0.1.0"}} | usual | config)
    agent = f"aup {SMALL} {flags}"
    settings = compare.Settings(agents=(agent,), env="tfrl/Vase-v0", seeds=(7,), steps=2)
    ((folder, words),) = compare.commands(settings, tmp_path)[agent].items()
    main(["train", *map(str, words)])
    assert lambda_in(folder) == wanted


def test_a_plain_run_takes_the_lambda_of_the_class_and_no_other(tmp_path, capsys):
    words = ["train", "aup", *SMALL.split(), "--plain", "--steps=2", f"--run-dir={tmp_path}"]
    assert "--lambda-start would do nothing" in fails(capsys, *words, "--lambda-start=0.2")
    main([*words, "--lambda-start=1"])
    assert lambda_in(tmp_path) is None


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        ("--rollout-steps=4 --batch-size=4 --lambda-start=1", ["--lambda-start", "1.0"]),
        ("--rollout-steps=4 --batch-size=4", []),
        ("--agent=dqn", []),
    ],
)
def test_a_lost_config_does_not_change_the_lambda_of_a_comparison(flags, wanted, tmp_path):
    words = f"{SMALL} {STAGES} {flags} --steps=2".split()
    main(["train", "aup", *words, f"--run-dir={tmp_path / 'aup-0'}"])
    assert AUP_LAMBDA.flags_in_comparison(tmp_path) == wanted
    (tmp_path / "aup-0" / "config.json").unlink()
    assert AUP_LAMBDA.flags_in_comparison(tmp_path) == wanted
