"""Each update against the gradient of its loss, written out in NumPy and taken by differences."""

import gymnasium as gym
import numpy as np
import pytest
from agent_toys import Spaces
from learner_checks import (
    BOX,
    DISCOUNTS,
    INDICES,
    NEXT_OBS,
    OBS,
    PLAIN,
    RATE,
    REWARDS,
    RNG,
    ROWS,
    TAU,
    VECTORS,
    WEIGHTS,
    check,
    descended,
    forward,
    log_softmax,
    scrambled,
)

import tfrl
from tfrl.replay.buffer import Batch


def update(agent, actions):
    columns = ([OBS[None]], actions[None], REWARDS[None], [NEXT_OBS[None]])
    batch = Batch(*columns, DISCOUNTS[None], WEIGHTS[None])
    return agent.learner.update(batch, np.random.default_rng(7))


@pytest.mark.parametrize(
    ("double", "target", "dueling"),
    [(True, "soft", True), (False, "soft", False), (True, "hard", False), (True, "none", False)],
)
def test_dqn(double, target, dueling):
    options = {"double": double, "target": target, "dueling": dueling, "huber": False}
    agent = tfrl.DQN(Spaces(), tau=TAU, target_every=2, **options, **PLAIN)
    old, learner = scrambled(agent), agent.learner

    def q(weights, obs):
        x = forward(agent, "policy", "policy")(weights, obs)
        return x[:, :1] + x[:, 1:] - x[:, 1:].mean(1, keepdims=True) if dueling else x

    judged = q(old.get("target policy", old["policy"]), NEXT_OBS)
    picks = (q(old["policy"], NEXT_OBS) if double else judged).argmax(1)
    y = REWARDS + DISCOUNTS * judged[ROWS, picks]
    new = descended(lambda w: np.mean(WEIGHTS * (q(w, OBS)[ROWS, INDICES] - y) ** 2), old["policy"])

    _, errors = update(agent, INDICES)

    check(learner.networks["policy"], new)
    np.testing.assert_allclose(errors[0], q(old["policy"], OBS)[ROWS, INDICES] - y, atol=1e-5)
    np.testing.assert_allclose(agent.policy.get_actions(OBS)[1]["q_values"], q(new, OBS), atol=1e-4)
    if target == "soft":
        check(learner.targets["policy"], (1 - TAU) * old["target policy"] + TAU * new)
    elif target == "hard":
        check(learner.targets["policy"], old["target policy"])
        update(agent, INDICES)
        check(learner.targets["policy"], learner.networks["policy"].weights.numpy())


def test_ddpg():
    agent = tfrl.DDPG(Spaces(actions=BOX), tau=TAU, **PLAIN)
    old, learner = scrambled(agent), agent.learner
    actor, q = forward(agent, "policy", "policy"), forward(agent, "critic", "q0")

    next_actions = np.tanh(actor(old["target policy"], NEXT_OBS))
    y = REWARDS + DISCOUNTS * q(old["target critic"], NEXT_OBS, next_actions)[:, 0]
    critic = descended(
        lambda w: np.mean(WEIGHTS * (q(w, OBS, VECTORS)[:, 0] - y) ** 2), old["critic"]
    )
    policy = descended(lambda w: -q(critic, OBS, np.tanh(actor(w, OBS))).mean(), old["policy"])

    update(agent, VECTORS)

    for name, new in {"critic": critic, "policy": policy}.items():
        check(learner.networks[name], new)
        check(learner.targets[name], (1 - TAU) * old[f"target {name}"] + TAU * new)


@pytest.mark.parametrize("discrete", [False, True], ids=["SAC", "DiscreteSAC"])
def test_soft_actor_critic(discrete):
    agent_type, env = (tfrl.DiscreteSAC, Spaces()) if discrete else (tfrl.SAC, Spaces(actions=BOX))
    agent = agent_type(env, tau=TAU, temperature=0.3, **PLAIN)
    old, learner = scrambled(agent), agent.learner
    actor, towers = (
        forward(agent, "policy", "policy"),
        [forward(agent, "critic", f"q{i}") for i in (0, 1)],
    )
    now, then = np.random.default_rng(7).standard_normal((4, 2, 3), np.float32).swapaxes(0, 1)

    def soft(policy, critic, obs, noise):
        """The soft value and the entropy."""
        if discrete:
            log_probs = log_softmax(actor(policy, obs))
            entropy = -(np.exp(log_probs) * log_probs).sum(1)
            values = (np.exp(log_probs) * np.minimum(*(q(critic, obs) for q in towers))).sum(1)
        else:
            mean, log_std = np.split(actor(policy, obs), 2, axis=1)
            log_std = log_std.clip(-20, 2)
            actions = np.tanh(mean + np.exp(log_std) * noise)
            entropy = (noise**2 / 2 + log_std + np.log(np.sqrt(2 * np.pi) * (1 - actions**2))).sum(
                1
            )
            values = np.minimum(*(q(critic, obs, actions)[:, 0] for q in towers))
        return values + 0.3 * entropy, entropy.mean()

    def critic_loss(w):
        taken = [q(w, OBS)[ROWS, INDICES] if discrete else q(w, OBS, VECTORS)[:, 0] for q in towers]
        return np.mean(WEIGHTS * (taken - y) ** 2)

    y = REWARDS + DISCOUNTS * soft(old["policy"], old["target critic"], NEXT_OBS, then)[0]
    critic = descended(critic_loss, old["critic"])
    policy = descended(lambda w: -soft(w, critic, OBS, now)[0].mean(), old["policy"])

    metrics, _ = update(agent, INDICES if discrete else VECTORS)

    check(learner.networks["critic"], critic)
    check(learner.networks["policy"], policy)
    check(learner.targets["critic"], (1 - TAU) * old["target critic"] + TAU * critic)
    assert metrics["entropy"] == pytest.approx(soft(old["policy"], critic, OBS, now)[1], abs=1e-4)


@pytest.mark.parametrize(("share", "sign"), [(0.1, -1), (0.999, 1)])
def test_the_temperature_moves_against_the_surplus_of_entropy(share, sign):
    agent = tfrl.DiscreteSAC(Spaces(), entropy_share=share, temperature=1.0, **PLAIN)
    scrambled(agent)
    update(agent, INDICES)
    # Adam's first step is its learning rate.
    assert agent.get_param_values()["log_temperature/weights"] == pytest.approx(
        sign * RATE, abs=1e-3
    )


def test_many_updates_in_one_call_equal_as_many_calls():
    one, many = (tfrl.DDPG(Spaces(actions=BOX), hidden_sizes=(4,), seed=0) for _ in range(2))
    for _ in range(3):
        update(one, VECTORS)
    columns = [np.stack([x] * 3) for x in (OBS, VECTORS, REWARDS, NEXT_OBS, DISCOUNTS, WEIGHTS)]
    many.learner.update(Batch([columns[0]], *columns[1:3], [columns[3]], *columns[4:]), RNG)
    for name, network in many.learner.networks.items():
        check(network, one.learner.networks[name].weights.numpy())


def collect(agent, env, steps, copies=1):
    with tfrl.Sampler(env, agent, copies, 100, seed=0) as sampler:
        taken = []
        for _ in range(steps):
            taken.append(sampler.step())
            agent.observe(taken[-1])
    return [np.array(column) for column in zip(*(step[:4] for step in taken), strict=True)]


def test_ppo_over_two_epochs():
    env = gym.wrappers.TimeLimit(Spaces(length=99), 3)
    options = {"rollout_steps": 8, "batch_size": 8, "epochs": 2, "clip": 0.02, "gae_lambda": 0.5}
    options |= {"discount": 0.5, "entropy_weight": 0.1, "normalize_rewards": False}
    agent = tfrl.PPO(env, **options, **PLAIN)
    old = scrambled(agent)["policy"]
    actor, critic = forward(agent, "policy", "policy"), forward(agent, "policy", "value")
    obs, actions, rewards, next_obs = collect(agent, env, 4, copies=2)

    gains = rewards + 0.5 * critic(old, next_obs)[..., 0] - critic(old, obs)[..., 0]
    gains[1] += gains[2] / 4  # The third step is the last of an episode.
    gains[0] += gains[1] / 4
    targets, gains = gains + critic(old, obs)[..., 0], (gains - gains.mean()) / gains.std()

    def ratios(w):
        change = log_softmax(actor(w, obs)) - log_softmax(actor(old, obs))
        return np.exp(np.take_along_axis(change, actions[..., None], -1)[..., 0])

    def loss(w):
        log_probs = log_softmax(actor(w, obs))
        gain = np.minimum(ratios(w) * gains, np.clip(ratios(w), 0.98, 1.02) * gains)
        entropy = -(np.exp(log_probs) * log_probs).sum(-1)
        return np.mean(-gain - 0.1 * entropy + 0.5 * (critic(w, obs)[..., 0] - targets) ** 2)

    agent.update()

    assert np.abs(ratios(descended(loss, old)) - 1).max() > 0.02  # So the second epoch clips.
    check(agent.policy.network, descended(loss, descended(loss, old)))


@pytest.mark.parametrize("reward_to_go", [False, True])
def test_reinforce_updates_once_for_each_episode(reward_to_go):
    env, options = Spaces(length=3), {"reward_to_go": reward_to_go, "normalize_advantages": False}
    agent = tfrl.REINFORCE(env, discount=0.5, rollout_steps=1, **options, **PLAIN)
    old, actor = scrambled(agent)["policy"], forward(agent, "policy", "policy")
    collect(agent, env, 2)
    assert agent.update() == {}
    obs, actions, rewards, _ = (column[:, 0] for column in collect(agent, env, 3))
    to_go = np.array([rewards[t:] @ 0.5 ** np.arange(3 - t) for t in range(3)])
    weights = to_go if reward_to_go else to_go[0]
    assert to_go[0] > 0

    agent.update()

    new = descended(lambda w: -np.sum(weights * log_softmax(actor(w, obs))[range(3), actions]), old)
    check(agent.policy.network, new)


@pytest.mark.parametrize("distribution", ["gaussian", "beta"])
def test_ratios_start_at_one_with_a_memory_and_clipped_actions(distribution):
    env = Spaces(actions=gym.spaces.Box(0, 0.1, (3,)))
    options = {"rollout_steps": 22, "sequence_length": 4, "batch_size": 99, "epochs": 1}
    agent = tfrl.PPO(env, distribution=distribution, memory_size=3, **options, **PLAIN)
    scrambled(agent)
    collect(agent, env, 11, copies=2)
    metrics = agent.update()
    # Standardised advantages have a mean of zero, and so does the loss while each ratio is 1.
    assert metrics["kl"] < 1e-9 and abs(metrics["policy_loss"]) < 1e-5


@pytest.mark.parametrize("name", ["DDPG", "PPO"])
def test_updates_outside_a_compiled_loop_are_the_same(name):
    """Networks with convolutions take that path."""
    env, found = Spaces(actions=BOX), []
    settings = {"random_steps": 8, "update_every": 8, "updates": 3, "prioritized": True}
    if name == "PPO":
        settings = {"rollout_steps": 12, "memory_size": 2, "sequence_length": 3, "epochs": 2}
    for suits_loops in (True, False):
        agent = getattr(tfrl, name)(env, batch_size=6, **settings, **PLAIN)
        agent.policy.network.suits_loops = suits_loops
        tfrl.train(agent, env, 24, progress=False)
        found.append(agent.policy.network)
    check(found[0], found[1].weights.numpy())
