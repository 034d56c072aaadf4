"""The scripts `goals`, `skills`, `hdqn` and `snn_hrl`, and what their runs hold."""

import json
import pickle

import numpy as np
import pytest
from agent_toys import train
from goal_toys import small, walk
from helpers import fails, same_params
from states import plain

import tfrl
from tfrl.cli.main import main
from tfrl.training.reports import trails

SMALL = "--hidden-sizes 4 --max-path-length=6 --eval-every=30 --eval-episodes=2 --batch-size=4"
REPLAY = "--n-envs=2 --random-steps=8 --update-every=4 --updates=1 --buffer-size=40"
ROUNDS = "--n-envs=2 --rollout-steps=10 --epochs=1"
LEVELS = "--hi-skip=4 --rollout-steps-lo=20 --maze-type=corridor_1"
EDL = f"skills {ROUNDS} --skill-n=3 --discover-updates=1"
COMMANDS = {
    "rivalry": f"goals {ROUNDS} --curiosity=icm",
    "hdqn": f"hdqn {REPLAY} --meta-controllers=2 --n-step-lo=2",
    "edl": f"{EDL} --oracle=False --explore-steps=20",
    "edl-later": f"{EDL} --oracle=False --explore-steps=70",
    "edl-oracle": EDL,
    "hindsight": f"goals --agent=ddpg {REPLAY} --maze-type=room_2 --prioritized",
    "ddpg-rivalry": f"goals --agent=ddpg {REPLAY} --reward=rivalry --shaping=dense --n-step=2",
    "robotics": f"goals --env=PointMaze_UMaze-v3 {REPLAY}",
    "hierarchical-ppo": f"goals --agent=hierarchical-ppo {ROUNDS} {LEVELS} --n-parallel=2",
    "hierarchical-ddpg": f"goals --agent=hierarchical-ddpg {REPLAY} {LEVELS} --curiosity=rnd",
    "diayn": f"skills --method=diayn {REPLAY} --env=Pendulum-v1",
    "smm": f"skills --method=smm {REPLAY}",
    "snn_hrl": f"snn_hrl {REPLAY} --pretrain-steps=20",
    "snn_hrl-later": f"snn_hrl {REPLAY} --pretrain-steps=70",
}
QUICK = ("hindsight",)


def run(name, folder, steps, *more):
    words = [*COMMANDS[name].split(), *SMALL.split(), *more]
    main(["train", *words, f"--steps={steps}", f"--run-dir={folder}"])


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n not in QUICK)) for n in COMMANDS]
)
def test_a_resumed_run_equals_an_unbroken_one(name, tmp_path, capsys):
    a, b = tmp_path / "a", tmp_path / "b"
    run(name, a, 140)
    run(name, b, 64)  # In the middle of the second of two siblings.
    run(name, b, 140)

    states = [plain(tfrl.load(each / "checkpoint.pkl")["agent"].get_state()) for each in (a, b)]
    np.testing.assert_equal(*states)
    for file in ("progress.csv", "evaluations.csv", "trails.png"):
        assert (a / file).read_bytes() == (b / file).read_bytes()
    capsys.readouterr()
    main(["evaluate", str(b), "--episodes=3", "--json"])
    found = json.loads(capsys.readouterr().out)
    policy = pickle.loads((a / "policy.pkl").read_bytes())
    expected = tfrl.evaluate(policy, episodes=3, max_path_length=6)
    assert (found["returns"], found.get("success_rate")) == (
        expected.returns,
        expected.success_rate,
    )
    export = ["export", str(a), "--format=keras", f"--out={tmp_path}/p.keras"]
    if type(policy).__name__ == "NetworkPolicy":
        main(export)
    else:
        assert "no single network to export" in fails(capsys, *export)


@pytest.mark.parametrize("name", ["HDQN", "SkillSAC"])
def test_weights_pass_to_a_new_run_and_to_a_clone(name, tmp_path):
    agent, env = small(name)
    train(agent, env, 30, tmp_path)
    assert same_params(agent.clone(learning_rate=0.5), agent)
    for source, is_whole in [(tmp_path, True), (tmp_path / "policy.pkl", name == "HDQN")]:
        fresh = small(name, seed=1)[0]
        train(fresh, env, 1, start_from=source)
        assert same_params(fresh.policy, agent.policy) and same_params(fresh, agent) == is_whole


def test_a_trail_holds_the_achieved_goals_or_the_cells_and_any_skill():
    path = walk([(0, 0), (1, 2), (3, 4)]) | {"env_infos": {}}
    assert trails.trail(path).tolist() == [[1, 2, -1], [3, 4, -1]]
    path |= {"env_infos": {"cell": np.array([[1, 5], [2, 5]])}, "agent_infos": {"skill": [7, 8]}}
    assert trails.trail(path).tolist() == [[5, -1, 7], [5, -2, 8]]


def test_flags_that_do_not_fit_are_refused(capsys):
    assert "one of ppo, ddpg" in fails(capsys, "train", "goals", "--agent=her")
    assert "needs a Dict" in fails(capsys, "train", "goals", "--env=Pendulum-v1")
    assert "as in umaze_3" in fails(capsys, "train", "goals", "--maze-type=u")
    other = ["train", "skills", "--env=Pendulum-v1"]
    assert "--maze-type is for" in fails(capsys, *other, "--maze-type=room_2")
    assert "leave --oracle out" in fails(capsys, *other, "--oracle=True")
    assert "has a bonus already" in fails(capsys, "train", "explore", "--curiosity=icm")
