"""What each part of the model-free agents does: one measure with the part on, and with it off."""

import itertools
import os
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
import runs
from ablation_tasks import Arms, Casino, Cliffwalk

import tfrl
from tfrl.envs.tasks.routing import ROADS

STEADY: dict[str, Any] = {"decay_steps": 0, "n_step": 1}


def updates(agent: Any, env: gym.Env, steps: int, seed: int) -> Iterator[dict[str, float]]:
    """Train, and yield the metrics of each update."""
    with tfrl.Sampler(env, agent, 1, 1000, seed=seed) as sampler:
        for _ in range(steps):
            agent.observe(sampler.step())
            if metrics := agent.update():
                yield metrics


def trained(agent: Any, env: gym.Env, steps: int, seed: int, n_envs: int = 1) -> Any:
    tfrl.train(agent, env, steps, seed=seed, n_envs=n_envs, progress=False)
    return agent


def table_of(env: Any) -> Any:
    """A Keras model that keeps one value for each state and action, starting at 0."""
    import keras

    table = keras.layers.Dense(int(env.action_space.n), use_bias=False, kernel_initializer="zeros")
    return keras.Sequential([keras.Input((int(env.observation_space.n),)), table])


def q_values(agent: Any, state: int) -> np.ndarray:
    return agent.policy.get_action(state)[1]["q_values"]


def double(seed: int, on: bool) -> float:
    """Double target: mean value of a state whose true value is 0."""
    settings: dict[str, Any] = {
        "target": "hard",
        "target_every": 200,
        "learning_rate": 0.01,
        "batch_size": 32,
    }
    agent = tfrl.DQN(Casino(), double=on, epsilon_end=1, seed=seed, **settings, **STEADY)
    values = [q_values(agent, 0).mean() for _ in updates(agent, Casino(), 20_000, seed)]
    return float(np.mean(values[len(values) // 2 :]))


def epsilon(seed: int, on: bool) -> float:
    """Decaying epsilon against none: reward of the chosen arm, of ten that pay 0.1 to 1."""
    env = Arms(np.random.default_rng(seed).permutation(np.linspace(0.1, 1, 10)))
    settings: dict[str, Any] = {
        "epsilon_start": float(on),
        "epsilon_end": 0,
        "epsilon_steps": 1000,
        "seed": seed,
    }
    settings |= {"learning_rate": 0.02}
    agent = tfrl.DQN(env, model=table_of(env), random_steps=0, **settings, **STEADY)
    return tfrl.evaluate(trained(agent, env, 2000, seed), env, 1).mean_return


def prioritized(seed: int, on: bool) -> float:
    """Prioritised replay: updates until a start 9 steps from a rare reward of 1 is worth 0.9."""
    env, count = Cliffwalk(9), 0
    settings: dict[str, Any] = {"random_steps": 8000, "update_every": 1, "updates": 1, "tau": 0.1}
    settings |= {"learning_rate": 0.02, "discount": 1, "epsilon_end": 1, "batch_size": 16}
    agent = tfrl.DQN(env, model=table_of(env), prioritized=on, seed=seed, **STEADY, **settings)
    for _ in updates(agent, env, 18_000, seed):
        count += 1
        if q_values(agent, 0)[0] >= 0.9:
            break
    return count


def _accuracy(seed: int, steps: int, blank: bool = False, **settings: Any) -> float:
    env = gym.make("tfrl/TwoViews-v0", blank=blank)
    settings |= {"random_steps": 256, "batch_size": 32, "updates": 8, "epsilon_end": 1}
    agent = tfrl.DQN(env, cameras=2, learning_rate=1e-3, seed=seed, **settings, **STEADY)
    return tfrl.evaluate(trained(agent, env, steps, seed), env, 500, seed=seed).mean_return


def cameras(seed: int, on: bool) -> float:
    """Two cameras against one blanked: accuracy after 4,000 steps."""
    return _accuracy(seed, 4000, blank=not on)


def pretraining(seed: int, on: bool) -> float:
    """A backbone that was taught a dot's height, against a fresh one: accuracy after 400 steps."""
    import keras

    keras.utils.set_random_seed(seed)
    layers = keras.layers
    stack = [layers.Rescaling(1 / 255), layers.Conv2D(8, 4, 2, activation="relu"), layers.Flatten()]
    backbone = keras.Sequential([keras.Input((16, 16, 3)), *stack, layers.Dense(8)])
    if on:
        env = gym.make("tfrl/TwoViews-v0")
        views = np.array([env.reset(seed=10**6 + i)[0][..., :3] for i in range(1024)], np.float32)
        model = keras.Sequential([backbone, layers.Dense(1)])
        model.compile(keras.optimizers.Adam(3e-3), "mse")
        model.fit(views, views.max(axis=(2, 3)).argmax(axis=1) / 7 - 1, epochs=10, verbose=0)
    return _accuracy(seed, 400, backbone=backbone)


def team(seed: int, on: bool) -> float:
    """Bootstrapping from the next member of a team: share of trips on a shortest route."""
    env = gym.make("tfrl/Routing-v0")
    settings: dict[str, Any] = {"discount": float(on), "random_steps": 200, "epsilon_steps": 1000}
    policy = trained(tfrl.DQNTeam(env, seed=seed, **settings), env, 15_000, seed).policy
    times = np.where(np.eye(len(ROADS)), 0, np.inf)
    for _, (start, exits) in itertools.product(ROADS, enumerate(ROADS)):  # Bellman and Ford.
        times[start] = np.min([times[start], *(time + times[end] for end, time in exits)], axis=0)
    shortest = []
    for trip in itertools.permutations(range(len(ROADS)), 2):
        obs, total, done = env.reset(options={"trip": trip})[0], 0.0, False
        while not done:
            obs, reward, arrived, cut, _ = env.step(policy.get_action(obs)[0])
            total, done = total - float(reward), arrived or cut
        shortest.append(arrived and total == times[trip])
    return float(np.mean(shortest))


def ou_noise(seed: int, on: bool) -> float:
    """OU against white noise of equal spread: DDPG on MountainCarContinuous after 20,000 steps."""
    env = gym.make("MountainCarContinuous-v0")
    white: dict[str, Any] = {} if on else {"noise_theta": 1, "noise_sigma": 0.475}
    agent = trained(tfrl.DDPG(env, seed=seed, **white), env, 20_000, seed)
    return tfrl.evaluate(agent, env, 5, seed=seed).mean_return


def temperature(seed: int, on: bool) -> float:
    """Tuned temperature against 0.2: Pendulum's return after 15,000 steps of rewards / 100."""
    env = tfrl.NormalizedEnv(gym.make("Pendulum-v1"), scale_reward=0.01)
    agent = tfrl.SAC(env, temperature=0.2, tune_temperature=on, seed=seed)
    return statistics.mean(
        row["return"] for row in tfrl.train(agent, env, 15_000, seed=seed, progress=False)[-10:]
    )


def soft_arms(seed: int, on: bool) -> float:
    """Discrete SAC at temperature 0.5 against 0: share of the last of arms that pay 1, 1 and 0."""
    env = Arms([1, 1, 0])
    agent = tfrl.DiscreteSAC(env, temperature=0.5 * on, tune_temperature=False, seed=seed)
    actions = trained(agent, env, 4000, seed).policy.get_actions(np.zeros(20_000, int))[0]
    return float(np.mean(actions == 2))


def clipping(seed: int, on: bool) -> float:
    """PPO's clipping: KL divergence within a round of 30 epochs, on CartPole."""
    env = gym.make("CartPole-v1")
    agent = tfrl.PPO(env, clip=0.2 if on else None, epochs=30, seed=seed)
    return statistics.median(metrics["kl"] for metrics in updates(agent, env, 5200, seed))


def reward_to_go(seed: int, on: bool) -> float:
    """Reward-to-go against the whole return: summed variance of REINFORCE's gradient, in 1,000s."""
    env = gym.make("CartPole-v1")
    settings: dict[str, Any] = {
        "learning_rate": 1e-30,
        "normalize_advantages": False,
        "rollout_steps": 1,
    }
    agent = tfrl.REINFORCE(env, reward_to_go=on, seed=seed, **settings)
    descent = agent.learner.descents["policy"]
    gradients = [descent.gradient.numpy() for _ in updates(agent, env, 10_000, seed)]
    return float(np.var(gradients, axis=0).sum() / 1000)


def memory(seed: int, on: bool) -> float:
    """RL² with a memory and without: reward in 20 pulls of arms that pay 3 and 1 times in 4."""
    env = tfrl.Trials(tfrl.RL2Env(gym.make("tfrl/Bandit-v0", chance=0.75)), 20)
    settings: dict[str, Any] = {"rollout_steps": 960, "batch_size": 240, "sequence_length": 20}
    agent = tfrl.PPO(env, memory_size=32 * on, epochs=4, seed=seed, **settings)
    return tfrl.evaluate(trained(agent, env, 60_000, seed, 16), env, 500, seed=seed).mean_return


def main(
    table: str,
    about: str | None,
    measures: Sequence[Callable[[int, bool], float]],
    seeds: list[int],
) -> None:
    """Report a line for each of `measures`, under its docstring."""
    cases = {case.__name__: case for case in measures}
    options = runs.parse(about, list(cases), seeds)
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    report = runs.Report(table, options)
    for name in options.cases:
        on, off = ([cases[name](seed, side) for seed in options.seeds] for side in (True, False))
        label = (cases[name].__doc__ or "").rstrip(".")
        report.add(name, options.seeds, measure=label, on=on, off=off)


if __name__ == "__main__":
    CASES = (double, epsilon, prioritized, cameras, pretraining, team, ou_noise, temperature)
    main("ablations", __doc__, (*CASES, soft_arms, clipping, reward_to_go, memory), [0, 1, 2])
