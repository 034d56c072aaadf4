import pytest
from helpers import fails, same_params
from tfrl.experiments import compare

import tfrl
from tfrl.cli.main import main
from tfrl.training.run_folder import RunFolder

SMALL = ["--hidden-sizes", "2", "--max-path-length=10", "--eval-every=0"]


def train(*flags):
    main(["train", "reinforce", *SMALL, *flags])


def rate_in(folder):
    return RunFolder(folder).read_config()["learning_rate"]


def test_a_new_run_has_the_lower_rate_and_the_class_keeps_its_own(tmp_path):
    for steps in (20, 40):
        train(f"--steps={steps}", f"--run-dir={tmp_path}")
    assert rate_in(tmp_path) == 5e-4
    agent = tfrl.load(tmp_path / "checkpoint.pkl")["agent"]
    assert agent._config.learning_rate == 5e-4
    assert tfrl.REINFORCE(agent._env)._config.learning_rate == 2e-3


def test_a_run_at_the_rate_of_the_class_resumes_without_a_flag(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train("--steps=20", "--learning-rate=2e-3")
    train("--steps=60")
    train("--steps=60", "--learning-rate=2e-3", "--run-dir=whole")
    folders = tmp_path / "runs" / "reinforce-CartPole-v1-0", tmp_path / "whole"
    assert same_params(*(tfrl.load(folder / "policy.pkl") for folder in folders))


@pytest.mark.parametrize("rate", [5e-4, 2e-3])
def test_a_run_without_its_config_keeps_its_rate(rate, tmp_path):
    train("--steps=20", f"--learning-rate={rate}", f"--run-dir={tmp_path}")
    (tmp_path / "config.json").unlink()
    train("--steps=40", f"--run-dir={tmp_path}")
    assert rate_in(tmp_path) == rate


def test_any_other_rate_must_be_given_again(tmp_path, capsys):
    train("--steps=20", "--learning-rate=0.01", f"--run-dir={tmp_path}")
    message = fails(capsys, "train", "reinforce", *SMALL, "--steps=40", f"--run-dir={tmp_path}")
    assert "learning_rate (was 0.01, now 0.0005)" in message


@pytest.mark.parametrize(
    ("stored", "rate", "flags", "wanted"),
    [
        ("reinforce-0", 2e-3, "", 2e-3),
        ("reinforce-0", 2e-3, "--entropy-weight 0.1", 2e-3),
        ("reinforce-0", 2e-3, "--learning-rate 0.01", 0.01),
        ("reinforce-0", 5e-4, "", 5e-4),
        ("reinforce-learning-rate-2e-3-0", 2e-3, "", 5e-4),
        ("dqn-0", 2e-3, "", 5e-4),
    ],
)
def test_new_runs_of_a_comparison_match_the_stored_ones(stored, rate, flags, wanted, tmp_path):
    (tmp_path / stored).mkdir()
    run = RunFolder(tmp_path / stored)
    run.checkpoint.touch()
    run.write_config({"versions": {"tfrl": "0.1.0"}, "learning_rate": rate})
    agent = " ".join(["reinforce", *SMALL, flags])
    settings = compare.Settings(agents=(agent,), env="CartPole-v1", seeds=(7,), steps=5)
    ((folder, words),) = compare.commands(settings, tmp_path)[agent].items()
    main(["train", *map(str, words)])
    assert rate_in(folder) == wanted
