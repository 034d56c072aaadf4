import json

import gymnasium as gym
import numpy as np
import pytest
from helpers import fails
from tfrl.experiments import mpc

import tfrl
from tfrl import script
from tfrl.cli.main import main
from tfrl.envs.known import tasks
from tfrl.script.presets import BY_NAME, DEFAULTS
from tfrl.training.run.run_folder import RunFolder


def resolved(env, tmp_path, **flags):
    return mpc.Settings(env=env, run_dir=tmp_path, **flags).resolved()


def agent_of(s):
    return mpc.build_agent(s, script.make_env(s, s.env, "vector"))


@pytest.mark.parametrize("preset", ["fast", "pets"])
@pytest.mark.parametrize("env", BY_NAME["pets"])
def test_each_preset_builds_its_agent(env, preset, tmp_path):
    assert BY_NAME[preset][env].keys() <= DEFAULTS.keys()
    agent = agent_of(resolved(env, tmp_path, preset=preset))
    assert ("elites" in agent.initial_state(1)) == (preset == "fast")


def test_the_pets_preset_has_the_papers_sizes_and_a_flag_overrides_it(tmp_path):
    s = resolved("Reacher-v5", tmp_path, preset="pets", horizon=7)
    assert (s.num_models, s.hidden_sizes, s.n_particles) == (5, (200,) * 4, 20)
    assert (s.n_candidates, s.percent_elites, s.num_cem_iters, s.horizon) == (400, 0.1, 5, 7)


@pytest.mark.parametrize(("preset", "share"), [("fast", 0.5), ("plain", 0)])
def test_pendulums_guide_takes_steps_under_the_fast_preset_only(preset, share, tmp_path):
    s = resolved("Pendulum-v1", tmp_path, preset=preset, guide=True)
    assert agent_of(s)._guide_share == share


def test_a_run_keeps_the_preset_that_it_began_with(tmp_path):
    main(
        ["train", "mpc", "--env=Reacher-v5", "--steps=2", "--preset=pets", f"--run-dir={tmp_path}"]
    )
    assert json.loads((tmp_path / "config.json").read_text())["n_particles"] == 20
    assert resolved("Reacher-v5", tmp_path).n_particles == 20
    assert resolved("Reacher-v5", tmp_path / "new").preset == "fast"
    assert resolved("Reacher-v5", tmp_path / "new", start_from=tmp_path).preset == "pets"


def test_a_plain_pendulum_run_goes_on_without_the_flag(tmp_path):
    command = ["train", "mpc", f"--run-dir={tmp_path}"]
    main([*command, "--steps=2", "--preset=plain"])
    main([*command, "--steps=4"])
    config = json.loads((tmp_path / "config.json").read_text())
    assert (config["steps"], config["preset"], config["learning_rate"]) == (4, "plain", 3e-3)
    assert resolved("Pendulum-v1", tmp_path / "new").learning_rate == 1e-2
    for flag, preset in [(None, "plain"), ("fast", "fast")]:
        child = resolved("Pendulum-v1", tmp_path / "new", start_from=tmp_path, preset=flag)
        assert child.preset == preset
    assert resolved("CartPole-v1", tmp_path / "new", preset="fast").preset == "plain"
    for flags, count in [({"model": "mlp"}, 64), ({}, 32), ({"planner": "shooting"}, 512)]:
        assert resolved("Pendulum-v1", tmp_path / "new", **flags).n_candidates == count


@pytest.mark.slow
def test_compare_gives_new_seeds_the_preset_of_the_stored_ones(tmp_path):
    stem = tmp_path / "mpc"
    main(["train", "mpc", "--steps=200", "--preset=plain", "--seed=1", f"--run-dir={stem}-1"])
    flags = ["--steps=200", f"--run-dir={tmp_path}", "--agents", "mpc", "--seeds", "0", "1"]
    main(["train", "compare", *flags])
    assert RunFolder(f"{stem}-0").read_config()["preset"] == "plain"
    assert (tmp_path / "compare.png").exists()


@pytest.mark.slow
def test_compare_refuses_to_pool_runs_of_several_presets(tmp_path, capsys):
    for seed, preset in enumerate(["fast", "plain"]):
        flags = [f"--preset={preset}", f"--seed={seed}", f"--run-dir={tmp_path}/mpc-{seed}"]
        main(["train", "mpc", "--steps=200", *flags])
    flags = ["--steps=200", f"--run-dir={tmp_path}", "--agents", "mpc", "--seeds", "0", "1"]
    assert "several settings" in fails(capsys, "train", "compare", *flags)
    assert not (tmp_path / "compare.png").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--preset pets", "drop it for Pendulum-v1"),
        ("--temperature 2", "needs --planner mppi"),
        ("--guide True --discount 1", "below 1"),
        ("--guide-share 0.5", "needs --guide True"),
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
