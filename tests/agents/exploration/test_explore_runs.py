"""The script `explore`, and what its runs hold."""

import json
import pickle

import gymnasium as gym
import numpy as np
import pytest
from agent_toys import REPLAY, train
from helpers import fails
from states import plain
from tfrl.experiments import explore

import tfrl
from tfrl.cli.main import main

SMALL = (
    "--hidden-sizes 4 --max-path-length=12 --eval-every=30 --random-steps=8 --batch-size=4 "
    "--update-every=4 --updates=1 --buffer-size=40"
)
FLAGS = {
    "count": "--size=3 --n-envs=2 --prioritized --stale-limit=1",
    "dqn": "--env=tfrl/Chain-v0",
    "reward": "--size=2 --convolve",
    "optimism": "--size=2 --ucb",
    "epsilon": "--observation=vector --density=cts",
    "prioritized": "--size=2 --stale-limit=2 --count-td-scaler=1",
    "bonus-replay": "--size=3 --capacity=5 --threshold=0.1",
    "set-replay": "--size=3 --per-key=2",
    "options": "--env=tfrl/FourRooms-v0 --n-envs=2 --n-step=2 --beta=0.1",
    "nec": "--env=tfrl/Room-v0 --size=5 --dnd-size=4 --n-step=3 --nec-neighbours=2 --beta=1",
    "model": "--size=2 --lookahead-depth=3 --model-save-image=20",
    "goal": "--size=3 --goal-state-interval=9 --goal-iters=2 --goal-state-threshold=0.05",
    "sac": "--optimism=1 --epsilon-scaler=0.5",
}
QUICK = ("count",)


def run(method, folder, steps):
    words = [f"--method={method}", *SMALL.split(), *FLAGS[method].split()]
    main(["train", "explore", *words, f"--steps={steps}", f"--run-dir={folder}"])


@pytest.mark.parametrize(
    "method",
    [pytest.param(m, marks=[pytest.mark.slow] * (m not in QUICK)) for m in explore.METHODS],
)
def test_a_resumed_run_keeps_counts_priorities_and_dictionaries(method, tmp_path, capsys):
    a, b = tmp_path / "a", tmp_path / "b"
    run(method, a, 90)
    run(method, b, 50)
    run(method, b, 90)

    states = [plain(tfrl.load(each / "checkpoint.pkl")["agent"].get_state()) for each in (a, b)]
    np.testing.assert_equal(*states)
    for file in ("progress.csv", "evaluations.csv", "visits.png"):
        assert (a / file).read_bytes() == (b / file).read_bytes()
    pictures = [sorted(p.relative_to(each) for p in each.rglob("*.png")) for each in (a, b)]
    assert pictures[0] == pictures[1]
    capsys.readouterr()
    main(["evaluate", str(b), "--episodes=1", "--json"])
    found = json.loads(capsys.readouterr().out)["returns"]
    policy = pickle.loads((a / "policy.pkl").read_bytes())
    assert found == tfrl.evaluate(policy, episodes=1, max_path_length=12).returns
    export = ["export", str(a), "--format=keras", f"--out={tmp_path}/p.keras"]
    if method in ("nec", "options"):
        assert "no network to export" in fails(capsys, *export)
    else:
        main(export)


def test_a_run_with_another_bonus_is_refused(tmp_path):
    env = gym.make("tfrl/Routing-v0")
    train(tfrl.DQNTeam(env, bonus=tfrl.CountBonus(epsilon_scaler=1), **REPLAY), env, 8, tmp_path)
    assert list(tmp_path.glob("member-*/visits.png"))
    for bonus in (None, tfrl.CountBonus(beta=1)):
        with pytest.raises(ValueError, match=r"other settings: policy\.bonus"):
            train(tfrl.DQNTeam(env, bonus=bonus, **REPLAY), env, 9, tmp_path)


@pytest.mark.parametrize("observation", ["image", "vector"])
def test_the_script_counts_each_cell_of_a_long_chain_apart(observation, tmp_path):
    flags = ["--env=tfrl/Chain-v0", "--size=300", f"--observation={observation}", "--steps=1"]
    main(["train", "explore", *flags, f"--run-dir={tmp_path}"])
    agent = tfrl.load(tmp_path / "checkpoint.pkl")["agent"]
    seen = [agent.policy.env_info.make().unwrapped.observation_at((0, i)) for i in range(300)]
    assert len(np.unique(agent._counts.symbols([np.array(seen)]), axis=0)) == 300


def test_flags_that_do_not_fit_are_refused(capsys):
    assert "one of count, dqn" in fails(capsys, "train", "explore", "--method=rnd")
    assert "leave it out" in fails(capsys, "train", "explore", "--env=CartPole-v1", "--size=3")
    assert "size must be" in fails(capsys, "train", "explore", "--size=1")


@pytest.mark.slow
def test_the_count_bonus_finds_the_end_of_a_chain_where_epsilon_greedy_does_not(tmp_path):
    goals = {}
    for method in ("count", "dqn"):
        folder, flags = tmp_path / method, ["--env=tfrl/Chain-v0", "--size=30", "--steps=8000"]
        main(["train", "explore", f"--method={method}", *flags, f"--run-dir={folder}"])
        goals[method] = sum(
            row["success"] for row in tfrl.load(folder / "checkpoint.pkl")["progress"]
        )
    assert goals["count"] > 10 and not goals["dqn"]


@pytest.mark.slow
def test_model_dqn_settles_on_a_short_way_in_a_room_that_its_model_cannot_predict(tmp_path):
    flags = ["--env=tfrl/Room-v0", "--size=20", "--steps=30000", "--seed=106"]
    main(["train", "explore", "--method=model", *flags, f"--run-dir={tmp_path}"])
    lengths = [row["length"] for row in tfrl.load(tmp_path / "checkpoint.pkl")["progress"]]
    assert np.median(lengths[-20:]) < 70  # The shortest way takes 34 steps.
