import json

import gymnasium as gym
import numpy as np
import pytest
from helpers import fails
from tfrl.experiments import mpc

import tfrl
from tfrl.cli.main import main
from tfrl.cli.mpc_presets import DEFAULTS, MUJOCO
from tfrl.envs import tasks
from tfrl.envs.make import make_for_planning


def resolved(env, tmp_path, **flags):
    return mpc.Settings(env=env, run_dir=tmp_path, **flags).resolved(env)


@pytest.mark.parametrize("preset", ["fast", "pets"])
@pytest.mark.parametrize("env", MUJOCO["fast"])
def test_each_preset_builds_its_agent(env, preset, tmp_path):
    assert MUJOCO[preset][env].keys() <= DEFAULTS.keys()
    agent = mpc.build_agent(resolved(env, tmp_path, preset=preset), make_for_planning(env))
    assert ("elites" in agent.initial_state(1)) == (preset == "fast")


def test_the_pets_preset_has_the_papers_sizes_and_a_flag_overrides_it(tmp_path):
    s = resolved("Reacher-v5", tmp_path, preset="pets", horizon=7)
    assert (s.num_models, s.hidden_sizes, s.n_particles) == (5, (200,) * 4, 20)
    assert (s.n_candidates, s.percent_elites, s.num_cem_iters, s.horizon) == (400, 0.1, 5, 7)


def test_a_run_keeps_the_preset_that_it_began_with(tmp_path):
    main(
        ["train", "mpc", "--env=Reacher-v5", "--steps=2", "--preset=pets", f"--run-dir={tmp_path}"]
    )
    assert json.loads((tmp_path / "config.json").read_text())["n_particles"] == 20
    assert resolved("Reacher-v5", tmp_path).n_particles == 20
    assert resolved("Reacher-v5", tmp_path / "new").preset == "fast"
    assert resolved("Reacher-v5", tmp_path / "new", start_from=tmp_path).preset == "pets"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--preset pets", "drop it for Pendulum-v1"),
        ("--temperature 2", "needs --planner mppi"),
        ("--guide True --discount 1", "below 1"),
        ("--tilt-penalty 1", "is for HalfCheetah"),
        ("--env Hopper-v5 --reward learned --tilt-penalty 1", "known reward"),
        ("--env CartPole-v1 --planner icem", "continuous actions only"),
        ("--model rnn --precision bfloat16", "plan in float32"),
    ],
)
def test_a_flag_that_cannot_apply_is_refused(flags, cause, tmp_path, capsys):
    assert cause in fails(capsys, "train", "mpc", *flags.split(), "--run-dir", tmp_path / "run")


def test_the_tilt_penalty_costs_the_squared_pitch():
    reward = tasks.Upright(lambda obs, action, next_obs: next_obs[:, 0], 5.0)
    assert reward(None, None, np.float32([[3, -2]])).numpy().tolist() == [3 - 20]


def test_hover_loses_one_thruster_and_changes_its_mass_in_mid_episode():
    env, pushes = gym.make("tfrl/Hover-v0"), []
    for thruster in np.eye(4, dtype=np.float32):
        env.reset(seed=0)
        changed, sizes = [], []
        for _ in range(41):
            env.unwrapped._position[:] = env.unwrapped._velocity[:] = 0
            obs, reward, *_, info = env.step(thruster)
            changed.append(info["changed"])
            sizes.append(np.linalg.norm(obs[2:] - [0, -0.5]))  # Less the fall of one step.
            assert reward == pytest.approx(-np.linalg.norm(obs[:2]))
        assert not any(changed[:20]) and changed[-1]
        pushes.append(sizes[-1] / sizes[0])
    failed, *others = sorted(pushes)
    assert failed == pytest.approx(0, abs=1e-6) and 0.5 <= others[0] <= 2
    assert others == pytest.approx([others[0]] * 3, rel=1e-4) and others[0] != pytest.approx(1)


@pytest.mark.slow
def test_the_fast_preset_learns_reacher(tmp_path):
    main(["train", "mpc", "--env=Reacher-v5", "--steps=1000", f"--run-dir={tmp_path}"])
    assert tfrl.evaluate(tfrl.load(tmp_path / "policy.pkl")).mean_return > -7  # At rest: -12.
