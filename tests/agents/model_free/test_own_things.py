"""Environments, functions and models that users bring along."""

import json

import gymnasium as gym
import numpy as np
import pytest
from agent_toys import REPLAY, ROUNDS, train
from gymnasium.spaces import Box, Discrete
from helpers import python, same_params, script

import tfrl


class Counter(gym.Env):
    """It never ends, counts its steps in `dtype`, and may hand out the same array each time."""

    def __init__(self, dtype, actions, reuses):
        self.observation_space, self.action_space = Box(-99, 99, (2,), dtype), actions
        self.reuses = reuses

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.obs = getattr(self, "obs", np.zeros(2, self.observation_space.dtype))
        self.obs[:] = 0, self.np_random.integers(9)
        return self.shown(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.obs[0] = (self.obs[0] + 1) % 50
        return self.shown(), float(np.sum(action)), False, False, {"seen": self.shown()}

    def shown(self):
        return self.obs if self.reuses else self.obs.copy()


def mpc(env):
    small = {"hidden_sizes": (4,), "batch_size": 8, "num_models": 1, "seed": 0}
    models = tfrl.DynamicsEnsemble(env, **small), tfrl.RewardModel(env, **small)
    policy = tfrl.MPCController(env, *models, n_candidates=8, horizon=2, seed=0)
    return tfrl.MPCAgent(policy, random_steps=10, refit_steps=10, epochs=1, seed=0)


SHIFTED, WIDE = Discrete(3, start=-7), Box(2, 5, (2,), np.float64)
AGENTS = {
    "mpc": (mpc, SHIFTED, np.int64),
    "mpc-box": (mpc, WIDE, np.float64),
    "dqn": (lambda env: tfrl.DQN(env, n_step=3, **REPLAY), SHIFTED, np.int16),
    "sac": (lambda env: tfrl.SAC(env, **REPLAY), WIDE, np.float64),
    "ppo": (lambda env: tfrl.PPO(env, **ROUNDS), SHIFTED, np.float64),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", AGENTS)
def test_odd_types_and_a_reused_buffer_train_as_plain_float32_does(name):
    build, actions, dtype = AGENTS[name]
    agents = []
    for env in (Counter(np.float32, actions, False), Counter(dtype, actions, True)):
        agents.append(build(env))
        assert len(train(agents[-1], env, 40, max_path_length=10)) == 4
    assert same_params(*agents)


@pytest.mark.parametrize("n_parallel", [1, 2])
def test_paths_hold_copies_of_a_reused_buffer(n_parallel):
    with tfrl.Sampler(Counter(np.int64, SHIFTED, True), None, 2, 4, n_parallel) as sampler:
        for path in sampler.obtain_samples(random=True):
            assert path["observations"][:, 0].tolist() == [0, 1, 2, 3]
            assert path["next_observations"][:, 0].tolist() == [1, 2, 3, 4]
            assert path["env_infos"]["seen"][:, 0].tolist() == [1, 2, 3, 4]


def test_an_endless_environment_is_cut_where_it_is_told_and_its_policy_remembers():
    env = Counter(np.float32, SHIFTED, False)
    agent = tfrl.DQN(env, **REPLAY | {"random_steps": 9999})
    assert [row["length"] for row in train(agent, env, 1201, max_path_length=1200)] == [1200]
    assert tfrl.evaluate(agent.policy, episodes=1).lengths == [1200]


SCRIPT = """
import gymnasium as gym, keras, numpy as np, tfrl

class Slider(gym.Env):
    observation_space, action_space = gym.spaces.Box(-9, 9, (1,)), gym.spaces.Box(-1, 1, (1,))
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-2, 2, 1).astype(np.float32)
        return self.x, {}
    def step(self, action):
        self.x = self.x + action
        return self.x, -abs(float(self.x[0])), False, False, {}

class Network(keras.Model):
    def __init__(self, width):
        super().__init__()
        self.inner, self.outer = keras.layers.Dense(width), keras.layers.Dense(1)
    def call(self, x):
        return self.outer(self.inner(x))

def nearness(obs, action, next_obs):
    return -abs(next_obs[:, 0])

gym.register("Slider-v0", Slider, max_episode_steps=5)
env = gym.make("Slider-v0")
model = tfrl.MLPDynamics(env, network=Network(3), learning_rate=0.05, batch_size=16, seed=0)
policy = tfrl.MPCController(env, model, reward_fn=nearness, horizon=1, n_candidates=64, seed=0)
agent = tfrl.MPCAgent(policy, random_steps=40, epochs=10, seed=0)
tfrl.train(agent, env, 60, "run", n_envs=2, n_parallel=2, progress=False)
print(tfrl.evaluate(policy).returns)
"""
# As in a notebook, the code has no file, and its globals are not those of the real `__main__`.
CELL = f"exec(compile({SCRIPT!r}, '<cell>', 'exec'), {{'__name__': '__main__'}})"


@pytest.mark.slow
def test_code_from_a_notebook_trains_in_workers_and_loads_elsewhere(tmp_path):
    returns = json.loads(script(CELL, tmp_path))
    assert np.mean(returns) > -1
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (tmp_path / "run").rename(elsewhere / "moved")
    scored = python("-m", "tfrl", "evaluate", "moved", "--json", cwd=elsewhere)
    assert json.loads(scored.stdout)["returns"] == returns
    sampling = """
        import tfrl
        with tfrl.load("moved/checkpoint.pkl")["sampler"] as sampler:
            print(len(sampler.obtain_samples()))
    """
    assert script(sampling, elsewhere).strip() == "2"
