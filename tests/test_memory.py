"""Settings that are too large for the memory are refused before they are allocated."""

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from agent_toys import REPLAY, Spaces, train
from helpers import fails, same_params
from stored_files import STORED

import tfrl
from tfrl import memory
from tfrl.replay.frames import FrameStore
from tfrl.replay.ring import Ring

HUGE = 10**13


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("mpc --hidden-sizes 9999999 9999999", "hidden_sizes"),
        (f"mpc --model=rnn --hidden-sizes={10**7}", "hidden_sizes"),
        (f"mpc --num-models={HUGE}", "num_models"),
        (f"mpc --batch-size={HUGE}", "batch_size"),
        (f"mpc --n-candidates={HUGE}", "n_candidates"),
        (f"mpc --n-particles={HUGE}", "n_particles"),
        (f"mpc --horizon={HUGE}", "horizon"),
        (f"mpc --planner=mppi --n-candidates=2 --horizon={10**7}", "horizon"),
        (f"dqn --hidden-sizes={HUGE}", "layer sizes"),
        (f"dqn --batch-size={HUGE}", "batch_size"),
        (f"dqn --updates={HUGE}", "updates"),
        (f"dqn --buffer-size={HUGE} --prioritized", "buffer_size"),
        (f"sac --buffer-size={HUGE} --steps={HUGE}", "buffer_size"),
        (f"ppo --n-envs={HUGE} --steps={HUGE}", "n_envs"),
        (f"ppo --rollout-steps={HUGE} --steps={HUGE}", "rollout_steps"),
        (f"ppo --epochs={HUGE}", "epochs"),
        (f"goals --batch-size={HUGE}", "batch_size"),
        (f"skills --batch-size={HUGE}", "batch_size"),
        (f"skills --method=diayn --skill-n={10**7}", "skill_n"),
        (f"explore --method=nec --nec-neighbours={HUGE} --dnd-size={HUGE}", "nec_neighbours"),
        (f"explore --size={10**7}", "size"),
        (f"mpc --hidden-sizes={10**5} --batch-size={10**7}", "batch_size"),
        (f"rl2 --memory-size={10**7}", "layer sizes"),
        (f"goals --hidden-sizes={HUGE}", "layer sizes"),
        (f"hdqn --batch-size={HUGE}", "batch_size"),
        (f"aup --aux-batch-size={HUGE}", "aux_batch_size"),
        (f"vae --latent-dim={HUGE}", "latent_dim"),
        (f"vae --batch-size={HUGE}", "batch_size"),
        ("pixel_mpc --img-size 9999999 9999999", "img_size"),
    ],
)
def test_a_script_names_the_setting_and_makes_no_folder(flags, named, tmp_path, capsys):
    message = fails(capsys, "train", *flags.split(), "--run-dir", tmp_path / "run")
    assert "GB of memory" in message and named in message
    assert not (tmp_path / "run").exists()


def test_a_large_buffer_that_the_run_never_fills_is_allowed():
    env = Spaces()
    assert len(train(tfrl.DQN(env, buffer_size=HUGE, **REPLAY | {"random_steps": 99}), env, 5)) == 1


def test_a_snapshot_opens_on_a_machine_that_could_not_train_it(pendulum, tmp_path, monkeypatch):
    tfrl.save(model := tfrl.MLPDynamics(pendulum), tmp_path / "model.pkl")
    monkeypatch.setenv("TFRL_MEMORY_GB", "0.001")
    monkeypatch.setattr(memory, "limit", memory.limit.__wrapped__)
    with pytest.raises(ValueError, match="TFRL_MEMORY_GB"):
        tfrl.MLPDynamics(pendulum)
    assert same_params(tfrl.load(tmp_path / "model.pkl"), model)


def test_too_many_steps_or_plans_at_once_are_refused(pendulum, monkeypatch):
    with pytest.raises(ValueError, match="max_path_length"):
        tfrl.Sampler(pendulum, None, 1, HUGE).obtain_samples(random=True)
    monkeypatch.setattr(memory, "limit", lambda: 1e6)
    policy = tfrl.MPCController(pendulum, lambda obs, action: obs)
    with pytest.raises(ValueError, match="102,400 plans of 10 steps"):
        policy.get_actions(np.zeros((100, 3)))


def test_stores_stop_growing_at_the_limit_and_keep_what_they_hold(monkeypatch):
    monkeypatch.setattr(memory, "limit", lambda: 4e6)
    ring = Ring({"x": ((1000,), np.float32)}, None)
    ring.add(x=np.ones((1000, 1000)))
    with pytest.raises(ValueError, match="1,001 steps"):
        ring.add(x=np.ones((1, 1000)))
    assert len(ring) == 1000

    frames, space = FrameStore((500, 500), np.uint8, (0, 1)), gym.spaces.Box(0, 255, (40, 500, 500))
    with pytest.raises(ValueError, match="frames"):
        frames.add(space.sample().astype(np.uint8))


def test_the_policy_that_a_run_saves_again_and_again_compiles_nothing(pendulum):
    traces = []
    policy = tfrl.MPCController(
        pendulum, lambda obs, action: obs, reward_fn=lambda obs, *_: traces.append(1) or obs[:, 0]
    )
    tfrl.MPCAgent(policy).policy_snapshot()
    assert traces == [1]


@pytest.mark.parametrize("run", ["run", "pixel-run", "dqn-run", "goals-run", "aup-run"])
def test_that_policy_makes_no_variable_of_a_new_name(run):
    """TensorFlow would keep a kernel for each."""
    agent, names = tfrl.load(STORED / run / "checkpoint.pkl")["agent"], []

    def note(make, **options):
        names[-1].add((variable := make(**options)).name)
        return variable

    with tf.variable_creator_scope(note):
        for _ in range(2):
            names.append(set())
            agent.policy_snapshot()
    assert names[0] and names[0] == names[1]


@pytest.fixture
def map_limit(monkeypatch, tmp_path):
    """A file that stands for Linux's limit, in a process that uses 5,000 memory maps."""
    (tmp_path / "maps").write_text("a map\n" * 5000)
    monkeypatch.setattr(memory, "_MAPS", tmp_path / "maps")
    monkeypatch.setattr(memory, "_MAPS_LIMIT", tmp_path / "limit")
    return tmp_path / "limit"


def test_without_memory_maps_to_spare_only_new_programs_are_refused(map_limit, pendulum, tmp_path):
    policy = tfrl.MPCController(pendulum, lambda obs, action: obs, n_candidates=2)
    action = policy.get_actions(np.zeros((1, 3)))[0]  # The system names no limit so far.
    map_limit.write_text("5999\n")
    refusal = "^no room for another compiled program.*new process.*5,000 of 5,999"
    with pytest.raises(ValueError, match=refusal):
        policy.get_actions(np.zeros((2, 3)))
    with pytest.raises(ValueError, match=refusal):
        tfrl.MPCController(pendulum, lambda obs, action: obs)
    assert policy.get_actions(np.zeros((1, 3)))[0].shape == action.shape
    tfrl.save(policy, tmp_path / "policy.pkl")
    loaded = tfrl.load(tmp_path / "policy.pkl")
    map_limit.write_text("6000\n")
    np.testing.assert_array_equal(*(x.get_actions(np.zeros((2, 3)))[0] for x in (policy, loaded)))


def test_a_run_that_is_refused_a_program_goes_on_when_there_is_room(map_limit, pendulum, tmp_path):
    def run(name):
        agent = tfrl.SAC(pendulum, hidden_sizes=(8,), batch_size=8, random_steps=10, seed=0)
        tfrl.train(agent, pendulum, 20, run_dir=tmp_path / name, seed=0, progress=False)
        return agent

    map_limit.write_text("5000\n")
    with pytest.raises(ValueError, match="no room for another compiled program"):
        run("refused")
    map_limit.write_text("65530\n")
    assert same_params(run("refused"), run("straight"))
