"""Scripts are there to be copied, share their flags, and resume by one rule."""

import ast
import json

import gymnasium as gym
import pytest
from helpers import ROOT, fails, same_params
from tfrl.experiments import compare

import tfrl
from tfrl import script
from tfrl.cli.main import main

SCRIPTS = sorted((ROOT / "experiments").glob("[!_]*.py"))
PUBLIC = {"tfrl": {*tfrl.__all__, "script"}, "script": set(script.__all__)}
SMALL = ["--hidden-sizes", "2", "--max-path-length=10", "--eval-every=0"]


def config(folder):
    return json.loads((folder / "config.json").read_text())


@pytest.mark.parametrize("path", SCRIPTS, ids=lambda path: path.stem)
def test_a_script_uses_only_public_names(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            assert not any(alias.name.startswith("tfrl.") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (node.level or node.module.startswith("tfrl")):
            assert node.module == "tfrl" and {alias.name for alias in node.names} <= PUBLIC["tfrl"]
        elif isinstance(node, ast.Attribute):
            assert not node.attr.startswith("_")
            assert node.attr in PUBLIC.get(getattr(node.value, "id", ""), {node.attr})


@pytest.mark.parametrize("path", SCRIPTS, ids=lambda path: path.stem)
def test_every_script_has_the_common_flags(path, capsys):
    with pytest.raises(SystemExit):
        main(["train", path.stem, "--help"])
    assert {"--env-kwargs", "--action-repeat", "--keep-every"} <= set(
        capsys.readouterr().out.split()
    )


def test_arguments_repeats_and_kept_policies(tmp_path):
    flags = ["--env-kwargs", '{"g": 2, "max_episode_steps": 12}', "--action-repeat=3"]
    main(["train", "sac", *flags, "--keep-every=4", "--steps=4", f"--run-dir={tmp_path}"])
    main(["train", "sac", "--steps=9", f"--run-dir={tmp_path}"])

    kept = sorted((tmp_path / "policies").iterdir())
    assert [path.name for path in kept] == ["step-000000004.pkl", "step-000000008.pkl"]
    by_hand = gym.wrappers.RepeatAction(gym.make("Pendulum-v1", g=2, max_episode_steps=12), 3)
    score = tfrl.evaluate(policy := tfrl.load(kept[0]), episodes=2)
    assert score == tfrl.evaluate(policy, by_hand, 2) and score.lengths == [4, 4]


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--env-kwargs={g: 2}", "must be a JSON object"),
        ("--env-kwargs=[2]", "must be a JSON object"),
        ('--env-kwargs={"gravity": 2}', "gravity"),
        ("--action-repeat=0", "action_repeat"),
        ("--keep-every=-1", "keep_every"),
        ("--like=nowhere", "nowhere holds none"),
    ],
)
def test_bad_common_flags_are_named(flag, cause, tmp_path, capsys):
    assert cause in fails(capsys, "train", "sac", flag, f"--run-dir={tmp_path}")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "command",
    [
        "reinforce --learning-rate=0.01 --env=Acrobot-v1 --seed=3",
        "explore --method=prioritized --env=tfrl/Chain-v0 --size=4 --beta=0.5 --observation=vector",
        "aup --agent=dqn --levels tfrl/Vase-v0 --n-envs=2 --n-rfn=2 --aux-hidden-sizes 2",
        "goals --agent=ddpg --maze-type=corridor_3",
    ],
)
def test_flags_that_are_left_out_take_the_runs_own_values(command, tmp_path):
    name, *flags = command.split()
    main(["train", name, *flags, *SMALL, "--steps=20", f"--run-dir={tmp_path / 'parts'}"])
    main(["train", name, "--steps=40", f"--run-dir={tmp_path / 'parts'}"])
    main(["train", name, *flags, *SMALL, "--steps=40", f"--run-dir={tmp_path / 'whole'}"])
    assert config(tmp_path / "parts") == config(tmp_path / "whole")
    assert same_params(*(tfrl.load(tmp_path / run / "policy.pkl") for run in ("parts", "whole")))


def test_the_default_folder_resumes_too_and_a_flag_that_differs_is_named(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    run = tmp_path / "runs" / "reinforce-CartPole-v1-0"
    main(["train", "reinforce", *SMALL, "--learning-rate=0.01", "--steps=5"])
    main(["train", "reinforce", "--steps=8"])
    assert (config(run)["steps"], config(run)["learning_rate"]) == (8, 0.01)
    message = fails(capsys, "train", "reinforce", "--learning-rate=0.02")
    assert "learning_rate (was 0.01, now 0.02)" in message
    assert "action_repeat (was None, now 2)" in fails(
        capsys, "train", "reinforce", "--action-repeat=2"
    )
    assert "script (was 'reinforce'" in fails(capsys, "train", "ppo", f"--run-dir={run}")

    (run / "config.json").unlink()
    main(["train", "reinforce", *SMALL, "--steps=9"])
    assert config(run)["learning_rate"] == 0.01


@pytest.mark.parametrize(
    ("agent", "rate"), [("reinforce", 0.01), ("reinforce --learning-rate 0.03", 0.03)]
)
def test_new_seeds_of_a_comparison_take_their_siblings_values(agent, rate, tmp_path):
    flags = [*SMALL, "--learning-rate=0.01", "--steps=5"]
    main(["train", "reinforce", *flags, f"--run-dir={tmp_path / 'reinforce-0'}"])
    settings = compare.Settings(agents=(agent,), env="CartPole-v1", seeds=(7,), steps=5)
    ((folder, words),) = compare.commands(settings, tmp_path)[agent].items()
    main(["train", *map(str, words)])
    assert (config(folder)["learning_rate"], config(folder)["seed"]) == (rate, 7)
    assert (config(folder)["hidden_sizes"] == [2]) == (agent == "reinforce")


def test_a_plain_aup_run_refuses_a_penalty(tmp_path, capsys):
    words = ["train", "aup", "--plain", "--lambda-start=0.5", f"--run-dir={tmp_path}"]
    assert "--lambda-start would do nothing" in fails(capsys, *words)
