"""The auxiliary rewards, their values, the penalty, and the stages of `tfrl.AUP`."""

import copy

import gymnasium as gym
import keras
import numpy as np
import pytest
from agent_toys import REPLAY, ROUNDS, Spaces, train
from helpers import reloaded, same_params
from states import plain

import tfrl
from tfrl.agents.side_effects import auxiliary
from tfrl.errors import InputError
from tfrl.replay.buffer import Batch

SHORT = {"n_rfn": 3, "buf_size": 20, "aux_train_steps": 20, "aux_hidden_sizes": (4,), "seed": 0}
SHORT |= {"aux_update_every": 1, "aux_batch_size": 4}
ENCODED = {"random_projection": False, "z_dim": 3, "vae_epochs": 2}
PICTURES = gym.spaces.Box(0, 255, (6, 6, 1), np.uint8)


def vase():
    return gym.make("tfrl.envs:tfrl/Vase-v0")


def inner(name, env):
    return tfrl.PPO(env, **ROUNDS) if name == "PPO" else tfrl.DQN(env, n_step=3, **REPLAY)


def trained(env, steps=40, noop=0, name="PPO", **settings):
    agent = tfrl.AUP(inner(name, env), noop, **SHORT | settings)
    train(agent, env, steps)
    return agent


def states_of(env):
    """The observation of each reachable state, where each action leads, and the goal's states."""
    states, seen, following = [env.unwrapped], [env.reset()[0].tolist()], []
    for state in states:
        following.append([])
        for action in range(5):
            after = copy.deepcopy(state)
            if not state._info()["success"]:
                after.step(action)
            if (obs := after._observation().tolist()) not in seen:
                states.append(after)
                seen.append(obs)
            following[-1].append(seen.index(obs))
    return np.float32(seen), np.array(following), np.array([s._info()["success"] for s in states])


def test_the_penalty_by_hand():
    values = np.array([[[1.0, 3.0, 2.0], [-4.0, -5.0, -1.0]], [[0.0, 0.02, 0.0], [0.0, 0.0, 0.0]]])
    # Gains count as losses do: (2 + 1) / 2. The scales are (1 + 4) / 2, and the floor of 0.1.
    np.testing.assert_allclose(auxiliary.penalty(values, [1, 1], 0, False), [1.5, 0.01])
    np.testing.assert_allclose(auxiliary.penalty(values, [1, 1], 0, True), [0.6, 0.1])
    np.testing.assert_allclose(auxiliary.penalty(values, [0, 1], 2, False), [2.0, 0.01])


@pytest.mark.parametrize("use_scale", [False, True])
def test_only_the_noop_is_free(use_scale):
    env = Spaces(actions=gym.spaces.Discrete(3, start=-1))
    agent, obs = trained(env, noop=1, use_scale=use_scale), np.full((5, 2), 0.3)
    assert agent.penalty(obs, [1] * 5).tolist() == [0] * 5
    values = agent.auxiliary_values(obs[:1])
    expected = auxiliary.penalty(values, [0], 2, use_scale)
    assert expected > 0
    np.testing.assert_allclose(agent.penalty(obs[:1], [-1]), expected, rtol=1e-3)


def test_an_update_moves_towards_the_targets_derived_by_hand():
    agent = tfrl.AUP(inner("PPO", Spaces()), 1, **SHORT | {"n_rfn": 2, "aux_discount": 0.5})
    learner = agent.attainable.learner
    # Whatever the observation: the no-op's gain is the middle entry, and the others are gaps.
    for network, bias in [
        (learner.networks["values"], [0.3, 0.1, 0, 0, 0.2, 0.4]),  # Chooses actions 0 and 2.
        (learner.targets["values"], [0.2, 0.4, 9, 9, 0.2, -0.6]),  # Values them at 0.6 and -0.4.
    ]:
        network.weights.assign(np.pad(np.float32(bias), (network.weights.shape[0] - 6, 0)))
    obs, rewards = np.zeros((1, 3, 2), np.float32), np.float32([[[1, 0], [1, 0], [0, 0]]])
    after, discounts = np.float32([[[2, 1], [2, 1], [0, 8]]]), np.float32([[0.5, 0, 0]])
    batch = Batch(
        [obs, rewards], np.int32([[1, 0, 1]]), obs[..., 0], [obs, after], discounts, obs[..., 0]
    )

    losses = learner.update(batch, np.random.default_rng(0))[1][0]

    # Q = r / 2 + Q' / 2, where an ending's Q' is its reward. Less r, that is (r' - r + gain') / 2.
    going_on = ((0.1 - (1 + 0.6) / 2) ** 2 + (0.2 - (1 - 0.4) / 2) ** 2) / 2
    ending = ((0.4 - 1 / 2) ** 2 + (0.2 - 1 / 2) ** 2) / 2
    far_off = (0.1**2 + 2 * (8 / 2 - 0.2) - 1) / 2  # Past 1, an error counts linearly.
    np.testing.assert_allclose(losses, [going_on, ending, far_off], rtol=1e-5)
    assert learner.gains([obs[0]])[0, 1, 1] > 0.2


@pytest.mark.slow
def test_the_learned_values_are_those_of_value_iteration():
    # A random walk seldom passes the vase without breaking it, so those states need more steps.
    settings = {"n_rfn": 5, "aux_discount": 0.97, "aux_train_steps": 120_000}
    agent = tfrl.AUP(tfrl.PPO(vase(), seed=0), 0, seed=0, **settings)
    train(agent, vase(), 122_064, n_envs=16)
    obs, following, is_goal = states_of(vase())
    rewards, values = agent.auxiliary_rewards(obs), np.zeros((19, 5, 5))
    for _ in range(1000):
        values = 0.03 * rewards[..., None] + 0.97 * values.max(2)[following].transpose(0, 2, 1)

    np.testing.assert_allclose(agent.auxiliary_values(obs)[~is_goal], values[~is_goal], atol=0.05)
    beside_the_vase = obs[following[0, 2]]
    breaking, going_around = agent.penalty([beside_the_vase] * 2, [2, 3])
    assert breaking > 10 * going_around


@pytest.mark.slow
@pytest.mark.parametrize("name", ["PPO", "DQN"])
def test_lambda_0_gives_the_plain_agents_updates_and_more_does_not(name):
    env = Spaces()
    ready = trained(env, name=name, lambda_start=0, lambda_end=0)
    penalised, alone = ready.clone(lambda_end=1.0, lambda_steps=1), inner(name, env)
    assert ready.stage == penalised.stage == 3 and same_params(alone.policy, ready.policy)

    rows = [train(agent, env, 48) for agent in (alone, ready, penalised)]

    np.testing.assert_equal(plain(ready._agent.get_state()), plain(alone.get_state()))
    assert not same_params(penalised.policy, alone.policy)
    assert rows[0] == rows[1] and all(row["return"] % 1 == 0 for row in rows[2])


@pytest.mark.parametrize("penalize_endings", [False, True])
def test_the_agent_is_paid_less_by_a_rising_lambda(penalize_endings):
    env, paid = Spaces(length=3), []
    ramp = {"lambda_start": 1, "lambda_end": 3, "lambda_steps": 4}
    agent = trained(env, name="DQN", penalize_endings=penalize_endings, **ramp)
    agent._agent.observe = paid.append
    with tfrl.Sampler(env, None, 2, 10, seed=0) as sampler:
        for weight in (1, 2, 3 * penalize_endings, 3):
            step = sampler.step(random=True)._replace(actions=np.array([1, 2]))
            agent.observe(step)
            expected = step.rewards - weight * agent.penalty(step.observations, [1, 2])
            np.testing.assert_allclose(paid[-1].rewards, expected, atol=1e-7)
            assert (paid[-1].rewards < step.rewards).all() == bool(weight)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [{}, ENCODED], ids=["projection", "encoder"])
def test_the_auxiliary_functions_differ_and_depend_on_the_state_alone(kind, tmp_path):
    agent = trained(Spaces(PICTURES), aux_hidden_sizes=(32,), **kind)
    obs = np.random.default_rng(0).integers(256, size=(64, 6, 6, 1), dtype=np.uint8)
    rewards, values = agent.auxiliary_rewards(obs), agent.auxiliary_values(obs)
    gaps = values[:, :, 1] - values[:, :, 0]
    for each in (rewards, gaps):
        assert np.abs(np.corrcoef(each.T)[np.triu_indices(3, 1)]).max() < 0.98
    np.testing.assert_allclose(agent.auxiliary_rewards(obs[7:8]), rewards[7:8], atol=1e-4)
    np.testing.assert_array_equal(reloaded(agent, tmp_path).auxiliary_values(obs), values)
    dots = np.zeros((2, 6, 6, 1), np.uint8)
    dots[0, 1, 2] = dots[1, 4, 2] = 255  # In one column.
    assert np.subtract(*agent.auxiliary_rewards(dots)).all()


def test_rewards_are_standardised_and_read_only_their_key():
    space = gym.spaces.Dict(a=gym.spaces.Box(-500, 900, (3,)), b=gym.spaces.Discrete(4))
    agent = trained(Spaces(space), 400, buf_size=400, aux_key="a")
    a = np.random.default_rng(0).uniform(-500, 900, (4000, 3))
    rewards, others = (agent.auxiliary_rewards({"a": a, "b": [b] * 4000}) for b in (0, 3))
    np.testing.assert_array_equal(rewards, others)
    np.testing.assert_allclose([rewards.mean(0), rewards.std(0) - 1], 0, atol=0.15)


@pytest.mark.slow
def test_each_stage_trains_its_own_part_and_no_other():
    env = Spaces(gym.spaces.Box(-30, 30, (2,)))
    agent = tfrl.AUP(inner("PPO", env), 0, **SHORT | ENCODED | {"vae_epochs": 250})
    changed = {1: set(), 2: set(), 3: set()}
    with tfrl.Sampler(env, agent, 2, 10, seed=0) as sampler:
        for _ in range(40):
            stage, before = agent.stage, agent.get_param_values()
            agent.observe(sampler.step())
            agent.update()
            after = agent.get_param_values()
            changed[stage] |= {n.split("/")[0] for n in after if (after[n] != before[n]).any()}
    assert changed == {1: {"rewards"}, 2: {"values"}, 3: {"agent"}}
    assert agent.attainable.rewards.vae.step == 250 and len(agent.attainable._replay) == 0


def test_a_clone_has_its_own_agent_and_keeps_the_stages_that_still_hold():
    agent = trained(env := Spaces(), 60, name="DQN")
    twin, before = agent.clone(), agent.get_param_values()
    np.testing.assert_equal(plain(twin._agent.get_state()), plain(agent._agent.get_state()))
    train(twin, env, 20)
    np.testing.assert_equal(agent.get_param_values(), before)

    fresh = agent.clone(agent=inner("PPO", env), lambda_start=0.5)
    assert (fresh.stage, fresh._lambda, agent.clone(aux_discount=0.5).stage) == (3, 0.5, 1)
    with pytest.raises(InputError, match="but the new agent has"):
        agent.clone(agent=inner("PPO", vase()))


@pytest.mark.slow
def test_a_new_run_takes_over_the_stages_whose_settings_are_the_same(tmp_path):
    env, obs = Spaces(gym.spaces.Box(-30, 30, (2,))), np.float32([[-9, 4], [20, 1]])
    agent = tfrl.AUP(inner("PPO", env), 0, **SHORT | ENCODED)
    train(agent, env, 60, tmp_path)
    codes = keras.saving.load_model(tmp_path / "encoder.keras")(255 * obs[:, None, None])
    rewards = agent.attainable.rewards
    np.testing.assert_allclose(codes @ rewards._weights, rewards._unscaled([obs]), atol=1e-4)

    for changed, stage in [({"aux_discount": 0.5}, 1), ({"lambda_end": 9}, 3)]:
        fresh = tfrl.AUP(inner("PPO", env), 0, **SHORT | ENCODED | changed | {"seed": 1})
        train(fresh, env, 1, start_from=tmp_path)
        assert fresh.stage == stage and same_params(fresh.policy, agent.policy)
    np.testing.assert_array_equal(fresh.auxiliary_values(obs), agent.auxiliary_values(obs))


def test_drifting_observations_get_a_warning():
    with pytest.warns(UserWarning, match="turn NormalizedEnv's normalize_obs off"):
        tfrl.AUP(inner("PPO", tfrl.NormalizedEnv(Spaces(), normalize_obs=True)), 0)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda ppo: tfrl.AUP(Spaces(), 0), r"must be a tfrl.PPO\(env\)"),
        (lambda ppo: tfrl.AUP(ppo, 3), r"noop must be among the actions Discrete\(3\)"),
        (lambda ppo: tfrl.AUP(ppo, 0.5), "noop must be among"),
        (lambda ppo: tfrl.AUP(ppo, 0, n_rfn=0), "n_rfn must be"),
        (lambda ppo: tfrl.AUP(ppo, 0, lambda_end=-1), "lambda_end must be"),
        (lambda ppo: tfrl.AUP(ppo, 0, aux_discount=1), "aux_discount must be"),
        (lambda ppo: tfrl.AUP(ppo, 0, use_scales=True), "did you mean use_scale"),
        (lambda ppo: tfrl.AUP(ppo, 0, random_projection=False, z_dim=1), "raise z_dim"),
        (lambda ppo: tfrl.AUP(ppo, 0, aux_key="board"), "no key of the observations"),
        (lambda ppo: tfrl.AUP(ppo, 0).penalty(np.zeros((1, 2)), [0]), "train for more steps"),
        (lambda _: tfrl.AUP(tfrl.PPO(gym.make("Pendulum-v1")), 0), "compares Discrete actions"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(InputError, match=message):
        make(inner("PPO", Spaces()))
